// Fields that no sync keeps, and that a reader uses together. A rollback moves all of them or none.
import { createPublicKey, hash } from "node:crypto";
import { crc32 } from "node:zlib";
import { describe, expect, test } from "vitest";
import { oid } from "../../src/decode/asn1/der-writer.ts";
import { OID } from "../../src/decode/asn1/oids.ts";
import { writePfx, writeTruststore } from "../../src/formats/pkcs12-writer.ts";
import { authority, crlf, issue, newKey, pems, request, tlv } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { adopted, current, leafOf, next, older, renewal, stranger } from "./adopted.ts";
import { folderOf } from "./folder.ts";

const setOf = (leaf) => ({ cert: pems(leaf, leaf === current ? issuing : next), key: leaf.keyPem });
const pkcs8Of = ({ key }) => key.export({ type: "pkcs8", format: "der" });
const locked = ({ key }, passphrase) => key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase });
const keystoreOf = (leaf, password) =>
  writePfx({ certificates: [leaf.der], pkcs8: pkcs8Of(leaf), password, encryption: "aes256" }).toString("base64");

async function rolledBack(fieldsOf) {
  const [original, renewed] = [fieldsOf(current, "secret/1="), fieldsOf(renewal, "secret/2=")];
  const shop = await adopted(original);
  await shop.deliver(renewed);
  const { status, events } = await shop.run("rollback", "--only", "shop");
  expect([status, shop.value().cert]).toEqual([0, original.cert]);
  return { shop, original, renewed, warnings: events("warning").map(({ code }) => code) };
}

test.each([
  [
    "a keystore whose password its settings repeat",
    (leaf, password) => ({
      kafka_keystore: keystoreOf(leaf, password),
      kafka_keystore_password: password,
      kafka_properties: `ssl.keystore.password=${password.replace("=", "\\=")}\n`,
    }),
  ],
  [
    "a certificate whose key needs the newest password",
    (leaf, password) => ({
      key: locked(leaf, password),
      key_password: password,
      kafka_cert: leaf.pem,
      kafka_key: locked(leaf, password),
    }),
  ],
  [
    "a certificate whose key is among changed settings",
    (leaf, password) => ({
      kafka_cert: leaf.pem,
      kafka_properties: `batch=${password}\nssl.keystore.key=${leaf.keyPem.replaceAll("\n", " ")}\n`,
    }),
  ],
])("%s stays, and is a problem until it is renewed", async (_, fieldsOf) => {
  const { shop, renewed, warnings } = await rolledBack((leaf, password) => ({
    ...setOf(leaf),
    ...fieldsOf(leaf, password),
  }));
  const ofKafka = (fields) => Object.entries(fields).filter(([name]) => name.startsWith("kafka"));
  expect([ofKafka(shop.value()), warnings[0]]).toEqual([ofKafka(renewed), "stale_ca_field"]);
  expect((await shop.run("status")).stdout).toContain("stale_ca_field");
  await shop.deliver({ ...shop.value(), ...fieldsOf(current, "secret/2="), key: shop.value().key });
  await shop.run("sync");
  expect((await shop.run("status")).stdout).not.toContain("stale_ca_field");
});

test("a certificate and its key in hex go back together", async () => {
  const { shop, original } = await rolledBack((leaf) => ({
    ...setOf(leaf),
    cert_der: leaf.der.toString("base64"),
    key_hex: pkcs8Of(leaf).toString("hex"),
  }));
  expect(shop.value()).toEqual(original);
});

test.each([
  ["a URL", (password) => `postgresql://db/app?sslpassword=${encodeURIComponent(password)}`],
  ["base64", btoa],
  ["a plain copy", String],
])("an undo keeps the password that %s repeats", async (_, copyOf) => {
  const fieldsOf = (leaf, password) => ({
    ...setOf(leaf),
    key: locked(leaf, password),
    key_password: password,
    copy: copyOf(password),
  });
  const shop = await adopted(fieldsOf(current, "secret/1="));
  expect((await shop.deliver(fieldsOf(older, "secret/2="))).status).toBe(1);
  expect(shop.value()).toMatchObject({ cert: setOf(current).cert, key_password: "secret/2=" });
});

