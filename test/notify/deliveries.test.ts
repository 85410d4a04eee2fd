// When a delivery is made, with nothing but `notify` in the config.
import { copyFileSync, readFileSync, renameSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { StoreError } from "../../src/model/errors.ts";
import { openSinks } from "../../src/notify/sinks.ts";
import { connect } from "../../src/sync/connect.ts";
import { ca, startDaemon } from "../support/daemon.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { crlf, DAY, issue } from "../support/pki.ts";
import { inProcess } from "../support/project.ts";
import { DOWN, estate, first, heard, RELOAD, receiver, second, shell, started, third } from "./estate.ts";

const SHOP = { name: "shop", from: "drops:shop", to: [{ secret: "out:shop" }] };
const IN_PLACE = { ...SHOP, from: "out:shop" };
const PARTS = [
  { secret: "out:crt", format: "fullchain" },
  { secret: "out:keys/key", format: "private_key" },
];
const SPLIT = { ...SHOP, to: PARTS };
const JUNK = { drop: "<html>502</html>" };
const afterWriteOf = (secret) => (call) => call.method === "write" && call.name === secret;

async function reloadedOnce(sync = SHOP, more = {}) {
  const site = estate({ notify: [RELOAD], syncs: [sync], ...more });
  await site.pass();
  site.remove("runs");
  return site;
}

async function withSlack(sync, files) {
  const slack = Object.assign(await receiver("slack"), { isPaced: false });
  const site = estate({ notify: [slack.config, RELOAD], syncs: [sync] }, files);
  return { slack, site, said: () => slack.accepted.splice(0).map(({ json }) => json.blocks[0].text.text) };
}

describe("a command that failed", () => {
  test("runs in the next pass and in no later one, and `status` can name it meanwhile", async () => {
    const site = estate({ notify: [RELOAD] }, { "drops/shop/site.pem": first.drop, broken: "" });
    const status = () => inProcess("status", "-c", site.file, "--json");
    const owed = async () =>
      JSON.parse((await status()).stdout).problems.filter(({ code }) => code === "delivery_owed");
    await site.pass();
    const message = expect.stringContaining("exited with status 1");
    expect(await owed()).toMatchObject([{ code: "delivery_owed", sync: "shop", message }]);
    expect((await status()).status).toBe(1);
    site.remove("broken");
    await site.pass();
    await site.pass();
    expect(site.runs()).toEqual(["shop"]);
    expect(await owed()).toEqual([]);
  });

  test.each([SHOP, SPLIT])("during a rollback runs although the sync is then refused", async (sync) => {
    const site = await reloadedOnce(sync);
    site.drop(second);
    await site.pass();
    site.write({ broken: "", runs: "" });
    expect((await inProcess("rollback", "-c", site.file, "--only", "shop", "--hold")).status).toBe(0);
    site.remove("broken");
    expect((await site.pass()).refused).toBe(sync.to.length);
    expect(site.runs()).toEqual(["shop"]);
  });

  test("runs although the clock has stepped back, as does the next one", async () => {
    const site = estate({ notify: [RELOAD] }, { "drops/shop/site.pem": first.drop, broken: "" });
    await site.pass({ laterMs: 2 * DAY });
    site.remove("broken");
    await site.pass({ laterMs: DAY });
    site.drop(second);
    await site.pass();
    expect(site.runs()).toEqual(["shop", "shop"]);
  });

  test("is tried again by the daemon with no pass, which reports it until then", async () => {
    const notify = [shell("[ -e failed ] || { touch failed; exit 1; }")];
    const daemon = await startDaemon({ notify }, { files: { "drops/shop/site.pem": first.drop } });
    await daemon.logged("warning", { code: "delivery_owed", sync: "shop" });
    await daemon.logged("cleared", { code: "delivery_owed" });
    expect(daemon.events("notified")).toHaveLength(1);
  });

  test("runs once a reload of the config has corrected it, and is no longer reported", async () => {
    const daemon = await startDaemon({ notify: [shell("exit 7")] }, { files: { "drops/shop/site.pem": first.drop } });
    await daemon.logged("warning", { code: "delivery_owed" });
    const text = readFileSync(join(daemon.folder, "certcanon.yaml"), "utf8");
    daemon.write({ "certcanon.yaml": text.replace("exit 7", "exit 0") });
    daemon.child.kill("SIGHUP");
    await daemon.logged("cleared", { code: "delivery_owed" });
    await daemon.logged("notified", { sync: "shop" });
  });
});

describe("a command waits", () => {
  test("for no other destination that fails", async () => {
    const site = estate({ notify: [RELOAD], syncs: [{ ...SHOP, to: [...PARTS, { secret: "out:blocked/b" }] }] });
    site.write({ "out/blocked": "a file where a folder is needed" });
    expect(await site.pass()).toMatchObject({ written: 2, failed: 1 });
    await site.pass();
    expect(site.runs()).toEqual(["shop"]);
  });

  test("while a killed pass has left a certificate beside the old key, and then runs once", async () => {
    const site = await reloadedOnce(SPLIT);
    site.drop(second);
    await site.dyingPass(afterWriteOf("crt"));
    site.drop(JUNK);
    expect((await site.pass()).warnings[0].msg).toContain("until a split set's key and certificate match");
    await site.pass({ laterMs: 3 * DAY });
    expect(site.runs()).toEqual([]);
    site.drop(second);
    await site.pass();
    await site.pass();
    expect(site.runs()).toEqual(["shop"]);
    expect(site.owed()).toEqual([]);
  });

  test("while only the key is in order again, and the certificate cannot be written", async () => {
    const site = await reloadedOnce({ ...SPLIT, allow: ["older_than_stored"] });
    site.drop(second);
    await site.dyingPass(afterWriteOf("crt"));
    site.drop(first);
    async function openStore(entry, context) {
      const store = await entry.open(context);
      const write = (name, request) =>
        name === "crt" ? Promise.reject(new StoreError("full")) : store.write(name, request);
      return { ...store, write };
    }
    expect(await site.pass({ openStore })).toMatchObject({ failed: 1, unchanged: 1 });
    expect(site.runs()).toEqual([]);
  });

  test("no longer once the set is whole again with the earlier certificate", async () => {
    const site = await reloadedOnce({ ...SPLIT, allow: ["older_than_stored"] });
    site.drop(second);
    await site.dyingPass(afterWriteOf("crt"));
    site.drop(first);
    await site.pass();
    expect(site.read("out/crt")).toContain(first.pem);
    expect(site.runs()).toEqual(["shop"]);
  });

  test("not for a later renewal of which nothing is written", async () => {
    const site = await reloadedOnce(SPLIT);
    site.write({ broken: "" });
    site.drop(second);
    await site.pass();
    site.drop(third);
    await site.dyingPass(afterWriteOf(".versions/.outbox"));
    site.remove("broken");
    site.drop(JUNK);
    await site.pass();
    expect(site.runs()).toEqual(["shop"]);
  });
});

test("a run can have a sync's command run, and learns whether one is still owed", async () => {
  const site = estate({ notify: [RELOAD] }, { "drops/shop/site.pem": first.drop, broken: "" });
  await site.pass();
  async function ask(...question) {
    const config = await loadConfig(site.file);
    const sinks = await openSinks(config, await connect(config), []);
    const answer = await sinks.owesCommand(...question);
    if (!question[1]) await sinks.drain();
    return answer;
  }
  expect([await ask("shop"), await ask("other")]).toEqual([true, false]);
  site.remove("broken");
  expect(await ask("shop", { dryRun: true })).toBe(true);
  expect(await ask("shop")).toBe(false);
  expect(site.runs()).toEqual(["shop"]);
});

test.each([{}, { outbox: false }])("with no record in %j, the command is run once to find that out", async (outbox) => {
  const site = estate({}, { "drops/shop/site.pem": first.drop });
  await site.pass();
  async function askTwice(...question) {
    const config = await loadConfig(site.configure({ notify: [RELOAD], ...outbox }).file);
    const sinks = await openSinks(config, await connect(config), []);
    const answers = [await sinks.owesCommand("shop", ...question), await sinks.owesCommand("shop", ...question)];
    await sinks.drain();
    return answers;
  }
  site.write({ broken: "" });
  expect(await askTwice({ onlyIfKnown: true })).toEqual([false, false]);
  expect(await askTwice()).toEqual([true, true]);
  site.remove("broken");
  expect(await askTwice()).toEqual([false, false]);
  expect(site.runs()).toEqual(["shop"]);
});

describe("in a shared outbox", () => {
  async function owedInAws() {
    const aws = await started(fakeAws());
    Object.assign(process.env, aws.env);
    const syncs = [{ ...SHOP, to: [{ secret: "cloud:tls/shop" }] }];
    const site = estate({ notify: [RELOAD], stores: { cloud: aws.config }, syncs });
    site.write({ broken: "" });
    await site.pass();
    site.remove("broken");
    expect(aws.current("tls/certcanon-outbox")).toContain("exited with status 1");
    return site;
  }
  function onHost(name) {
    const hostname = vi.spyOn(os, "hostname").mockReturnValue(name);
    for (const variable of ["KUBERNETES_SERVICE_HOST", "GITHUB_ACTIONS", "GITLAB_CI"]) vi.stubEnv(variable, "");
    syncBuiltinESMExports();
    onTestFinished(() => {
      hostname.mockRestore();
      vi.unstubAllEnvs();
      syncBuiltinESMExports();
    });
  }

  test("another config leaves a delivery alone", async () => {
    const site = await owedInAws();
    copyFileSync(site.file, join(site.folder, "other.yaml"));
    await inProcess("sync", "-c", join(site.folder, "other.yaml"));
    expect(site.runs()).toEqual([]);
    await site.pass();
    expect(site.runs()).toEqual(["shop"]);
  });

  test("a config that was moved takes it along", async () => {
    const site = await owedInAws();
    renameSync(site.file, join(site.folder, "moved.yaml"));
    await inProcess("sync", "-c", join(site.folder, "moved.yaml"));
    expect(site.runs()).toEqual(["shop"]);
  });

  test("another container's config at the same path leaves it alone", async () => {
    onHost("0123456789ab");
    const site = await owedInAws();
    await site.configure({ syncs: [{ ...SHOP, name: "blog", to: [{ secret: "cloud:tls/blog" }] }] }).pass();
    await site.configure({}).pass();
    expect(site.runs()).toEqual(["blog", "shop"]);
  });

  test("so does another host", async () => {
    onHost("web-1");
    const site = await owedInAws();
    onHost("web-2");
    await site.pass();
    expect(site.runs()).toEqual([]);
    onHost("web-1");
    await site.pass();
    expect(site.runs()).toEqual(["shop"]);
  });

  test("the next container takes it, though it has another host name", async () => {
    onHost("0123456789ab");
    const site = await owedInAws();
    onHost("ba9876543210");
    await site.pass();
    expect(site.runs()).toEqual(["shop"]);
  });
});

describe("what is news", () => {
  test("chat hears of a new issuer and of a rollback, with no findings", async () => {
    const { site, said } = await withSlack(SHOP);
    await site.pass();
    said();
    const other = issue("Other CA", undefined, { ca: true });
    const leaf = issue("shop.example.test", other, { names: ["shop.example.test"], days: [0, 200] });
    site.drop({ drop: (leaf.pem + other.pem + leaf.keyPem).replaceAll("\n", "\r\n") });
    await site.pass({ force: true });
    const [renewal] = said();
    expect(renewal).toMatch(/out:shop rotated: .* New issuer: CN=Other CA \(was .* New key\./);
    expect(renewal).not.toMatch(/CRLF|version/);
    await inProcess("rollback", "-c", site.file, "--only", "shop", "--hold");
    expect(said()).toEqual([expect.stringContaining("out:shop was rolled back")]);
  });

  test("a repair runs a command only if the bytes are not those last announced, and never reaches chat", async () => {
    const { site, said } = await withSlack(SHOP);
    await site.pass();
    said();
    site.write({ "out/shop": JSON.stringify(JSON.parse(first.json), null, 4) });
    expect((await site.pass()).written).toBe(1);
    expect(site.runs()).toHaveLength(1);
    site.configure({ syncs: [{ ...SHOP, to: [{ secret: "out:shop", keyEncoding: "traditional" }] }] });
    expect((await site.pass()).written).toBe(1);
    expect(site.runs()).toHaveLength(2);
    expect(said()).toEqual([]);
  });

  test("in place, a renewal is announced in canonical bytes too, and a refusal that was undone outlasts an outage", async () => {
    const { slack, site, said } = await withSlack(IN_PLACE, { "out/shop": first.json });
    await site.pass();
    site.write({ "out/shop": second.json });
    await site.pass();
    expect(said()).toEqual([expect.stringContaining("out:shop rotated")]);
    slack.before = DOWN;
    site.write({ "out/shop": first.json });
    expect((await site.pass()).refused).toBe(1);
    slack.before = undefined;
    expect((await site.pass()).refused).toBe(0);
    expect(said()).toEqual([expect.stringContaining("certcanon refused, shop")]);
  });

  test("in place, an undo runs a command once both parts are back, and a restored re-export does not", async () => {
    const split = { name: "shop", from: PARTS.map(({ secret }) => secret), to: PARTS };
    const partsOf = (leaf) => ({ "out/crt": leaf.pem + ca.pem, "out/keys/key": leaf.keyPem });
    const site = estate({ syncs: [split], notify: [shell("cat out/crt out/keys/key >> loaded")] }, partsOf(second));
    await site.pass();
    site.write({ "out/crt": crlf(second.pem + ca.pem) });
    expect((await site.pass()).written).toBe(1);
    expect(site.read("loaded")).toBeUndefined();
    site.write(partsOf(first));
    expect((await site.pass()).refused).toBe(2);
    await site.pass();
    expect(site.read("loaded")).toBe(Object.values(partsOf(second)).join(""));
  });

  test("in place, a renewal that a killed pass had not accepted yet is not announced", async () => {
    const hook = await receiver();
    const site = estate({ notify: [hook.config], syncs: [IN_PLACE] }, { "out/shop": first.json });
    await site.pass();
    site.write({ "out/shop": second.json });
    await site.dyingPass(afterWriteOf(".versions/.outbox"));
    await site.configure({ syncs: [{ ...IN_PLACE, paused: true }] }).pass();
    expect(heard(hook)).toEqual([]);
    await site.configure({}).pass();
    expect(heard(hook)).toMatchObject([{ sha256: second.sha256 }]);
  });

  test("in place, one that it had accepted is", async () => {
    const hook = await receiver();
    const site = estate({ notify: [hook.config], syncs: [IN_PLACE] }, { "out/shop": first.json });
    await site.pass();
    site.write({ "out/shop": second.json });
    await site.dyingPass(afterWriteOf(".versions/.outbox"));
    await site.configure({ notify: [] }).pass();
    await site.configure({}).pass();
    expect(heard(hook)).toMatchObject([{ sha256: second.sha256, reason: "rotated" }]);
  });
});
