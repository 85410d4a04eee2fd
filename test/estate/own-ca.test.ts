// A job that runs a CA of its own, and stores that CA's certificate and key beside the leaf.
import { afterEach, describe, expect, test, vi } from "vitest";
import { authority, pems } from "../support/pki.ts";
import { root } from "../support/project.ts";
import { adopted, leafOf } from "./adopted.ts";

afterEach(() => vi.useRealTimers());

const plainKey = ({ keyPem }) => ({ ca_key: keyPem });
const lockedKey = ({ key, sha256: passphrase }) => ({
  ca_key: key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase }),
  ca_key_password: passphrase,
});

describe.each([
  ["a root", "Own CA 2", undefined, plainKey, false],
  ["a root of the same name", "Own CA 1", undefined, plainKey, false],
  ["an intermediate", "Own CA 2", root, plainKey, false],
  ["an intermediate that the chain repeats", "Own CA 2", root, plainKey, true],
  ["a root whose key has a password", "Own CA 2", undefined, lockedKey, false],
])("a new CA that is %s", (_, name, parent, keyOf, isInChain) => {
  const [first, second] = [authority("Own CA 1", parent), authority(name, parent)];
  function setOf(age, ca) {
    const leaf = leafOf(age, ca);
    return { cert: isInChain ? pems(leaf, ca) : leaf.pem, key: leaf.keyPem, ca_cert: ca.pem, ...keyOf(ca) };
  }
  const original = setOf(100, first);
  const start = () => adopted(original, { root: root.pem });

  test("is accepted with its leaf, and both are rolled back with its key", async () => {
    const shop = await start();
    const renewed = setOf(1, second);
    expect([(await shop.deliver(renewed)).status, shop.value()]).toEqual([0, renewed]);
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect([(await shop.run("sync")).status, shop.value()]).toEqual([0, original]);
  });

  test("is undone with a bad leaf, and forced with it", async () => {
    const shop = await start();
    const bad = setOf(200, second);
    expect([(await shop.deliver(bad)).status, shop.value()]).toEqual([1, original]);
    expect([(await shop.run("sync", "--only", "shop", "--force")).status, shop.value()]).toEqual([0, bad]);
  });
});

describe.each([
  ["ca", (ca) => ({ ca: ca.pem })],
  ["ca_cert and ca_key", (ca) => ({ ca_cert: ca.pem, ...plainKey(ca) })],
])("a leaf whose root issues it directly, and is beside it in %s", (_, fieldsOf) => {
  const first = authority("Own CA 1");
  const setOf = (leaf, ca) => ({ cert: leaf.pem, key: leaf.keyPem, ...fieldsOf(ca) });
  const original = setOf(leafOf(100, first), first);

  test.each([
    ["expired", { days: [-400, -2] }],
    ["not_yet_valid", { days: [5, 3000] }],
    ["downgrade", { onlyFor: "example.org" }],
  ])("is undone whole where the new root is refused as %s", async (code, options) => {
    const reissued = authority("Own CA 1", undefined, { ...options, key: first.key });
    for (const second of [authority("Own CA 2", undefined, options), reissued]) {
      const shop = await adopted(original);
      const { events } = await shop.deliver(setOf(leafOf(1, second), second));
      expect([events("refused")[0]?.code, shop.value()]).toEqual([code, original]);
    }
  });

  const other = authority("Other CA");
  test.each([
    ["only the leaf has a new root", setOf(leafOf(1, other), first)],
    ["only the root is new", { ...original, ...fieldsOf(other) }],
    ["the root's fields are blank", { ...original, ...fieldsOf({ pem: "", keyPem: "" }) }],
  ])("is undone whole where %s", async (_, delivery) => {
    const shop = await adopted(original);
    expect(await shop.refusalsOf(delivery)).not.toEqual([]);
    expect(shop.value()).toEqual(original);
  });

  test("moves to a sound root with a warning", async () => {
    const second = authority("Own CA 2");
    const { status, events } = await (await adopted(original)).deliver(setOf(leafOf(1, second), second));
    expect([status, events("warning")]).toMatchObject([0, [{ code: "root_changed" }]]);
  });
});

describe("the CA's key", () => {
  const [first, second] = [authority("Own CA 1"), authority("Own CA 2")];
  function setOf(age, ca) {
    const leaf = leafOf(age, ca);
    return { cert: leaf.pem, key: leaf.keyPem, ca_cert: ca.pem, ...plainKey(ca) };
  }
  const original = setOf(100, first);
  const warningsOf = ({ events }) => events("warning").map(({ code, msg }) => [code, msg.includes("ca_key")]);

  test.each(["", "\n", null])(
    "that a renewal blanks with %j is named, and a rollback brings it back",
    async (blank) => {
      const shop = await adopted(original);
      const pass = await shop.deliver({ ...setOf(1, first), ca_key: blank });
      expect([pass.status, warningsOf(pass)]).toEqual([0, [["fields_dropped", true]]]);
      expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
      expect(shop.value()).toEqual(original);
    },
  );

  test("that is blanked with a bad renewal is undone with it", async () => {
    const shop = await adopted(original);
    expect([(await shop.deliver({ ...setOf(200, first), ca_key: "" })).status, shop.value()]).toEqual([1, original]);
  });

  test("that is blanked by itself is named once", async () => {
    const shop = await adopted(original);
    expect(warningsOf(await shop.deliver({ ...original, ca_key: "" }))).toEqual([["fields_dropped", true]]);
    expect(warningsOf(await shop.run("sync"))).toEqual([]);
  });

  test.each([
    ["stays beside a new CA", { ...setOf(1, second), ...plainKey(first) }],
    ["is replaced by itself", { ...original, ...plainKey(second) }],
  ])("that %s is named", async (_, delivery) => {
    const shop = await adopted(original);
    expect(warningsOf(await shop.deliver(delivery))).toContainEqual(["stale_ca_field", true]);
    expect(shop.value()).toEqual(delivery);
  });
});

test("a root's fingerprint goes back with it, in an undo and in a rollback", async () => {
  function setOf(age, ca) {
    const leaf = leafOf(age, ca);
    return {
      cert: leaf.pem,
      key: leaf.keyPem,
      ca: ca.pem,
      ca_fingerprint: `sha256:${ca.sha256}`,
      beats_yml: `hosts: [es]\ntrusted: ${ca.sha256}\n`,
    };
  }
  const [original, renewed] = [setOf(100, authority("Own CA 1")), setOf(1, authority("Own CA 2"))];
  const shop = await adopted(original);
  await shop.deliver(renewed);
  expect([(await shop.deliver(setOf(200, authority("Own CA 3")))).status, shop.value()]).toEqual([1, renewed]);
  expect([(await shop.run("rollback", "--only", "shop")).status, shop.value()]).toEqual([0, original]);
});

test("settings with a root's fingerprint and other changes stay, and are named", async () => {
  function setOf(age, ca) {
    const leaf = leafOf(age, ca);
    return { cert: leaf.pem, key: leaf.keyPem, ca: ca.pem, beats_yml: `workers: ${age}\ntrusted: ${ca.sha256}\n` };
  }
  const [shop, renewed] = [await adopted(setOf(100, authority("Own CA 1"))), setOf(1, authority("Own CA 2"))];
  await shop.deliver(renewed);
  const { events } = await shop.run("rollback", "--only", "shop");
  const stale = events("warning").filter(({ code }) => code === "stale_ca_field");
  expect([shop.value().beats_yml, stale]).toMatchObject([
    renewed.beats_yml,
    [{ msg: expect.stringContaining("beats_yml") }],
  ]);
});
