import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { scratch } from "../support/cli.ts";
import { ca, eventually, renewals, SHOP, startDaemon } from "../support/daemon.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { pems } from "../support/pki.ts";

const aws = await fakeAws();
afterAll(() => aws.stop());
beforeEach(() => aws.reset());

const [first, second] = renewals("shop.example.test");
const files = { "drops/shop/site.pem": first.drop };
const OTHER = { ...SHOP, name: "other", to: [{ secret: "aws:other" }] };

function reconfigure(daemon, changes) {
  const config = JSON.parse(readFileSync(join(daemon.folder, "certcanon.yaml"), "utf8"));
  daemon.write({ "certcanon.yaml": JSON.stringify({ ...config, ...changes }) });
}

test("an edited config takes effect, and only what changed runs again", async () => {
  const gone = { ...SHOP, name: "gone", to: [{ secret: "out:gone" }] };
  const daemon = await startDaemon({ stores: { aws: aws.config }, syncs: [SHOP, OTHER, gone] }, { files });
  const callsBefore = aws.calls.length;
  const changed = { ...SHOP, to: [{ secret: "out:shop.crt", format: "fullchain" }] };
  reconfigure(daemon, { syncs: [changed, OTHER, { ...SHOP, name: "new", to: [{ secret: "out:new" }] }] });
  expect(await daemon.logged("reloaded")).toMatchObject({ added: ["new"], changed: ["shop"], removed: ["gone"] });
  expect(await daemon.logged("pass", { trigger: "reload" })).toMatchObject({ written: 2, unchanged: 0 });
  expect(daemon.stored("shop.crt")).toBe(pems(first, ca));
  expect(aws.calls).toHaveLength(callsBefore);
  expect(await daemon.metrics()).not.toContain('sync="gone"');

  daemon.write({ "drops/shop/site.pem": second.drop });
  await eventually(() => expect(aws.current("other")).toBe(second.json));
  expect(daemon.stored("gone")).toBe(first.json);
});

test("a broken config leaves the old one running, and a setting that needs a restart is warned of", async () => {
  const daemon = await startDaemon({}, { files });
  reconfigure(daemon, { syncs: [{ ...SHOP, frm: "x" }] });
  expect((await daemon.logged("reload_failed")).msg).toContain('Did you mean "from"?');
  daemon.write({ "drops/shop/site.pem": second.drop });
  await eventually(() => expect(daemon.stored("shop")).toBe(second.json));
  reconfigure(daemon, { syncs: [SHOP], concurrency: 2 });
  expect((await daemon.logged("warning", { code: "restart_needed" })).msg).toContain("concurrency");
});

test("SIGHUP reloads, and a pattern keeps its matches", async () => {
  const pattern = { name: "{name}", from: "drops:{name}", to: [{ secret: "out:{name}" }] };
  const daemon = await startDaemon({ syncs: [pattern] }, { files });
  daemon.child.kill("SIGHUP");
  expect(await daemon.logged("reloaded")).toMatchObject({ added: [], changed: [], removed: [] });
  daemon.write({ "drops/later/site.pem": second.drop });
  await eventually(() => expect(daemon.stored("later")).toBe(second.json));
  expect(daemon.events("removed")).toEqual([]);
});

test("the swap of a mounted ConfigMap is noticed", async () => {
  const folder = scratch(files);
  mkdirSync(join(folder, "..1"));
  symlinkSync("..1", join(folder, "..data"));
  symlinkSync("..data/certcanon.yaml", join(folder, "certcanon.yaml"));
  const daemon = await startDaemon({}, { folder });
  const config = JSON.parse(readFileSync(join(folder, "certcanon.yaml"), "utf8"));
  mkdirSync(join(folder, "..2"));
  writeFileSync(join(folder, "..2/certcanon.yaml"), JSON.stringify({ ...config, syncs: [{ ...SHOP, paused: true }] }));
  symlinkSync("..2", join(folder, "..data_tmp"));
  renameSync(join(folder, "..data_tmp"), join(folder, "..data"));
  expect(await daemon.logged("reloaded")).toMatchObject({ changed: ["shop"] });
});

test("a reload waits for a split set that is half written", async () => {
  const to = ["certificate", "private_key"].map((format) => ({ secret: `aws:${format}`, format }));
  const daemon = await startDaemon({ stores: { aws: aws.config }, syncs: [{ ...SHOP, to }] }, { files });
  let release = null;
  aws.after = ({ write }) => write && new Promise((resolve) => (release = resolve));
  daemon.write({ "drops/shop/site.pem": second.drop });
  await eventually(() => expect(release).not.toBeNull());
  aws.after = undefined;

  const { drops, out } = JSON.parse(readFileSync(join(daemon.folder, "certcanon.yaml"), "utf8")).stores;
  reconfigure(daemon, { stores: { drops, out }, syncs: [SHOP] });
  daemon.child.kill("SIGHUP");
  for (let turn = 0; turn < 20; turn++) await daemon.metrics();
  expect(daemon.events("reloaded")).toEqual([]);
  release();
  await daemon.logged("reloaded");
  expect(aws.current("certificate")).toBe(second.pem);
  expect(aws.current("private_key")).toBe(second.keyPem);
});

test("a gauge says whether the last reload succeeded", async () => {
  const daemon = await startDaemon({}, { files });
  expect(await daemon.metrics()).toContain("\ncertcanon_last_reload_successful 1\n");
  reconfigure(daemon, { syncs: [{ ...SHOP, frm: "x" }] });
  await daemon.logged("reload_failed");
  expect(await daemon.metrics()).toContain("\ncertcanon_last_reload_successful 0\n");
  reconfigure(daemon, { syncs: [SHOP] });
  await daemon.logged("reloaded");
  expect(await daemon.metrics()).toContain("\ncertcanon_last_reload_successful 1\n");
});

test("a store that a reload removes leaves no series behind", async () => {
  const daemon = await startDaemon({ stores: { aws: aws.config }, syncs: [SHOP, OTHER] }, { files });
  expect(await daemon.metrics()).toContain('store="aws"');
  const { drops, out } = JSON.parse(readFileSync(join(daemon.folder, "certcanon.yaml"), "utf8")).stores;
  reconfigure(daemon, { stores: { drops, out }, syncs: [SHOP] });
  await eventually(async () => expect(await daemon.metrics()).not.toContain('store="aws"'));
  expect(await daemon.metrics()).toContain('store="out"');
});
