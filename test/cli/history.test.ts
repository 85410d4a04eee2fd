import { expect, test } from "vitest";
import { authority, issue, jsonFormat, pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const otherCa = authority("Other CA", authority("Other Root"));
const good = site(30);
const moved = issue(good.subject, otherCa, { days: [-20, 300], key: good.key });
const renamed = site(10, { names: ["www.example.test", "new.example.test"] });
const DROPS = [combined(good), pems(moved, otherCa) + moved.keyPem, combined(renamed)];

async function afterTwoBadRenewals(sync = {}) {
  const shop = project(sync);
  for (const drop of DROPS) await shop.drop(drop).writes();
  return shop;
}
const rollback = (shop, ...flags) => shop.run("rollback", "--only", "shop", "--hold", ...flags);

test("history says when each version was written, and what changed", async () => {
  const shop = await afterTwoBadRenewals();
  const [{ versions }] = JSON.parse((await shop.run("history", "--only", "shop", "--json")).stdout).destinations;
  expect(versions).toMatchObject([
    { version: "3", current: true, changes: { key: "new", names: { from: ["www.example.test"] } } },
    { version: "2", current: false, changes: { key: "same", root: { from: "CN=Example Root", to: "CN=Other Root" } } },
    { version: "1", sha256: good.sha256, changes: null, writtenAt: expect.stringMatching(/^\d{4}-.*Z$/) },
  ]);
  const { stdout } = await shop.run("history", "--only", "shop");
  expect(stdout).toContain("issuer changed from CN=Example Issuing CA to CN=Other CA");
  expect(stdout).toContain(`key ${versions[2].spkiSha256}`);
  expect(stdout).not.toContain("PRIVATE");
});

test("--to --hold restores a version, which stays until another certificate arrives", async () => {
  const shop = await afterTwoBadRenewals();
  const { status, events } = await rollback(shop, "--to", "1");
  expect(events("written")).toMatchObject([{ rollback: true, sha256: good.sha256 }]);
  expect(status).toBe(0);
  await shop.refuses("rolled_back");
  expect((await shop.run("status")).stdout).toContain("on hold: rolled_back");

  const next = site(1);
  await shop.drop(combined(next)).writes();
  expect(shop.read()).toBe(jsonFormat(next, issuing));
});

test("--force ends a hold", async () => {
  const shop = await afterTwoBadRenewals();
  await rollback(shop);
  expect(await shop.writes("--only", "shop", "--force")).toMatchObject([{ sha256: renamed.sha256 }]);
  await shop.idles();
});

test("a hold works on one match of a pattern, and keeps a split set whole", async () => {
  const to = ["fullchain", "private_key"].map((format) => ({ secret: `store:{name}.${format}`, format }));
  const shop = await afterTwoBadRenewals({ name: "{name}", from: "drops:{name}", to });
  await rollback(shop, "--to", "store:shop.fullchain@1");
  const { events } = await shop.put({ "drops/other/site.pem": combined(renamed) }).sync();
  expect(events("written").map(({ sync }) => sync)).toEqual(["other", "other"]);
  expect(shop.read("store/shop.fullchain")).toBe(pems(good, issuing));
  expect(shop.read("store/shop.private_key")).toBe(good.keyPem);
});

test("a dry run, and a version that does not exist, leave no hold", async () => {
  const shop = await afterTwoBadRenewals();
  const before = shop.contents();
  expect((await rollback(shop, "--dry-run")).events("would_write")).toHaveLength(1);
  expect((await rollback(shop, "--to", "9")).events("refused")).toMatchObject([{ code: "no_material" }]);
  expect(shop.contents()).toEqual(before);
});

test.each([
  ["with --hold", {}, ["--hold"]],
  ["as a dry run", {}, ["--hold", "--dry-run"]],
  ["of a paused sync", { paused: true }, ["--no-hold"]],
])("a second rollback %s does not restore what is on hold", async (_, sync, flags) => {
  const shop = await afterTwoBadRenewals();
  await rollback(shop, "--to", "1");
  const before = shop.contents();
  const { status, events } = await shop.configure(sync).run("rollback", "--only", "shop", ...flags);
  expect(events("refused")).toMatchObject([{ code: "rolled_back", msg: expect.stringContaining("--to") }]);
  expect(status).toBe(1);
  expect(shop.contents()).toEqual(before);
});

test("--to may name what is on hold", async () => {
  const shop = await afterTwoBadRenewals();
  await rollback(shop, "--to", "1");
  expect((await rollback(shop, "--to", "3")).events("written")).toMatchObject([{ sha256: renamed.sha256 }]);
});

test.each([[[]], [["--dry-run"]]])("--to the current version says that nothing was held (%j)", async (flags) => {
  const shop = await afterTwoBadRenewals();
  const before = shop.contents();
  const { status, events } = await rollback(shop, "--to", "3", ...flags);
  expect(events("refused")).toMatchObject([{ msg: expect.stringMatching(/already current.*nothing was held/) }]);
  expect(status).toBe(1);
  expect(shop.contents()).toEqual(before);
});

test.each([
  ["the bad certificate", DROPS[2]],
  ["the good certificate", DROPS[0]],
  ["no certificate", "nothing"],
])("a repeat of --to --hold finishes the job, and then changes nothing, while the source has %s", async (_, drop) => {
  const to = [{ secret: "store:shop" }, { secret: "store:copy" }];
  const shop = (await afterTwoBadRenewals({ to })).drop(drop);
  await rollback(shop.configure({}), "--to", "1");
  expect((await rollback(shop.configure({ to }), "--to", "1")).status).toBe(0);
  expect(shop.read("store/copy")).toBe(jsonFormat(good, issuing));
  const before = shop.contents();
  expect((await rollback(shop, "--to", "1")).status).toBe(0);
  expect(shop.contents()).toEqual(before);
});

test("a hold that cannot be read stops a rollback before it changes anything", async () => {
  const shop = await afterTwoBadRenewals({ to: [{ secret: "store:shop" }, { secret: "store:copy" }] });
  const { status, events } = await rollback(shop.put({ "store/.versions/copy/.hold/in-the-way": "" }), "--to", "1");
  expect(events("failed")[0].msg).toMatch(/\. Nothing was rolled back\. .*`paused: true`/);
  expect(status).toBe(1);
  expect(shop.read()).toBe(jsonFormat(renamed, issuing));
});
