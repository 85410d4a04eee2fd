import { createHash, createPublicKey } from "node:crypto";
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const leaves = [40, 30, 20, 10].map((age) => site(age));
const spkiOf = ({ key }) =>
  createHash("sha256")
    .update(createPublicKey(key).export({ type: "spki", format: "der" }))
    .digest("hex");

async function rotated(destination = {}, some = leaves) {
  const sync = { to: [{ secret: "store:shop", ...destination }] };
  const shop = project(sync);
  for (const leaf of some) await shop.drop(combined(leaf)).writes();
  const deny = (...denied) => shop.configure(sync, { denyKeys: denied.map(spkiOf) });
  const versions = () => readdirSync(shop.path("store/.versions/shop")).filter((name) => /^\d+$/.test(name));
  const keysLeft = () =>
    leaves.filter(({ keyPem }) => Object.values(shop.contents()).some((text) => text.includes(keyPem.split("\n")[1])));
  return { ...shop, deny, versions, keysLeft };
}

describe("prune --keep", () => {
  test("destroys exactly what its dry run names, and numbers go on", async () => {
    const shop = await rotated();
    const before = shop.contents();
    const dry = await shop.run("prune", "--keep", "2", "--dry-run");
    expect(dry.events("would_prune")).toMatchObject([{ version: "1" }, { version: "2" }]);
    expect(shop.contents()).toEqual(before);

    const { status, events } = await shop.run("prune", "--keep", "2");
    expect(events("pruned")).toMatchObject([{ version: "1", result: "destroyed" }, { version: "2" }]);
    expect(status).toBe(0);
    expect(shop.keysLeft()).toEqual(leaves.slice(2));
    expect(await shop.drop(combined(site(1))).writes()).toMatchObject([{ version: "5" }]);
  });

  test("spares a pinned version, and says so", async () => {
    const shop = await rotated();
    shop.configure({ to: [{ secret: "store:shop", adopt: { version: 2, identity: "0".repeat(64) } }] });
    const { events } = await shop.run("prune", "--keep", "1");
    expect(events("warning")).toMatchObject([{ code: "prune_skipped", version: "2" }]);
    expect(shop.versions()).toEqual(["2", "4"]);
  });

  test("spares a version with somebody else's fields", async () => {
    const shop = await rotated({ fields: { "/tls/pem": "combined" } }, leaves.slice(0, 2));
    shop.put({ "store/shop": JSON.stringify({ tls: { pem: combined(leaves[1]), token: "theirs" } }) });
    for (const leaf of leaves.slice(2)) await shop.drop(combined(leaf)).writes();
    const { events } = await shop.run("prune", "--keep", "1");
    expect(events("warning").map(({ version }) => version)).toEqual(["3", "4"]);
    expect(shop.versions()).toEqual(["3", "4", "5"]);
  });

  test.each([[[]], [["--keep", "0"]], [["--keep", "1", "--denied"]], [["--denied"]]])(
    "%j is wrong usage",
    async (flags) => {
      expect((await project().run("prune", ...flags)).status).toBe(2);
    },
  );
});

describe("keepVersions", () => {
  test("prunes after each write", async () => {
    expect((await rotated({ keepVersions: 2 })).versions()).toEqual(["3", "4"]);
  });

  test("waits until every destination is written", async () => {
    const shop = await rotated({}, leaves.slice(0, 1));
    shop.configure({ to: [{ secret: "store:shop", keepVersions: 1 }, { secret: "store:other" }] });
    await shop.put({ "store/other": "a password" }).drop(combined(leaves[1])).sync();
    expect(shop.versions()).toEqual(["1", "2"]);
    await shop.put({ "store/other": "" }).writes();
    expect(shop.versions()).toEqual(["2"]);
  });
});

describe("a denied key", () => {
  test("is refused, forced or not, with its key or without", async () => {
    const shop = await rotated({}, leaves.slice(0, 1));
    await shop.deny(leaves[1]).drop(combined(leaves[1])).refuses("key_denied", "--only", "shop", "--force");
    await shop.drop(pems(leaves[1], issuing)).refuses("key_denied");
  });

  test("is not rolled back to", async () => {
    const shop = await rotated({}, leaves.slice(0, 2));
    const { events } = await shop.deny(leaves[0]).run("rollback", "--only", "shop", "--hold");
    expect(events()).toMatchObject([{ event: "refused", code: "key_denied" }, { event: "pass" }]);
  });

  test("is shown by status while a destination holds it", async () => {
    const shop = await rotated({}, leaves.slice(0, 1));
    const before = await shop.deny(leaves[0]).drop(combined(leaves[1])).run("status");
    expect(before).toMatchObject({ status: 1, stdout: expect.stringContaining("holds a denied key, to be rotated") });
    await shop.writes();
    expect((await shop.run("status")).status).toBe(0);
  });

  test("is destroyed by --denied wherever it is not current", async () => {
    const shop = await rotated();
    const { events } = await shop.deny(leaves[1], leaves[3]).run("prune", "--denied");
    expect(events("warning")).toMatchObject([{ version: "4", msg: expect.stringContaining("current") }]);
    expect(shop.keysLeft()).toEqual([leaves[0], leaves[2], leaves[3]]);
  });
});
