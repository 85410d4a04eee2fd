import { afterEach, describe, expect, test, vi } from "vitest";
import { isStorePassword, keyEntry, trustedEntry, writeJks } from "../../src/formats/jks-writer.ts";
import { inspectValue } from "../../src/inspect/value.ts";
import { authority, issue, newKey, pems } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { HOUR, skip } from "../support/two-roots.ts";
import { adopted, current, leafOf, next, older, renewal, stranger } from "./adopted.ts";
import { folderOf } from "./folder.ts";

afterEach(() => vi.useRealTimers());

const asRead = ({ der }) => ({ der, notBefore: 0 });

function jksOf(leaf, chain, storePassword, keyPassword = storePassword) {
  const pkcs8 = leaf.key.export({ type: "pkcs8", format: "der" });
  return writeJks([keyEntry("app", pkcs8, keyPassword, asRead(leaf), chain.map(asRead))], storePassword).toString(
    "base64",
  );
}

describe.each([
  ["store_password", "key_password"],
  ["ssl.keystore.password", "ssl.key.password"],
  ["storepass", "keypass"],
])("a keystore with the fields %s and %s", (storeField, keyField) => {
  const setOf = (leaf, ca, storePassword, keyPassword) => ({
    keystore: jksOf(leaf, [ca], storePassword, keyPassword),
    [storeField]: storePassword,
    [keyField]: keyPassword,
  });
  const original = setOf(current, issuing, "secret-1", "secret-1");

  test.each([
    ["a renewal with a new store password", setOf(renewal, next, "secret-2", "secret-1"), "bad_password"],
    ["a renewal with a new key password", setOf(renewal, next, "secret-1", "secret-2"), "bad_password"],
    ["a new export with a new store password", setOf(current, issuing, "secret-2", "secret-1"), "bad_password"],
    ["a bad renewal with one new password for both", setOf(older, next, "secret-2", "secret-2"), "older_than_stored"],
  ])("is undone with both after %s", async (_, delivery, code) => {
    const shop = await adopted(original);
    expect(await shop.refusalsOf(delivery)).toEqual([code]);
    expect(shop.value()).toEqual(original);
  });

  test("is not adopted while the two differ, and init says so", async () => {
    const store = folderOf({ shop: JSON.stringify(setOf(current, issuing, "secret-1", "secret-2")) });
    const { stdout } = await store.run("init");
    expect(stdout).toContain("store:shop\n#     its keystore and the key in it have different passwords");
  });

  test("is renewed with one new password for both, whatever a truststore's is", async () => {
    const shop = await adopted({ ...original, truststore_password: "secret-1" });
    const { status } = await shop.deliver({
      ...setOf(renewal, next, "secret-2", "secret-2"),
      truststore_password: "secret-1",
    });
    expect(status).toBe(0);
    expect(isStorePassword(Buffer.from(shop.value().keystore, "base64"), "secret-2")).toBe(true);
  });
});

test("a truststore beside a keystore is rolled back with it after a change of root", async () => {
  const password = "secret-1";
  const setOf = (leaf, ca, top) => ({
    keystore: jksOf(leaf, [ca], password),
    truststore: writeJks([trustedEntry("root", asRead(top))], password).toString("base64"),
    password,
  });
  const newCa = authority("New CA", stranger);
  const shop = await adopted(setOf(current, issuing, root));
  expect((await shop.deliver(setOf(leafOf(1, newCa), newCa, stranger))).status).toBe(0);
  const { status, stdout } = await shop.run("rollback", "--only", "shop");
  expect(status, stdout).toBe(0);
  const { keystore, truststore } = shop.value();
  expect(Buffer.from(keystore, "base64").includes(current.der)).toBe(true);
  expect(Buffer.from(truststore, "base64").includes(root.der)).toBe(true);
});

test("a renewal with a plain key and no password says that both were put back", async () => {
  const locked = current.key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "secret-1" });
  const shop = await adopted({ crt: pems(current, issuing), key: locked, passphrase: "secret-1" });
  const { events } = await shop.deliver({ crt: pems(renewal, next), key: renewal.keyPem });
  expect(events("warning").map(({ code }) => code)).toEqual(["fields_dropped", "would_lose_password"]);
  expect(shop.value()).toMatchObject({ key: expect.stringContaining("ENCRYPTED"), passphrase: "secret-1" });
});

test.each([
  ["shop-ecdsa", "ec"],
  ["shop-ec256", "ec"],
  ["ec2-proxy", undefined],
  ["shop-ec4e", undefined],
])("init takes the key type of %s to be %s", async (name, keyType) => {
  const { syncs } = await folderOf({ [name]: pems(current, issuing) + current.keyPem }).init();
  expect(syncs[0].keyType).toBe(keyType);
});

