// Single faults whose exact calls and words matter, beyond what the simulation's invariants ask.
import { afterAll, beforeEach, expect, test } from "vitest";
import { remoteProjectInProcess, summary } from "../stores/passes.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { bundleFormat } from "../support/pki.ts";
import { AUTHORITIES, RENEWALS } from "./material.ts";

const servers = { aws: await fakeAws(), gcp: await fakeGcp(), azure: await fakeAzure() };
const { aws } = servers;
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));
beforeEach(() => {
  for (const server of Object.values(servers)) server.reset();
});

const [old, renewed] = RENEWALS.map(({ formats }) => formats);
const failures = ({ events }) => events("failed").map(({ msg }) => msg);

function renewalTo(...formats) {
  for (const format of formats) aws.put(format, old[format]);
  const to = formats.map((format) => ({ secret: `aws:${format}`, format }));
  return remoteProjectInProcess({ aws }, [{ name: "shop", from: ["drops:shop.pem"], to }], {
    "shop.pem": renewed.combined,
  });
}

test("a store that drops every write gets it twice, with two reads after each", async () => {
  const { pass } = renewalTo("json");
  aws.inject("down", Infinity, ({ write }) => write);
  expect(failures(await pass())).toEqual([expect.stringContaining("never confirmed")]);
  // The look for a hold names a label, and is no read of the value.
  const calls = aws.calls.filter(({ input }) => !input.VersionStage);
  expect(calls.map(({ write }) => (write ? "W" : "r")).join("")).toMatch(/^rWrrWrr+$/);
  expect(calls.length).toBeLessThanOrEqual(8);
});

test.each([
  ["private_key", "fullchain", "certcanon"],
  ["fullchain", "private_key", "somebody else"],
])(
  "a %s that stays behind the %s is reported as such, in later passes too (%s wrote them)",
  async (behind, ahead, writer) => {
    const { pass, drop } = renewalTo("fullchain", "private_key");
    if (writer === "certcanon") {
      await pass();
      drop({ "shop.pem": RENEWALS[2].formats.combined });
    }
    aws.inject("deny", Infinity, ({ write, name }) => write && name === behind);
    const mismatch = expect.stringContaining(`The parts no longer match: aws:${behind} is behind aws:${ahead}`);
    expect(failures(await pass()), "the first pass").toEqual([mismatch]);
    expect(failures(await pass()), "the second pass").toEqual([mismatch]);
    aws.heal();
    expect(summary(await pass())).toMatchObject({ status: 0, written: 1, unchanged: 1 });
  },
);

test("parts that all stayed as they were are not called a mismatch", async () => {
  const { pass } = renewalTo("fullchain", "private_key");
  aws.deny("PutSecretValue");
  const messages = failures(await pass());
  expect(messages).toHaveLength(2);
  expect(messages.join("\n")).not.toContain("no longer match");
});

test("parts may no longer match when the check after a certificate's write fails", async () => {
  const { azure } = servers;
  const to = ["fullchain", "private_key"].map((format, index) => ({
    secret: `azure:part${index}`,
    fields: { value: format },
    allowRaces: true,
  }));
  const syncs = [{ name: "shop", from: ["drops:shop.pem"], to }];
  const { pass, drop } = remoteProjectInProcess({ azure }, syncs, { "shop.pem": old.combined });
  await pass();
  drop({ "shop.pem": renewed.combined });
  azure.after = ({ write }) => write && azure.deny("ListSecretVersions");
  expect(failures(await pass()).join()).toContain("may no longer match: azure:part1 is behind azure:part0");
});

test.each(["gcp", "azure"])("on %s, a version that ours hid is taken up though our reply was lost", async (type) => {
  const server = servers[type];
  const [first, appended] = AUTHORITIES;
  server.put("bundle", `\n${first.pem}`);
  server.before = ({ operation }) => {
    if (!["AddSecretVersion", "SetSecret"].includes(operation)) return undefined;
    server.before = undefined;
    server.put("bundle", `${first.pem}\n${appended.pem}`);
    return "lose";
  };
  const secret = `${type}:bundle`;
  const sync = { name: "ca", kind: "bundle", from: [secret], to: [{ secret, allowRaces: true }] };
  expect(failures(await remoteProjectInProcess({ [type]: server }, [sync]).pass())).toEqual([]);
  expect(server.versions("bundle").slice(2)).toEqual([first.pem, bundleFormat(first, appended)]);
});
