// An edit of the config that moves the outbox, while a reload is owed.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startDaemon } from "../../support/daemon.ts";
import { fakeAws } from "../../support/fakes/aws.ts";
import { fakeVault } from "../../support/fakes/vault.ts";
import { DAY } from "../../support/pki.ts";
import { estate, first, heard, RELOAD, receiver, second, shell, started } from "../estate.ts";

const sync = (name, secret) => ({ name, from: `drops:${name}`, to: [{ secret }] });
const FILES = { "drops/shop/site.pem": first.drop, "drops/blog/site.pem": first.drop };
const SHOP = sync("shop", "cloud:tls/shop");

/** After a pass in which the command of `shop` failed. */
async function owed(config, fake = fakeAws) {
  const [cloud, other] = [await started(fake()), await started(fakeAws())];
  Object.assign(process.env, other.env, cloud.env);
  const stores = { cloud: cloud.config, other: other.config, more: { type: "file", root: "more" } };
  const site = estate({ notify: [{ ...RELOAD, syncs: ["shop"] }], stores }, { ...FILES, broken: "" });
  await site.configure(config).pass();
  site.remove("broken");
  return { site, cloud, other };
}

test.each([
  ["the first destination gets another prefix", "cloud:old/blog", "cloud:new/blog"],
  ["it gets the prefix of the others", "cloud:old/blog", "cloud:tls/blog"],
  ["it goes to another store", "cloud:old/blog", "other:blog"],
  ["it goes to a file", "cloud:old/blog", "out:blog"],
  ["it is no longer a file", "out:blog", "cloud:tls/blog"],
  ["it goes to another folder", "out:blog", "more:blog"],
  ["a sync is put before it", undefined, "cloud:new/blog"],
  ["a file destination is added", undefined, "out:blog"],
  ["the only file destination is removed", "out:blog", undefined],
])("the reload runs once after %s", async (_, before, after) => {
  const syncsWith = (secret) => ({ syncs: secret ? [sync("blog", secret), SHOP] : [SHOP] });
  const { site, cloud } = await owed(syncsWith(before));
  expect(await site.configure(syncsWith(after)).pass()).toMatchObject({ failed: 0, warnings: [] });
  expect(site.runs()).toEqual(["shop"]);

  cloud.calls = [];
  await site.pass();
  expect(cloud.calls.filter(({ name }) => name?.includes("outbox")).length).toBeLessThanOrEqual(1);
  expect(cloud.writes()).toEqual([]);
  await site.configure(syncsWith(before)).pass();
  expect(site.runs()).toEqual(["shop"]);
});

test("so it does where the old prefix is a folder of Vault", async () => {
  const { site } = await owed({ syncs: [sync("blog", "cloud:old/web/blog"), SHOP] }, fakeVault);
  await site.configure({ syncs: [sync("blog", "cloud:new/blog"), SHOP] }).pass();
  expect(site.runs()).toEqual(["shop"]);
});

test.each([
  ["the syncs change places", { syncs: [SHOP, sync("blog", "cloud:old/blog")] }],
  ["`outbox` is set", { syncs: [sync("blog", "cloud:old/blog"), SHOP], outbox: "other:outbox" }],
])("a pass that writes no certificate runs it after %s", async (_, after) => {
  const { site } = await owed({ syncs: [sync("blog", "cloud:old/blog"), SHOP] });
  expect((await site.configure(after).pass()).written).toBe(0);
  expect(site.runs()).toEqual(["shop"]);
});

test("one that is owed in the new place comes back with the outbox", async () => {
  const { site } = await owed({ syncs: [SHOP] });
  site.write({ broken: "" });
  await site.configure({ syncs: [sync("blog", "out:blog"), SHOP] }).pass();
  site.remove("broken");
  await site.configure({ syncs: [SHOP] }).pass();
  expect(site.runs()).toEqual(["shop"]);
});