describe("a job that renews the PEM and leaves the keystore beside it", () => {
  const pemOf = (leaf, ca = next) => ({ crt: pems(leaf, ca), key: leaf.keyPem });
  const original = {
    ...pemOf(current, issuing),
    keystore: jksOf(current, [issuing], "secret-1"),
    password: "secret-1",
  };
  const hasInKeystore = (shop, leaf) => Buffer.from(shop.value().keystore, "base64").includes(leaf.der);

  test("may change the key's type", async () => {
    const rsa = issue(current.subject, next, { key: newKey("rsa"), days: [-1, 364] });
    const shop = await adopted(original);
    const { status, events } = await shop.deliver({ ...original, ...pemOf(rsa) });
    expect([status, events("warning"), shop.value().crt, hasInKeystore(shop, rsa)]).toEqual([
      0,
      [],
      pems(rsa, next),
      true,
    ]);
  });

  test("has five minutes to add the key", async () => {
    const shop = await adopted(original);
    const { events } = await shop.deliver({ ...original, crt: pems(renewal, next) });
    expect([events("refused")[0].code, shop.value().crt]).toEqual(["key_mismatch", pems(renewal, next)]);
    expect((await shop.deliver({ ...original, ...pemOf(renewal) })).status).toBe(0);
    expect(hasInKeystore(shop, renewal)).toBe(true);
  });

  test("is told when its leaf is older", async () => {
    const shop = await adopted(original);
    expect(await shop.refusalsOf({ ...original, ...pemOf(older) })).toEqual(["ambiguous_leaf"]);
    expect(shop.value()).toEqual(original);
  });

  test("has an early leaf accepted once that is valid", async () => {
    const early = leafOf(-2, next);
    const shop = await adopted(original);
    expect(await shop.refusalsOf({ ...original, ...pemOf(early) })).toEqual(["not_yet_valid"]);
    expect(shop.value()).toEqual(original);
    skip(72 * HOUR);
    expect((await shop.run("sync")).status).toBe(0);
    expect(hasInKeystore(shop, early)).toBe(true);
  });
});

test("an undo that locks a keystore with a shared new password keeps its alias", async () => {
  const setOf = (leaf, ca, password) => ({
    keystore: jksOf(leaf, [ca], password),
    truststore: writeJks([trustedEntry("root", asRead(root))], password).toString("base64"),
    password,
  });
  const shop = await adopted(setOf(current, issuing, "secret-1"));
  expect((await shop.deliver(setOf(older, next, "secret-2"))).status).toBe(1);
  const { keystore, truststore, password } = shop.value();
  const [keys, trusted] = await Promise.all(
    [keystore, truststore].map((one) => inspectValue(Buffer.from(one), [password])),
  );
  expect(keys.material.certificates[0].sha256).toBe(current.sha256);
  expect([keys.keystore.keyAliases, ...trusted.keystore.trustedAliases.values()]).toEqual([["app"], ["root"]]);
});

describe("a password that another program's keystore shares", () => {
  const signer = issue("signer.example.test");
  const opens = ({ keystore_password }, keystore) =>
    isStorePassword(Buffer.from(keystore, "base64"), keystore_password);
  const theirs = (password) => ({ keystore_password: password, saml_signing_keystore: jksOf(signer, [], password) });

  test("stays through an undo, and the accepted keystore is locked with it", async () => {
    const shop = await adopted({ keystore: jksOf(current, [issuing], "secret-1"), ...theirs("secret-1") });
    const delivery = { keystore: jksOf(older, [next], "secret-2"), ...theirs("secret-2") };
    expect(await shop.refusalsOf(delivery)).toEqual(["older_than_stored"]);
    const value = shop.value();
    expect(value).toEqual({ ...delivery, keystore: expect.any(String) });
    expect(Buffer.from(value.keystore, "base64").includes(current.der)).toBe(true);
    expect(opens(value, value.keystore)).toBe(true);
    expect((await shop.run("sync")).events("written")).toEqual([]);
  });

  test("does not go back with a copy of the leaf that no sync keeps", async () => {
    const pemOf = (leaf, ca) => ({ cert: pems(leaf, ca), key: leaf.keyPem });
    const setOf = (leaf, ca, password) => ({
      ...pemOf(leaf, ca),
      kafka_keystore: jksOf(leaf, [ca], password),
      ...theirs(password),
    });
    const shop = await adopted(setOf(current, issuing, "secret-1"));
    const delivery = setOf(older, next, "secret-2");
    const { events } = await shop.deliver(delivery);
    expect(shop.value()).toEqual({ ...delivery, ...pemOf(current, issuing) });
    expect(events("warning")).toMatchObject([
      { code: "stale_ca_field", msg: expect.stringContaining("kafka_keystore") },
    ]);
  });
});

