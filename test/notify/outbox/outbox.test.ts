import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { systemClock } from "../../../src/system/clock.ts";
import { ca, eventually, startDaemon } from "../../support/daemon.ts";
import { fakeAws } from "../../support/fakes/aws.ts";
import { fakeAzure } from "../../support/fakes/azure.ts";
import { fakeGcp } from "../../support/fakes/gcp.ts";
import { fakeKubernetes } from "../../support/fakes/kubernetes.ts";
import { fakeVault } from "../../support/fakes/vault.ts";
import { DAY, issue } from "../../support/pki.ts";
import { inProcess } from "../../support/project.ts";
import { DOWN, drops, estate, first, heard, outboxIn, receiver, second, started, third } from "../estate.ts";

const HOUR = DAY / 24;
const EMPTIED = { intents: [], owed: [] };

async function withOutboxOn(fake, files = undefined, config = {}) {
  const [store, hook] = [await started(fake()), await receiver()];
  Object.assign(process.env, store.env);
  const whole = { stores: { cloud: store.config }, notify: [hook.config], outbox: "cloud:outbox", ...config };
  return { store, hook, site: estate(whole, files) };
}

describe.each([
  ["AWS", fakeAws],
  ["GCP", fakeGcp],
  ["Azure", fakeAzure],
  ["Vault", fakeVault],
  ["Kubernetes", fakeKubernetes],
])("on %s", (_, fake) => {
  test("writes made during an outage are announced once after it, and an idle pass is one read", async () => {
    const { store, hook, site } = await withOutboxOn(fake);
    hook.before = DOWN;
    await site.pass();
    site.drop(second);
    await site.pass();
    expect(outboxIn(store)).toContain(second.sha256);
    expect(outboxIn(store)).not.toContain("-----");
    const idsTried = new Set(hook.requests.map(({ headers }) => headers["webhook-id"]));

    hook.before = undefined;
    expect((await site.pass()).warnings).toEqual([]);
    expect(
      heard(hook)
        .map(({ version }) => version)
        .sort(),
    ).toEqual(["1", "2"]);
    expect(new Set(hook.accepted.map(({ headers }) => headers["webhook-id"]))).toEqual(idsTried);
    expect(outboxIn(store)).not.toContain("shop");

    store.calls = [];
    await site.pass();
    expect(store.calls.filter(({ name }) => name?.includes("outbox"))).toMatchObject([{ write: false }]);
    expect(hook.accepted).toHaveLength(2);
  });
});

test("what would outgrow the store becomes one event with the count", async () => {
  const { store, hook, site } = await withOutboxOn(fakeAzure, drops(45));
  hook.before = DOWN;
  await site.pass();
  site.write(drops(45, second));
  await site.pass();
  hook.before = undefined;
  await site.pass();
  expect(heard(hook)).toEqual([{ event: "summary", count: 90, msg: expect.stringContaining("90 writes") }]);
  expect(JSON.parse(outboxIn(store))).toMatchObject(EMPTIED);
});

test("a receiver that is down does not make another hear a write twice", async () => {
  const [down, up] = [await receiver("terraform"), await receiver()];
  const site = estate({ notify: [down.config, up.config], outbox: "out:outbox" });
  down.before = () => ({ status: 401 });
  await site.pass();
  down.before = undefined;
  site.drop(second);
  await site.pass();
  expect(heard(up)).toMatchObject([{ version: "1" }, { version: "2" }]);
  expect(down.accepted).toMatchObject([
    { json: { data: { attributes: { message: "certcanon made 2 writes (shop)" } } } },
  ]);
});

test("what a receiver is owed survives the correction of its address", async () => {
  const [wrong, right] = [await receiver(), await receiver()];
  wrong.before = () => ({ status: 404 });
  const site = estate({ notify: [wrong.config], outbox: "out:outbox" });
  await site.pass();
  await site.configure({ notify: [right.config] }).pass();
  expect(heard(right)).toMatchObject([{ sync: "shop" }]);
  expect(site.outbox()).toMatchObject(EMPTIED);
});

test("`notify` as one object uses the outbox too", async () => {
  const hook = await receiver();
  const { url, secret } = hook.config;
  const site = estate({ notify: { url, secret }, outbox: "out:outbox" });
  hook.before = DOWN;
  await site.pass();
  hook.before = undefined;
  await site.pass();
  expect(heard(hook)).toMatchObject([{ event: "written" }]);
});

test("a dry run and `status` send nothing, and leave the outbox alone", async () => {
  const { store, hook, site } = await withOutboxOn(fakeAws);
  hook.before = DOWN;
  await site.pass();
  site.drop(second);
  store.calls = [];
  hook.requests.length = 0;
  await site.pass({ dryRun: true });
  await inProcess("status", "-c", site.file);
  expect(store.calls).toEqual([]);
  expect(hook.requests).toEqual([]);
});

