// Fields that no sync keeps, and that a reader uses together. A rollback moves all of them or none.
import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { writePfx } from "../../src/formats/pkcs12-writer.ts";
import { crlf, pems } from "../support/pki.ts";
import { issuing } from "../support/project.ts";
import { adopted, current, next, older, renewal } from "./adopted.ts";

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

test("an undo keeps the password that a URL repeats", async () => {
  const fieldsOf = (leaf, password) => ({
    ...setOf(leaf),
    key: locked(leaf, password),
    key_password: password,
    url: `postgresql://db/app?sslpassword=${encodeURIComponent(password)}`,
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
