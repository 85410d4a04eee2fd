import { createHash, createPublicKey } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fakeVault } from "../support/fakes/vault.ts";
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

async function vaultProject() {
  const vault = await fakeVault();
  vi.stubEnv("TEST_VAULT_TOKEN", vault.env.TEST_VAULT_TOKEN);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await vault.stop();
  });
  return { vault, shop: project({ to: [{ secret: "vault:shop" }] }, {}, { vault: vault.config }) };
}

const skipped = (version, words) => ({ code: "prune_skipped", version, msg: expect.stringContaining(words) });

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

  test("spares a version that a pin names until a pass has accepted one", async () => {
    const shop = await rotated({ format: "combined" });
    const adopt = { version: 2, identity: "0".repeat(64) };
    shop.configure({ from: "store:shop", to: [{ secret: "store:shop", format: "combined", adopt }] });
    const { events } = await shop.run("prune", "--keep", "1");
    expect(events("warning")).toMatchObject([skipped("2", "pinned")]);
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

  test("names what it leaves of a file that was deleted", async () => {
    const shop = await rotated({}, leaves.slice(0, 2));
    rmSync(shop.path("store/shop"));
    const { status, events } = await shop.run("prune", "--keep", "1");
    expect(events("warning")).toMatchObject([skipped("1", "no current version")]);
    expect(status).toBe(0);
    expect(shop.versions()).toEqual(["1", "2"]);
  });

  test("counts a version that two syncs share once, and blames nobody else", async () => {
    const { shop } = await vaultProject();
    shop.configure(
      ["a", "b"].map((name) => ({ name, to: [{ secret: "vault:shop", fields: { [name]: "combined" } }] })),
    );
    for (const leaf of leaves.slice(0, 2)) await shop.drop(combined(leaf)).writes();
    const { events } = await shop.run("prune", "--keep", "1", "--dry-run");
    expect(events("prune")).toMatchObject([{ destroyed: 1, passedOver: 2 }]);
    expect(events("warning").at(-1)).toMatchObject(skipped("3", "fields that this sync does not write"));
  });

  test.each([[[]], [["--keep", "0"]], [["--keep", "1", "--denied"]], [["--denied"]], [["--keep", "1", "--force"]]])(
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

  test.each([
    { keepVersions: 1, isDeleted: false, leaf: 3, gone: ["1", "2", "3"] },
    { keepVersions: 2, isDeleted: false, leaf: 3, gone: ["1", "2"] },
    { keepVersions: 2, isDeleted: true, leaf: 3, gone: ["1", "2"] },
    { keepVersions: 2, isDeleted: true, leaf: 2, gone: ["1"] },
    { keepVersions: 1, isDeleted: false, leaf: 2, gone: [] },
  ])("a dry run names what the pass then destroys: %j", async ({ keepVersions, isDeleted, leaf, gone }) => {
    const shop = await rotated({}, leaves.slice(0, 3));
    shop.configure({ to: [{ secret: "store:shop", keepVersions }] }).drop(combined(leaves[leaf]));
    if (isDeleted) rmSync(shop.path("store/shop"));
    const before = shop.contents();
    const dry = await shop.sync("--dry-run");
    expect(dry.events("would_prune").map(({ version }) => version)).toEqual(gone);
    expect(dry.events("pruned")).toEqual([]);
    expect(shop.contents()).toEqual(before);
    expect((await shop.sync()).events("pruned").map(({ version }) => version)).toEqual(gone);
  });

  test("waits until every destination is written", async () => {
    const shop = await rotated({}, leaves.slice(0, 1));
    shop.configure({ to: [{ secret: "store:shop", keepVersions: 1 }, { secret: "store:other" }] });
    shop.put({ "store/other": "a password" }).drop(combined(leaves[1]));
    expect((await shop.sync("--dry-run")).events("would_prune")).toEqual([]);
    await shop.sync();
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

  test("of a CA in the chain asks for another CA, since a new key of the leaf cures nothing", async () => {
    const shop = await rotated({}, leaves.slice(0, 1));
    const { events } = await shop.deny(issuing).run("sync");
    expect(events("refused")).toMatchObject([{ code: "key_denied", msg: expect.stringContaining("by another CA") }]);
  });

  test("is not rolled back to", async () => {
    const shop = await rotated({}, leaves.slice(0, 2));
    const { events } = await shop.deny(leaves[0]).run("rollback", "--only", "shop", "--hold");
    expect(events()).toMatchObject([{ event: "refused", code: "key_denied" }, { event: "pass" }]);
  });

  test("is shown by status while a destination holds it", async () => {
    const shop = await rotated({}, leaves.slice(0, 1));
    const before = await shop.deny(leaves[0]).drop(combined(leaves[1])).run("status");
    expect(before).toMatchObject({ status: 1, stdout: expect.stringContaining("key_denied, to be rotated") });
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

describe("prune --denied", () => {
  test("names a denied version of a deleted file, and destroys it once the file is back", async () => {
    const shop = await rotated({}, leaves.slice(0, 2));
    rmSync(shop.path("store/shop"));
    const { status, events } = await shop.deny(leaves[0]).run("prune", "--denied");
    expect(events("warning")).toMatchObject([skipped("1", "Let a sync write the secret")]);
    expect(status).toBe(1);
    await shop.writes();
    expect((await shop.run("prune", "--denied")).status).toBe(0);
    expect(shop.keysLeft()).toEqual([leaves[1]]);
  });

  test("exits 1 while the current version holds a denied key, but not in a dry run", async () => {
    const shop = await rotated({}, leaves.slice(0, 1));
    expect((await shop.deny(leaves[0]).run("prune", "--denied")).status).toBe(1);
    expect((await shop.run("prune", "--denied", "--dry-run")).status).toBe(0);
  });

  test("says that a version with another writer's field has the key, and --force removes it", async () => {
    const shop = await rotated({ fields: { pem: "combined" } }, []);
    shop.put({ "store/shop": JSON.stringify({ [leaves[0].keyPem]: "theirs" }) });
    for (const leaf of leaves.slice(1, 3)) await shop.drop(combined(leaf)).writes();
    const { status, stdout, events } = await shop.deny(leaves[1]).run("prune", "--denied");
    expect(events("warning")).toMatchObject([skipped("2", "contains a denied key, but it has fields")]);
    expect([status, stdout.includes("--force"), stdout.includes("PRIVATE")]).toEqual([1, true, false]);
    expect((await shop.run("prune", "--denied", "--force")).status).toBe(0);
    expect(shop.versions()).toEqual(["1", "3"]);
  });

  test("finds the key in a field that the sync does not write", async () => {
    const shop = await rotated({ fields: { pem: "combined" } }, []);
    await shop
      .put({ "store/shop": JSON.stringify({ backup: leaves[0].keyPem }) })
      .drop(combined(leaves[1]))
      .writes();
    const { status, events } = await shop.deny(leaves[0]).run("prune", "--denied");
    expect([status, events("warning").map(({ version }) => version)]).toEqual([1, ["1", "2"]]);
  });

  test("exits 1 while no password opens a version, and does not destroy it", async () => {
    const shop = project({ to: [{ secret: "store:shop", format: "pfx", password: "drops:password" }] });
    await shop.put({ "drops/password": "right" }).drop(combined(leaves[1])).writes();
    const to = [{ secret: "store:shop", format: "pfx", password: "drops:password" }];
    shop.put({ "drops/password": "wrong" }).configure({ to }, { denyKeys: [spkiOf(leaves[0])] });
    const { status, events } = await shop.run("prune", "--denied");
    expect(events("warning")).toMatchObject([skipped("1", "no password opens it")]);
    expect(status).toBe(1);
  });

  test("says that a deleted Vault version can come back, and --force destroys it", async () => {
    const { vault, shop } = await vaultProject();
    await shop.drop(combined(leaves[0])).writes();
    vault.block("shop");
    vault.put("shop", { certificate: leaves[1].pem });
    shop.configure({ to: [{ secret: "vault:shop" }] }, { denyKeys: [spkiOf(leaves[0])] });
    const { events } = await shop.run("prune", "--denied");
    expect(events("warning")).toMatchObject([{ version: "1", msg: expect.stringMatching(/undeleted.*--force/) }]);
    expect((await shop.run("prune", "--denied", "--force")).events("pruned")).toMatchObject([{ version: "1" }]);
  });
});