test("a place that is down during the edit is looked at again", async () => {
  const shop = sync("shop", "other:shop");
  const { site, cloud } = await owed({ syncs: [sync("blog", "cloud:old/blog"), shop] }, fakeVault);
  cloud.before = () => "down";
  await site.configure({ syncs: [sync("blog", "out:blog"), shop] }).pass();
  expect(site.runs()).toEqual([]);
  cloud.heal();
  await site.pass();
  expect(site.runs()).toEqual(["shop"]);
});

test("the outbox of a config at the same path with other destinations is left alone", async () => {
  const hook = await receiver();
  hook.before = () => ({ status: 401 });
  const theirs = { notify: [hook.config], syncs: [SHOP] };
  const { site, cloud } = await owed(theirs);
  const ours = { notify: [hook.config], syncs: [sync("blog", "cloud:new/blog")] };
  hook.before = undefined;
  await site.configure({ ...ours, notify: [] }).pass();
  site.write({ "drops/blog/site.pem": second.drop });
  await site.configure(ours).pass();
  expect(heard(hook)).toMatchObject([{ sync: "blog" }]);
  expect(cloud.current("tls/certcanon-outbox")).toContain("answered 401");
});

test("so is one of another config with the same destination, and one that the first release wrote", async () => {
  const hook = await receiver();
  hook.before = () => ({ status: 401 });
  const { site, cloud } = await owed({ notify: [hook.config], syncs: [SHOP] });
  cloud.put("first/certcanon-outbox", readFileSync("test/notify/outbox/version-1.json", "utf8"));
  hook.before = undefined;
  site.remove("certcanon.yaml");
  const syncs = [sync("blog", "cloud:new/blog"), SHOP];
  await estate({ notify: [hook.config], stores: { cloud: cloud.config }, syncs }, FILES).pass();
  expect(heard(hook)).toMatchObject([{ sync: "blog" }]);
  expect(cloud.current("tls/certcanon-outbox")).toContain("answered 401");
});

test("a place that stays down is given up after a week", async () => {
  const { site, cloud } = await owed({ syncs: [sync("shop", "other:shop")] }, fakeVault);
  cloud.before = () => "down";
  site.drop(second);
  await site.configure({ syncs: [sync("shop", "other:shop"), { ...sync("shop", "out:copy"), name: "copy" }] }).pass();
  cloud.calls = [];
  await site.pass({ laterMs: 6 * DAY });
  expect(cloud.calls.splice(0)).not.toEqual([]);
  await site.pass({ laterMs: 8 * DAY });
  expect(cloud.calls).toEqual([]);
});

test("an idle pass creates no outbox, and reads one other place", async () => {
  const syncs = ["a", "b", "c", "d"].map((prefix) => ({ ...sync("shop", `cloud:${prefix}/shop`), name: prefix }));
  const { site, cloud } = await owed({ syncs, notify: [] });
  cloud.calls = [];
  await site.configure({ syncs, notify: [RELOAD] }).pass();
  expect(cloud.writes()).toEqual([]);
  const read = cloud.calls.map(({ name }) => name).filter((name) => name?.includes("outbox"));
  expect(read).toEqual(["a/certcanon-outbox", "b/certcanon-outbox"]);
});

test("a daemon that starts finds it under a prefix that the config no longer has, with nothing to write", async () => {
  const { site, cloud } = await owed({ syncs: [sync("blog", "cloud:old/blog"), SHOP] });
  const config = { notify: [RELOAD], stores: { cloud: cloud.config }, syncs: [SHOP] };
  const daemon = await startDaemon(config, { folder: site.folder });
  await daemon.logged("notified", { sync: "shop" });
  expect(daemon.events("written")).toEqual([]);
});

test("a daemon takes it along from any outbox that a reload replaces", async () => {
  const config = { notify: [shell("[ ! -e broken ]")], outbox: "out:before" };
  const daemon = await startDaemon(config, { files: { "drops/shop/site.pem": first.drop, broken: "" } });
  await daemon.logged("warning", { code: "delivery_owed" });
  const text = readFileSync(join(daemon.folder, "certcanon.yaml"), "utf8");
  daemon.write({ "certcanon.yaml": text.replace("out:before", "out:after").replace("-e broken", "-e none") });
  daemon.child.kill("SIGHUP");
  await daemon.logged("notified", { sync: "shop" });
});