test("a CRC fits a renewal that is rewritten", async () => {
  const summed = (cert, key) => ({ cert, key, cert_crc32: crc32(cert) });
  const shop = await adopted(summed(setOf(current).cert, current.keyPem));
  await shop.deliver(summed(crlf(setOf(renewal).cert), renewal.keyPem));
  expect(shop.value()).toEqual(summed(setOf(renewal).cert, renewal.keyPem));
});

test("an OCSP staple, and the issuer in another spelling, go back with their leaf", async () => {
  const { shop, original } = await rolledBack((leaf) => ({
    ...setOf(leaf),
    ocsp_staple: tlv(0x30, tlv(10, [0]), tlv(0x30, tlv(2, leaf.serial))).toString("base64"),
    issuer: `issuer=/CN = ${(leaf === current ? issuing : next).subject}`,
  }));
  expect(shop.value()).toEqual(original);
});

test("a signature is named when a write changes what it signs", async () => {
  const signed = ({ cert, key }) => ({ cert, key, cert_sig: hash("sha256", `signed ${cert}`), signature_type: "hmac" });
  const shop = await adopted(signed(setOf(current)));
  const codesOf = async (set) => (await shop.deliver(signed(set))).events("warning").map(({ code }) => code);
  expect(await codesOf(setOf(leafOf(5, next)))).toEqual([]);
  expect(await codesOf({ ...setOf(renewal), cert: crlf(setOf(renewal).cert) })).toEqual(["stale_ca_field"]);
});

test("a truststore that is undone with a bad leaf gets its own password back", async () => {
  const fieldsOf = (leaf, chain, top, password) => ({
    cert: pems(leaf, chain),
    key: leaf.keyPem,
    truststore: writeTruststore([top], { password, encryption: "aes256" }).toString("base64"),
    truststore_password: password,
  });
  const original = fieldsOf(current, issuing, root, "secret-1");
  const shop = await adopted(original);
  const otherCa = authority("Other CA", stranger);
  expect((await shop.deliver(fieldsOf(leafOf(200, otherCa), otherCa, stranger, "secret-2"))).status).toBe(1);
  expect(shop.value()).toEqual(original);
});

test("a kubeconfig and a public key in OpenSSH's form go back with their leaf", async () => {
  const { shop, original } = await rolledBack((leaf) => {
    const { x, y } = leaf.key.export({ format: "jwk" });
    const point = Buffer.concat([Buffer.from("\0\0\0A\x04"), ...[x, y].map((one) => Buffer.from(one, "base64url"))]);
    return {
      ...setOf(leaf),
      kubeconfig: `users:\n- user:\n    client-certificate-data: ${btoa(leaf.pem)}\n    client-key-data: ${btoa(leaf.keyPem)}\n`,
      authorized: `ecdsa-sha2-nistp256 ${point.toString("base64")} shop`,
    };
  });
  expect(shop.value()).toEqual(original);
});

test("a rollback names settings that an earlier undo left with the refused leaf", async () => {
  const fieldsOf = (leaf, retries) => ({ ...setOf(leaf), settings: `thumbprint=${leaf.sha256}\nretries=${retries}\n` });
  const shop = await adopted(fieldsOf(current, 1));
  await shop.deliver(fieldsOf(renewal, 2));
  await shop.deliver(fieldsOf(older, 3));
  const { events } = await shop.run("rollback", "--only", "shop");
  expect(events("warning")).toMatchObject([{ code: "stale_ca_field", msg: expect.stringContaining('"settings"') }]);
});

test("a pin among other text, and the issuer's fingerprint, go back with their leaf", async () => {
  const { shop, original } = await rolledBack((leaf) => ({
    ...setOf(leaf),
    account: `SHOP.SHA256:${hash("sha256", createPublicKey(leaf.key).export({ type: "spki", format: "der" }), "base64")}`,
    ca_fingerprint: (leaf === current ? issuing : next).sha256,
  }));
  expect(shop.value()).toEqual(original);
});

test.each([
  ["two encodings of its key", (leaf) => ({ key: leaf.traditionalKeyPem, key_pkcs8: leaf.keyPem })],
  ["a file with another encoding of its key", (leaf) => ({ combined: setOf(leaf).cert + leaf.traditionalKeyPem })],
  [
    "its key in both orders",
    (leaf) => ({ combined: setOf(leaf).cert + leaf.keyPem, bundle: leaf.keyPem + setOf(leaf).cert }),
  ],
])("a secret with %s keeps each through a renewal and a rollback", async (_, fieldsOf) => {
  const [original, renewed] = [current, renewal].map((leaf) => ({ ...setOf(leaf), ...fieldsOf(leaf) }));
  const shop = await adopted(original);
  expect([(await shop.deliver(renewed)).status, shop.value()]).toEqual([0, renewed]);
  expect([(await shop.run("rollback", "--only", "shop")).status, shop.value()]).toEqual([0, original]);
});