test.each([
  ["is denied", (store) => store.deny("GetSecretValue"), "secretsmanager:GetSecretValue"],
  ["holds something else", (store) => store.put("outbox", "hunter2"), "something other than an outbox"],
  ["is of a later release", (store) => store.put("outbox", '{"certcanonOutbox":2}'), "a later release"],
])("an outbox that %s warns, stays as it is, and holds back nothing", async (_, spoil, cause) => {
  const { store, hook, site } = await withOutboxOn(fakeAws, drops(20));
  spoil(store);
  const { written, warnings } = await site.pass();
  expect(written).toBe(20);
  expect(hook.accepted).toHaveLength(20);
  expect(warnings).toMatchObject([{ code: "outbox_failed", msg: expect.stringContaining(cause) }]);
  expect(store.writes()).toEqual([]);
});

test("an outbox that never answers warns, and holds back nothing", async () => {
  const { store, hook, site } = await withOutboxOn(fakeAws, drops(20));
  site.configure({ notify: [{ ...hook.config, timeoutSeconds: 60 }] });
  store.hang();
  const clock = { ...systemClock, after: (ms, action) => systemClock.after(ms === 10_000 ? 100 : ms, action) };
  const { written, warnings } = await site.pass({ clock });
  expect(written).toBe(20);
  expect(hook.accepted).toHaveLength(20);
  expect(warnings).toMatchObject([{ code: "outbox_failed", msg: expect.stringContaining("did not answer") }]);
});

describe("versions", () => {
  test("a large pass takes few of them on AWS, and still announces each write", async () => {
    const { store, hook, site } = await withOutboxOn(fakeAws, drops(80), { concurrency: 1 });
    await site.pass();
    expect(new Set(heard(hook).map(({ sync }) => sync)).size).toBe(80);
    expect(hook.accepted).toHaveLength(80);
    expect(store.versions("outbox").length).toBeLessThanOrEqual(18);
    expect(JSON.parse(outboxIn(store))).toMatchObject(EMPTIED);
  });

  test("a write that is denied on every pass takes none after the first, and is never announced", async () => {
    const syncs = [{ name: "shop", from: "drops:shop", to: [{ secret: "locked:shop" }] }];
    const hook = await receiver();
    const stores = { locked: { type: "file", root: "locked", create: false } };
    const site = estate({ notify: [hook.config], outbox: "out:outbox", syncs, stores });
    for (const laterMs of [0, HOUR, 2 * HOUR]) expect((await site.pass({ laterMs })).failed).toBe(1);
    expect(readdirSync(join(site.folder, "out/.versions/outbox")).filter(Number)).toEqual(["1"]);

    await site.configure({ syncs: [{ ...syncs[0], paused: true }] }).pass({ laterMs: 7 * HOUR });
    expect(site.outbox()).toMatchObject(EMPTIED);
    expect(hook.requests).toEqual([]);
  });

  test("it stops short of AWS's daily quota, and goes on the next day", async () => {
    const { store, hook, site } = await withOutboxOn(fakeAws);
    const saves = { [Math.floor(Date.now() / HOUR)]: 90 };
    store.put("outbox", JSON.stringify({ certcanonOutbox: 1, ...EMPTIED, told: {}, saves }));
    expect((await site.pass()).warnings[0].msg).toContain("100 versions");
    expect(store.versions("outbox")).toHaveLength(1);
    site.drop(second);
    expect((await site.pass({ laterMs: 26 * HOUR })).warnings).toEqual([]);
    expect(hook.accepted).toHaveLength(2);
  });

  test("a daemon that has used many takes no more for further rotations, and empties the outbox when it stops", async () => {
    const { store, hook } = await withOutboxOn(fakeAws);
    const saves = { [Math.floor(Date.now() / HOUR)]: 50 };
    store.put("outbox", JSON.stringify({ certcanonOutbox: 1, ...EMPTIED, told: {}, saves }));
    const config = { stores: { cloud: store.config }, notify: [hook.config], outbox: "cloud:outbox" };
    const daemon = await startDaemon(config, { files: { "drops/shop/site.pem": first.drop } });
    await eventually(() => expect(outboxIn(store)).toContain("atLeast"));
    const versions = store.versions("outbox").length;
    for (const leaf of [second, third]) {
      daemon.write({ "drops/shop/site.pem": leaf.drop });
      await eventually(() => expect(heard(hook).at(-1).sha256).toBe(leaf.sha256));
    }
    expect(store.versions("outbox")).toHaveLength(versions);
    daemon.child.kill("SIGTERM");
    await daemon.exited;
    expect(JSON.parse(outboxIn(store))).toMatchObject(EMPTIED);
  });

  test("a file store keeps only the last few", async () => {
    const hook = await receiver();
    const site = estate({ notify: [hook.config], outbox: "out:outbox", concurrency: 1 }, drops(40));
    await site.pass();
    expect(readdirSync(join(site.folder, "out/.versions/outbox")).filter(Number).length).toBeLessThanOrEqual(4);
  });
});