describe("a keystore whose password is in a field", () => {
  const setOf = (leaf, ca, password) => ({ keystore: jksOf(leaf, [ca], password), keystore_password: password });
  const original = setOf(current, issuing, "secret-1");
  const isCurrentUnder = ({ keystore }, password) => {
    const bytes = Buffer.from(keystore, "base64");
    return bytes.includes(current.der) && isStorePassword(bytes, password);
  };

  test("takes its serial number back in a rollback, though the password has changed", async () => {
    const serialOf = ({ serial }) => ({ serial: serial.toString("hex") });
    const shop = await adopted({ ...original, ...serialOf(current) });
    await shop.deliver({ ...setOf(renewal, next, "secret-2"), ...serialOf(renewal) });
    const { status, events } = await shop.run("rollback", "--only", "shop");
    expect([status, events("warning")]).toEqual([0, []]);
    expect(shop.value()).toMatchObject({ keystore_password: "secret-2", ...serialOf(current) });
  });

  test("opens after an undo with the password that settings in base64 repeat", async () => {
    const envOf = (password) => ({ env: Buffer.from(`KEYSTORE_PASSWORD=${password}\n`).toString("base64") });
    const shop = await adopted({ ...original, ...envOf("secret-1") });
    await shop.deliver({ ...setOf(older, next, "secret-2"), ...envOf("secret-2") });
    expect(shop.value()).toMatchObject({ keystore_password: "secret-2", ...envOf("secret-2") });
    expect(isCurrentUnder(shop.value(), "secret-2")).toBe(true);
  });

  const newCa = authority("New CA", stranger);
  const truststoreOf = (ca, password) => ({
    truststore: writeJks([trustedEntry("root", asRead(ca))], password).toString("base64"),
    truststore_password: password,
  });
  test.each([
    ["an intermediate", next, { ca: issuing.pem }, { ca: next.pem }],
    ["a root", newCa, { ca: root.pem }, { ca: stranger.pem }],
    ["a root in a truststore", newCa, truststoreOf(root, "trusted-1"), truststoreOf(stranger, "trusted-2")],
  ])("is renewed with a new password and %s beside it, and rolled back", async (_, issuer, cas, newCas) => {
    const casIn = async ({ ca, truststore, truststore_password = "" }) =>
      (await inspectValue(Buffer.from(ca ?? truststore), [truststore_password])).material.certificates.map(
        ({ sha256 }) => sha256,
      );
    const shop = await adopted({ ...original, ...cas });
    const { status, stdout } = await shop.deliver({ ...setOf(leafOf(1, issuer), issuer, "secret-2"), ...newCas });
    expect(status, stdout).toBe(0);
    expect(await casIn(shop.value())).toEqual(await casIn(newCas));
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(await casIn(shop.value())).toEqual(await casIn(cas));
    expect(isCurrentUnder(shop.value(), "secret-2")).toBe(true);
  });

  describe.each([[{}], [{ key_alias: "app" }]])("when a job stores only those fields and %j", (more) => {
    const others = { db_password: "other", host: "db" };

    test("an undo brings the others back", async () => {
      const shop = await adopted({ ...original, ...more, ...others });
      await shop.deliver({ ...setOf(older, next, "secret-2"), ...more });
      expect(shop.value()).toEqual({ ...original, ...more, ...others });
    });

    test("and so does a rollback", async () => {
      const shop = await adopted({ ...original, ...more, ...others });
      await shop.deliver({ ...setOf(renewal, next, "secret-1"), ...more });
      expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
      expect(shop.value()).toMatchObject(others);
    });
  });

  test("is undone under the new password where settings repeat that", async () => {
    const settingsOf = (password) => ({ server_properties: `ssl.keystore.password=${password}\nport=9093\n` });
    const shop = await adopted({ ...original, ...settingsOf("secret-1") });
    await shop.deliver({ ...setOf(older, next, "secret-2"), ...settingsOf("secret-2") });
    expect(shop.value()).toMatchObject({ keystore_password: "secret-2", ...settingsOf("secret-2") });
    expect(isCurrentUnder(shop.value(), "secret-2")).toBe(true);
  });

  test.each([
    ["secret-1", "secret-2"],
    ["secret-2", "secret-1"],
  ])("is rolled back from a write with the passwords %s and %s", async (password, key_password) => {
    const shop = await adopted({ ...original, key_password: "secret-1" });
    await shop.deliver({
      keystore: jksOf(renewal, [next], password, key_password),
      keystore_password: password,
      key_password,
    });
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(shop.value()).toMatchObject({ keystore_password: password, key_password: password });
    expect(isCurrentUnder(shop.value(), password)).toBe(true);
    expect((await shop.run("sync")).status).toBe(0);
  });
});