test("two keystores keep their ciphers", async () => {
  const pfxOf = (leaf, encryption) =>
    writePfx({ certificates: [leaf.der, next.der], pkcs8: pkcs8Of(leaf), password: "secret-1", encryption });
  const fieldsOf = (leaf) => ({
    pfx: pfxOf(leaf, "3des").toString("base64"),
    keystore: pfxOf(leaf, "aes256").toString("base64"),
    password: "secret-1",
  });
  const shop = await adopted(fieldsOf(older));
  await shop.deliver(fieldsOf(renewal));
  const isAes = (field) => Buffer.from(shop.value()[field], "base64").includes(oid(OID.pbes2));
  expect([isAes("pfx"), isAes("keystore")]).toEqual([false, true]);
});

test("init leaves alone a key that a renewal would encrypt in another form", async () => {
  const key = current.key.export({ type: "sec1", format: "pem", cipher: "aes-256-cbc", passphrase: "secret-1" });
  const store = folderOf({ shop: JSON.stringify({ ...setOf(current), key, key_password: "secret-1" }) });
  const { stdout, stderr } = await store.run("init");
  expect(stdout + stderr).toContain("older form");
});

test("the size of a key goes back with it", async () => {
  const larger = issue("shop.example.test", next, { days: [-1, 300], key: newKey("p384") });
  const shop = await adopted({ ...setOf(current), key_bits: 256 });
  await shop.deliver({ ...setOf(larger), key_bits: 384 });
  await shop.run("rollback", "--only", "shop");
  expect(shop.value()).toEqual({ ...setOf(current), key_bits: 256 });
});

describe("a JWKS of the leaf", () => {
  function jwksOf(leaf) {
    const x5c = [leaf, leaf === current ? issuing : next].map(({ der }) => der.toString("base64"));
    const jwk = createPublicKey(leaf.key).export({ format: "jwk" });
    return { keys: [{ ...jwk, kid: leaf.sha256, x5t: hash("sha1", leaf.der, "base64url"), x5c }] };
  }

  test("goes back with the sync's key", async () => {
    const { shop, original } = await rolledBack((leaf) => ({ ...setOf(leaf), jwks: jwksOf(leaf) }));
    expect(shop.value()).toEqual(original);
  });

  test("stays with a signing key that stays", async () => {
    const fieldsOf = (leaf) => ({ ...setOf(leaf), jwks: jwksOf(leaf), signing_key: leaf.keyPem });
    const { shop, renewed } = await rolledBack(fieldsOf);
    expect(shop.value()).toEqual({ ...renewed, ...setOf(current) });
  });
});

test("the request for a leaf is undone with it", async () => {
  const fieldsOf = (leaf) => ({ ...setOf(leaf), csr: request(leaf.subject, leaf.key).pem });
  const original = fieldsOf(current);
  const shop = await adopted(original);
  expect([(await shop.deliver(fieldsOf(older))).status, shop.value()]).toEqual([1, original]);
});

test.each(["jwk", "key_json"])("a private JWK in %s is never taken apart", async (name) => {
  const fieldsOf = (leaf) => ({ ...setOf(leaf), [name]: leaf.key.export({ format: "jwk" }) });
  const { shop, renewed, warnings } = await rolledBack(fieldsOf);
  expect([shop.value()[name], warnings[0]]).toEqual([renewed[name], "stale_ca_field"]);
});

test("a JWKS that an undo has brought back goes back further in a rollback", async () => {
  const fieldsOf = (leaf) => ({
    ...setOf(leaf),
    jwks: { keys: [createPublicKey(leaf.key).export({ format: "jwk" })] },
  });
  const original = fieldsOf(current);
  const shop = await adopted(original);
  await shop.deliver(fieldsOf(renewal));
  await shop.deliver(fieldsOf(older));
  expect([(await shop.run("rollback", "--only", "shop")).status, shop.value()]).toEqual([0, original]);
});