describe("problems, from passes that remember nothing but the outbox", () => {
  async function toldOnDays(site, hook, days) {
    const told = [];
    for (const day of days) {
      const before = hook.accepted.length;
      await site.pass({ laterMs: day * DAY });
      if (hook.accepted.length > before) told.push(day);
    }
    return told;
  }
  async function watching(event, files = undefined) {
    const hook = await receiver();
    return { hook, site: estate({ notify: [{ ...hook.config, events: [event] }], outbox: "out:outbox" }, files) };
  }
  const mismatched = { drop: third.pem + ca.pem + first.keyPem };

  test("an expiry is told at its steps", async () => {
    const leaf = issue("shop.example.test", ca, { days: [-300, 40] });
    const { hook, site } = await watching("expiring", { "drops/shop/site.pem": leaf.pem + ca.pem + leaf.keyPem });
    const days = [0, 11, 12, 24, 27, 28, 34, 35, 37.5, 39.5, 41, 42, 48];
    expect(await toldOnDays(site, hook, days)).toEqual([11, 27, 34, 37.5, 39.5, 41, 48]);
    expect(hook.accepted[0].json).toMatchObject({ type: "certcanon.expiring", data: { sha256: leaf.sha256 } });
  });

  test("a refusal is told at its steps, and anew when it comes back", async () => {
    const { hook, site } = await watching("refused");
    site.drop(mismatched);
    expect(await toldOnDays(site, hook, [0, 0.5, 1.1, 2, 3.1, 6, 7.1, 8])).toEqual([0, 1.1, 3.1, 7.1]);
    site.drop(first);
    await site.pass({ laterMs: 8 * DAY });
    expect(site.outbox().told).toEqual({});
    site.drop(mismatched);
    expect(await toldOnDays(site, hook, [8.1, 8.2])).toEqual([8.1]);
    expect(new Set(hook.accepted.map(({ headers }) => headers["webhook-id"])).size).toBe(5);
  });

  test("one that the receiver missed is told by the next pass", async () => {
    const { hook, site } = await watching("refused");
    site.drop(mismatched);
    hook.before = DOWN;
    await site.pass();
    hook.before = undefined;
    expect(await toldOnDays(site, hook, [0, 0.1])).toEqual([0]);
  });

  test("with no outbox none is told", async () => {
    const { hook, site } = await watching("refused");
    site.drop(mismatched);
    expect((await site.configure({ outbox: undefined }).pass()).refused).toBe(1);
    expect(hook.requests).toEqual([]);
  });
});

describe("the stored format", () => {
  const golden = readFileSync("test/notify/outbox/version-1.json", "utf8");

  test("an outbox of version 1 is delivered", async () => {
    const hook = await receiver();
    const files = { "out/outbox": golden, "out/old": "a stored value", "drops/shop/site.pem": first.drop };
    const site = estate({ notify: [{ ...hook.config, syncs: "old" }], outbox: "out:outbox" }, files);
    await site.pass();
    const byEvent = (a, b) => `${a.event} ${a.version}`.localeCompare(`${b.event} ${b.version}`);
    expect(heard(hook).sort(byEvent)).toMatchObject([
      { event: "summary", count: 7, atLeast: true },
      { event: "written", secret: "out:old", version: "1", msg: "out:old created, version 1: old.example.test." },
      { event: "written", secret: "out:old-copy", version: "4" },
    ]);
    expect(site.outbox()).toMatchObject(EMPTIED);
    expect(site.outbox().told).toEqual({});
  });

  test("this release writes the keys that version 1 has", async () => {
    const { store, hook, site } = await withOutboxOn(fakeAws);
    hook.before = DOWN;
    await site.pass();
    const [recorded, owed] = store.versions("outbox").map((text) => JSON.parse(text));
    const expected = JSON.parse(golden);
    expect(Object.keys(recorded)).toEqual(Object.keys(expected));
    expect(Object.keys(recorded.intents[0])).toEqual(Object.keys(expected.intents[0]));
    expect(Object.keys(owed.owed[0])).toEqual(Object.keys(expected.owed[0]));
  });
});
