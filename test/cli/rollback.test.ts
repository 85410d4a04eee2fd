import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { authority, bundleFormat, crlf, issue, jsonFormat, pems, request } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [oldest, good] = [site(200), site(100)];
const otherCa = authority("Other Issuing CA", root);
const bad = issue("www.example.test", otherCa, { days: [-1, 300] });
const badDrop = pems(bad, otherCa) + bad.keyPem;

/** A sync that published each drop in turn and was then paused. */
async function paused(sync, ...drops) {
  const shop = project(sync);
  for (const drop of drops) await shop.drop(drop).writes();
  return shop.configure({ ...sync, paused: true });
}
const rollback = (shop, ...args) => shop.run("rollback", "--only", "shop", ...args);

async function expectRefusal(shop, code) {
  const before = shop.contents();
  const { status, events } = await rollback(shop);
  expect([status, events("refused").map((line) => line.code), shop.contents()]).toEqual([1, [code], before]);
}

test("restores the last other leaf as a new version, without the source", async () => {
  const shop = await paused({}, combined(oldest), combined(good), badDrop);
  await shop.configure({ to: [{ secret: "store:shop", keyEncoding: "traditional" }] }).writes();
  rmSync(shop.configure({ paused: true }).path("drops"), { recursive: true });
  expect((await rollback(shop, "--dry-run")).events("would_write")).toMatchObject([{ sha256: good.sha256 }]);
  const { status, events } = await rollback(shop);
  expect([status, events("written")]).toMatchObject([0, [{ version: "5", trigger: "rollback" }]]);
  expect(shop.read()).toBe(jsonFormat(good, issuing));
});

test("needs one sync, which must be paused for --no-hold", async () => {
  const shop = project().drop(badDrop);
  expect(await rollback(shop, "--no-hold")).toMatchObject({ status: 2, stderr: expect.stringContaining("not paused") });
  expect((await shop.run("rollback", "--only", "site-{name}")).status).toBe(2);
  expect((await shop.run("rollback")).status).toBe(2);
});

test("is refused without an earlier leaf, or with one that has expired", async () => {
  await expectRefusal(await paused({}, badDrop), "no_material");
  await expectRefusal(
    (await paused({ allow: ["expired"] }, combined(site(400)), badDrop)).configure({ paused: true }),
    "expired",
  );
});

test("undoes a renewal that was repaired in place", async () => {
  const sync = { from: "store:shop", to: [{ secret: "store:shop", format: "combined" }] };
  const shop = project(sync);
  for (const drop of [combined(good), badDrop]) await shop.put({ "store/shop": crlf(drop) }).writes();
  expect((await rollback(shop.configure({ ...sync, paused: true }))).status).toBe(0);
  expect(shop.read()).toBe(combined(good));
});

describe("a split set", () => {
  const formats = ["certificate", "chain", "private_key"];
  const to = formats.map((format) => ({ secret: `store:${format}`, format }));
  const partsOf = (shop) => formats.map((format) => shop.read(`store/${format}`));

  test("gets the key and chain of its leaf, at whatever version each is", async () => {
    const sameKey = issue("www.example.test", otherCa, { key: good.key, days: [-50, 300] });
    const shop = await paused({ to }, combined(oldest), combined(good), pems(sameKey, otherCa) + good.keyPem, badDrop);
    await rollback(shop);
    expect(partsOf(shop)).toEqual([sameKey.pem, otherCa.pem, good.keyPem]);
  });

  test.each([
    ["a renewal wrote only the leaf", [], { "store/certificate": bad.pem }],
    ["a rollback wrote only the key", [badDrop], { "store/private_key": good.keyPem }],
  ])("is made whole after %s", async (_, drops, files) => {
    const shop = await paused({ to }, combined(oldest), combined(good), ...drops);
    expect((await rollback(shop.put(files))).status).toBe(0);
    expect(partsOf(shop)).toEqual([good.pem, issuing.pem, good.keyPem]);
  });

  test("does not overwrite a key that belongs to none of its leaves", async () => {
    const shop = await paused({ to }, combined(oldest), combined(good));
    await expectRefusal(shop.put({ "store/private_key": bad.keyPem }), "foreign_content");
  });

  test("is made whole after a rollback wrote all but the key", async () => {
    const shop = await paused({ to }, combined(good), badDrop);
    await rollback(shop.configure({ to: to.slice(0, 2), paused: true }));
    await rollback(shop.configure({ to, paused: true }));
    expect(partsOf(shop)).toEqual([good.pem, issuing.pem, good.keyPem]);
  });

  test("is left alone when the earlier key is gone", async () => {
    const shop = await paused({ to }, combined(good), badDrop);
    rmSync(shop.path("store/.versions/private_key"), { recursive: true });
    await expectRefusal(shop, "key_mismatch");
  });
});

test("a bundle goes back to its last other set, and a rollback that stopped halfway is finished", async () => {
  const sync = { kind: "bundle", to: [{ secret: "store:shop" }, { secret: "store:copy" }] };
  const shop = await paused(sync, root.pem, pems(root, issuing, otherCa));
  await rollback(shop.configure({ kind: "bundle", paused: true }));
  expect([shop.read(), shop.read("store/copy")]).toEqual([root.pem, bundleFormat(root, issuing, otherCa)]);
  await rollback(shop.configure({ ...sync, paused: true }));
  expect([shop.read(), shop.read("store/copy")]).toEqual([root.pem, root.pem]);
});

test("a request goes back to the one before", async () => {
  const first = request("node1.example.test");
  const shop = await paused({ kind: "csr" }, first.pem, request("node1.example.test").pem);
  await rollback(shop);
  expect(shop.read()).toBe(first.pem);
});
