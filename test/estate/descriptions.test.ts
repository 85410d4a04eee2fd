// Fields that describe the bytes of a sync's own: a checksum, a keystore's type, or its key's alias.
import { hash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { keyEntry, writeJks } from "../../src/formats/jks-writer.ts";
import { writePfx, writeTruststore } from "../../src/formats/pkcs12-writer.ts";
import { inspectValue } from "../../src/inspect/value.ts";
import { crlf, pems } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { adopted, current, leafOf, next, older, renewal } from "./adopted.ts";

const password = "secret-1";
const asRead = ({ der }) => ({ der, notBefore: 0 });
const pkcs8Of = ({ key }) => key.export({ type: "pkcs8", format: "der" });
const jksOf = (leaf, ca, alias = "app") =>
  writeJks([keyEntry(alias, pkcs8Of(leaf), password, asRead(leaf), [asRead(ca)])], password).toString("base64");
const pfxOf = (leaf, ca, encryption = "aes256") =>
  writePfx({ certificates: [leaf.der, ca.der], pkcs8: pkcs8Of(leaf), password, encryption, alias: "app" }).toString(
    "base64",
  );
const factsOf = (keystore) => inspectValue(Buffer.from(keystore), [password]);

describe.each([
  ["in hex", (text) => hash("sha256", text)],
  ["in upper case", (text) => hash("sha1", text).toUpperCase()],
  ["in base64", (text) => `sha384-${hash("sha384", text, "base64")}`],
  ["without the last newline", (text) => hash("md5", text.trimEnd())],
  ["among other text", (text) => `# by the job\n${hash("sha512", text)}  tls.crt\n`],
  ["in a list", (text) => [{ file: "tls.crt", sum: hash("sha256", text) }, 1.5]],
])("a checksum of a field %s", (_, checksumOf) => {
  const setOf = (crt, { keyPem }) => ({ crt, key: keyPem, checksum: checksumOf(crt) });
  const original = setOf(pems(current, issuing), current);

  test("fits a renewal that is rewritten, and the rollback after it", async () => {
    const shop = await adopted(original);
    const { status, events } = await shop.deliver(setOf(crlf(pems(next, renewal)), renewal));
    expect([status, shop.value()]).toEqual([0, setOf(pems(renewal, next), renewal)]);
    expect(events("written")[0].msg).toContain("Changed to match it: checksum.");
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(shop.value()).toEqual(original);
  });

  test.each([
    ["a re-export", setOf(crlf(original.crt), current)],
    ["a bad renewal", setOf(pems(older, next), older)],
  ])("fits again after %s", async (_, delivery) => {
    const shop = await adopted(original);
    await shop.deliver(delivery);
    expect(shop.value()).toEqual(original);
  });
});

test.each([
  ["its certificate and key", ({ cert, key }) => cert + key],
  ["its key, certificate and CA", ({ cert, key, ca }) => [key, cert, ca].join("\n")],
])("a checksum of %s in a row fits a renewal that is rewritten, and the rollback after it", async (_, join) => {
  const summed = ({ cert, key, ca }) => ({ cert, key, ca, checksum: hash("sha256", join({ cert, key, ca })) });
  const shop = await adopted(summed({ cert: pems(current, issuing), key: current.keyPem, ca: root.pem }));
  await shop.deliver(summed({ cert: crlf(pems(renewal, next)), key: renewal.keyPem, ca: root.pem }));
  expect(shop.value()).toEqual(summed({ cert: pems(renewal, next), key: renewal.keyPem, ca: root.pem }));
  await shop.run("rollback", "--only", "shop");
  expect(shop.value()).toEqual(summed({ cert: pems(current, issuing), key: current.keyPem, ca: root.pem }));
});

describe("a checksum", () => {
  const pair = (leaf, ca) => ({ crt: pems(leaf, ca), key: leaf.keyPem });

  test("of a keystore's file fits the keystore that is stored", async () => {
    const sumOf = (keystore) => hash("sha256", Buffer.from(keystore, "base64"));
    const setOf = (keystore) => ({ keystore, password, keystore_sha256: sumOf(keystore) });
    const shop = await adopted(setOf(pfxOf(current, issuing)));
    const delivered = pfxOf(renewal, next, "3des");
    expect((await shop.deliver(setOf(delivered))).status).toBe(0);
    expect(shop.value().keystore).not.toBe(delivered);
    expect(shop.value()).toEqual(setOf(shop.value().keystore));
  });

  test("of the CAs fits them, whether they change with the leaf or alone", async () => {
    const cas = (ca) => ({ ca, ca_sha256: hash("sha256", ca) });
    const shop = await adopted({ crt: current.pem, key: current.keyPem, ...cas(issuing.pem) });
    const renewed = { crt: renewal.pem, key: renewal.keyPem };
    expect((await shop.deliver({ ...renewed, crt: crlf(renewal.pem), ...cas(crlf(next.pem)) })).status).toBe(0);
    expect(shop.value()).toEqual({ ...renewed, ...cas(next.pem) });
    expect((await shop.deliver({ ...renewed, ...cas(`\n${next.pem}`) })).status).toBe(0);
    expect(shop.value()).toEqual({ ...renewed, ...cas(next.pem) });
  });

  test("of each of two fields fits once the job's swap of them is repaired", async () => {
    const withSums = ({ crt, key }) => ({ crt, key, crt_md5: hash("md5", crt), key_md5: hash("md5", key) });
    const shop = await adopted(withSums(pair(current, issuing)));
    const { crt, key } = pair(renewal, next);
    expect((await shop.deliver(withSums({ crt: key, key: crt }))).status).toBe(0);
    expect(shop.value()).toEqual(withSums({ crt, key }));
  });

  test("of a copy that stays as the job wrote it stays too", async () => {
    const shop = await adopted(pair(current, issuing));
    const crt = crlf(pems(renewal, next));
    const copy = { mirror: crt, mirror_md5: hash("md5", crt) };
    await shop.deliver({ ...pair(renewal, next), crt, ...copy });
    expect(shop.value()).toEqual({ ...pair(renewal, next), ...copy });
  });

  test("or a fingerprint that records what a reader has deployed stays through an undo", async () => {
    const deployed = (leaf, ca) => ({
      deployed_checksum: hash("sha256", pems(leaf, ca)),
      deployed_fingerprint: hash("sha256", leaf.der),
    });
    const shop = await adopted({ ...pair(current, issuing), ...deployed(current, issuing) });
    await shop.deliver({ ...pair(older, next), ...deployed(older, next) });
    expect(shop.value()).toEqual({ ...pair(current, issuing), ...deployed(older, next) });
  });
});

describe.each([
  ["Java properties", (name, value, port) => `server.port=${port}\r\nserver.ssl.${name} = ${value}\r\n`],
  ["YAML", (name, value, port) => `ssl:\n  ${name}: ${value} # the job's\nport: ${port}\n`],
  ["JSON", (name, value, port) => JSON.stringify({ ssl: { [name]: value }, port })],
  ["XML", (name, value, port) => `<Connector port="${port}" ${name}="${value}"/>`],
  ["options", (name, value, port) => `-Djavax.net.ssl.${name}=${value} -Dport=${port}`],
])("settings in %s", (_, settingsOf) => {
  const withAlias = (leaf, ca, alias, port = 1) => ({
    keystore: jksOf(leaf, ca, alias),
    password,
    settings: settingsOf("keyAlias", alias, port),
  });
  const withType = (keystore, type, port = 1) => ({
    keystore,
    password,
    settings: settingsOf("keyStoreType", type, port),
  });
  const aliasesIn = async (shop) => (await factsOf(shop.value().keystore)).keystore.keyAliases;

  test("that name a renewal's new alias are followed, in a rollback too", async () => {
    const shop = await adopted(withAlias(current, issuing, "one"));
    expect((await shop.deliver(withAlias(renewal, next, "two"))).status).toBe(0);
    expect(await aliasesIn(shop)).toEqual(["two"]);
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect([await aliasesIn(shop), shop.value().settings]).toEqual([["two"], settingsOf("keyAlias", "two", 1)]);
  });

  test("get the accepted alias back in an undo, and keep their other changes", async () => {
    const shop = await adopted(withAlias(current, issuing, "one"));
    expect((await shop.deliver(withAlias(older, next, "two", 2))).status).toBe(1);
    expect(shop.value()).toEqual(withAlias(current, issuing, "one", 2));
  });

  test("get the accepted type back in an undo, and keep their other changes", async () => {
    const shop = await adopted(withType(jksOf(current, issuing), "jks"));
    expect((await shop.deliver(withType(pfxOf(older, next), "PKCS12", 2))).status).toBe(1);
    expect(shop.value()).toEqual(withType(jksOf(current, issuing), "jks", 2));
  });
});

describe("a renewal in another type of keystore than the config's", () => {
  test.each([
    ["JKS", jksOf, "PKCS12", pfxOf],
    ["PKCS12", pfxOf, "JKS", jksOf],
  ])("is stored as %s with a warning, and the field that names the type says so", async (ours, write, theirs, job) => {
    for (const before of [{ keystore_type: ours }, {}]) {
      const shop = await adopted({ keystore: write(current, issuing), password, ...before });
      const { status, events } = await shop.deliver({ keystore: job(renewal, next), password, keystore_type: theirs });
      expect([status, events("warning")]).toMatchObject([0, [{ code: "foreign_content" }]]);
      const { layout, material } = await factsOf(shop.value().keystore);
      expect([layout.container, shop.value().keystore_type]).toEqual([ours.toLowerCase(), ours]);
      expect(material.certificates[0].der).toEqual(renewal.der);
    }
  });

  test("leaves the types of other keystores alone", async () => {
    const shop = await adopted({ keystore: jksOf(current, issuing), password, db_store_type: "PKCS12" });
    const others = {
      db_store_type: "PKCS12",
      truststore: writeTruststore([{ ...root, sha256: "root" }], { password, encryption: "aes256" }).toString("base64"),
      truststore_type: "PKCS12",
      client_keystore: pfxOf(leafOf(1, next, "client"), next),
      client_keystore_type: "PKCS12",
    };
    expect((await shop.deliver({ keystore: pfxOf(renewal, next), password, ...others })).status).toBe(0);
    expect(shop.value()).toMatchObject(others);
  });
});

test("a size fits the keystore that is stored, whether it counts the file or its base64", async () => {
  const setOf = (keystore) => ({
    keystore,
    password,
    keystore_size: Buffer.from(keystore, "base64").length,
    info: `length=${keystore.length}\npool_size=10\n`,
  });
  const shop = await adopted(setOf(pfxOf(current, issuing)));
  const delivered = pfxOf(renewal, next, "3des");
  const byChance = { max_body_size: delivered.length };
  await shop.deliver({ ...setOf(delivered), ...byChance });
  expect(shop.value().keystore.length).not.toBe(delivered.length);
  expect(shop.value()).toEqual({ ...setOf(shop.value().keystore), ...byChance });
});

describe("once the config names PKCS#12 in place of JKS", () => {
  const setOf = (keystore, type) => ({ keystore, password, type, settings: `ssl.keystore.type=${type}\n` });
  const original = setOf(jksOf(current, issuing), "JKS");
  const blog = leafOf(1, next, "blog");
  async function moved() {
    const shop = await adopted(original);
    shop.editConfig((text) => text.replace("keystore: jks", "keystore: pfx"));
    return shop;
  }
  async function expectPkcs12Of(shop, leaf) {
    const { layout, material } = await factsOf(shop.value().keystore);
    expect([layout.container, material.certificates[0].der]).toEqual(["pkcs12", leaf.der]);
    expect(shop.value()).toEqual(setOf(shop.value().keystore, "PKCS12"));
    expect((await shop.run("sync")).events("pass")).toMatchObject([{ written: 0, refused: 0 }]);
  }

  test("a forced change corrects the settings too", async () => {
    const shop = await moved();
    expect((await shop.run("sync")).events("refused")).toMatchObject([{ code: "foreign_content" }]);
    expect((await shop.run("sync", "--only", "shop", "--force")).status).toBe(0);
    await expectPkcs12Of(shop, current);
  });

  test("the job's re-export is accepted", async () => {
    const shop = await moved();
    expect((await shop.deliver(setOf(pfxOf(current, issuing), "PKCS12"))).status).toBe(0);
    await expectPkcs12Of(shop, current);
  });

  test("the job's renewal is accepted, and a rollback reaches the certificate of the JKS", async () => {
    const shop = await moved();
    expect((await shop.deliver(setOf(pfxOf(renewal, next), "PKCS12"))).status).toBe(0);
    await expectPkcs12Of(shop, renewal);
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    await expectPkcs12Of(shop, current);
  });

  test("another site's PKCS#12 is undone", async () => {
    const shop = await moved();
    const { events } = await shop.deliver(setOf(pfxOf(blog, next), "PKCS12"));
    expect([events("refused"), shop.value()]).toMatchObject([[{ code: "different_names" }], original]);
  });

  test("another site's JKS is undone, and its refusal names both causes, since a force lifts both", async () => {
    const shop = await moved();
    const { events } = await shop.deliver(setOf(jksOf(blog, next), "JKS"));
    const msg = expect.stringContaining("also be refused as foreign_content");
    expect([events("refused"), shop.value()]).toMatchObject([[{ code: "different_names", msg }], original]);
  });

  test("the advice does not lead to a write that was undone", async () => {
    const shop = await moved();
    await shop.deliver(setOf(pfxOf(blog, next), "PKCS12"));
    const [{ msg }] = (await shop.run("sync")).events("refused");
    expect(msg).not.toContain("--force");
    expect(msg).toContain("put foreign_content in the sync's `allow`");
    shop.editConfig((text) => text.replace("name: shop", "name: shop\n    allow: [foreign_content]"));
    expect((await shop.run("sync")).status).toBe(0);
    await expectPkcs12Of(shop, current);
  });
});

test("a new `alias` in the config reaches the field that names it", async () => {
  const shop = await adopted({ keystore: jksOf(current, issuing), password, key_alias: "app", service: "app" });
  shop.editConfig((text) => text.replace("adopt: true", "alias: web"));
  expect((await shop.run("sync")).status).toBe(0);
  expect((await factsOf(shop.value().keystore)).keystore.keyAliases).toEqual(["web"]);
  expect(shop.value()).toMatchObject({ key_alias: "web", service: "app" });
});

test("a host's alias is not the key's, though it had the same value", async () => {
  const shop = await adopted({ keystore: jksOf(current, issuing), password, host_alias: "app" });
  await shop.deliver({ keystore: jksOf(renewal, next), password, host_alias: "web" });
  expect([(await factsOf(shop.value().keystore)).keystore.keyAliases, shop.value().host_alias]).toEqual([
    ["app"],
    "web",
  ]);
});
