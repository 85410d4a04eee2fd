// `denyKeys` names a certificate, and its key comes back in another one.
import { describe, expect, test } from "vitest";
import { deniedKeyId } from "../../src/sync/destinations/identity.ts";
import { inPlaceStores } from "../support/in-place.ts";
import { authority, pems } from "../support/pki.ts";
import { combined, project, root, site } from "../support/project.ts";

const { servers } = await inPlaceStores();
const [leaked, next, later] = [site(100), site(50), site(20)];
const reissued = site(1, { key: leaked.key });
const DENIAL = { denyKeys: [leaked.sha256] };
let count = 0;

function projectOn(type, sync = {}) {
  const name = `shop${count++}`;
  const to = [{ secret: `${servers[type] ? "cloud" : "store"}:${name}`, format: "combined" }];
  const shop = project({ to, ...sync }, {}, servers[type] ? { cloud: servers[type].config } : {});
  return { ...shop, name, deny: (denial = DENIAL) => shop.configure({ to, ...sync }, denial) };
}

async function deliver(shop, ...leaves) {
  for (const leaf of leaves) await shop.drop(combined(leaf)).writes();
}

describe.each(["file", "aws", "gcp", "azure", "vault"])("on %s", (type) => {
  test("an earlier version shows the key, and still does once it is pruned", async () => {
    const shop = projectOn(type);
    await deliver(shop, leaked, next, later);
    shop.deny().drop(combined(reissued));
    await shop.refuses("key_denied", "--dry-run");
    await shop.run("prune", "--denied");
    await shop.refuses("key_denied", "--only", "shop", "--force");
    await shop.deny({}).writes();
  });
});

test("a store with no history keeps the key out through renewals", async () => {
  const shop = projectOn("kubernetes");
  await deliver(shop, leaked);
  await deliver(shop.deny(), next, later);
  await shop.drop(combined(reissued)).refuses("key_denied");
});

test("a certificate that was only ever in the source counts, through a rollback too", async () => {
  const shop = projectOn("file");
  await deliver(shop, next, later);
  await shop.deny().drop(combined(leaked)).sync();
  expect(shop.read(`store/.versions/${shop.name}/.hold`)).toMatch(/"v2-k[0-9a-f]{11}"/);
  expect((await shop.drop(combined(later)).run("rollback", "--only", "shop")).status).toBe(0);
  await deliver(shop, site(10));
  await shop.drop(combined(reissued)).refuses("key_denied");
});

test("the record's id never changes", () => {
  expect(deniedKeyId("a".repeat(64), "b".repeat(64))).toBe("k5cd1140223e");
});

test("in place, the reissued certificate is undone", async () => {
  const sync = { from: "store:shop", to: [{ secret: "store:shop", format: "combined" }] };
  const shop = project(sync);
  for (const leaf of [leaked, next]) await shop.put({ "store/shop": combined(leaf) }).sync();
  shop.configure(sync, DENIAL).put({ "store/shop": combined(reissued) });
  expect((await shop.sync()).events("refused")).toMatchObject([{ code: "key_denied" }]);
  expect(shop.read()).toBe(combined(next));
});

test("a bundle does not get a denied root back in another issue", async () => {
  const bad = authority("Bad Root");
  const shop = project({ kind: "bundle" });
  for (const cas of [[root, bad], [root]]) await shop.drop(pems(...cas)).writes();
  shop.configure({ kind: "bundle" }, { denyKeys: [bad.sha256] });
  await shop.drop(pems(root, authority("Bad Root", undefined, { key: bad.key }))).refuses("key_denied");
});

test("status finds a key that a renewal has kept, also in another sync and after its certificate has gone", async () => {
  const syncs = [{}, { name: "api", from: "drops:api.pem", to: [{ secret: "store:api" }] }];
  const shop = project(syncs, { "drops/api.pem": combined(site(5, { key: leaked.key })) });
  await deliver(shop, leaked, site(70, { key: leaked.key }));
  async function deniedIn() {
    const { problems } = JSON.parse((await shop.run("status", "--json")).stdout);
    return problems.map(({ secret, code }) => `${secret} ${code}`).sort();
  }
  shop.configure(syncs, DENIAL);
  expect(await deniedIn()).toEqual(["store:api key_denied", "store:shop key_denied"]);
  await deliver(shop, next);
  await shop.run("prune", "--denied");
  expect(await deniedIn()).toEqual(["store:api key_denied"]);
});

test("an idle pass makes no more calls", async () => {
  const shop = projectOn("aws");
  await deliver(shop, leaked, next);
  async function callsOfIdlePass() {
    servers.aws.calls = [];
    await shop.idles();
    return servers.aws.calls.map(({ operation }) => operation);
  }
  const before = await callsOfIdlePass();
  shop.deny();
  expect(await callsOfIdlePass()).toEqual(before);
});

test("a key that cannot be recorded is named, and its replacement is still written", async () => {
  const shop = projectOn("aws");
  await deliver(shop, leaked);
  servers.aws.deny("ListSecretVersionIds");
  const { status, events } = await shop.deny().drop(combined(next)).sync();
  expect([status, events("written").length]).toEqual([0, 1]);
  expect(events("warning")).toMatchObject([{ code: "key_denied", msg: expect.stringContaining("key's own hash") }]);
});
