import { createPrivateKey } from "node:crypto";
import { expect, test } from "vitest";
import { render } from "../../src/formats/render.ts";
import { canonicalOf } from "../canon/support.ts";
import { combined, site } from "../support/project.ts";

const leaf = site();
const rendered = async (format, options, of = leaf) =>
  render(await canonicalOf(combined(of)), format, options).toString();

test("OpenSSL opens the key with its password alone", async () => {
  const key = await rendered("private_key", { keyPassword: "clé" });
  expect(key).toMatch(/^-----BEGIN ENCRYPTED PRIVATE KEY-----\n/);
  expect(createPrivateKey({ key, passphrase: "clé" }).export({ type: "pkcs8", format: "pem" })).toBe(leaf.keyPem);
  expect(() => createPrivateKey({ key, passphrase: "cle" })).toThrow();
});

test("every PEM format has the same encrypted key, which a renewal with that key leaves alone", async () => {
  const options = { keyPassword: "secret" };
  const key = await rendered("private_key", options);
  expect(JSON.parse(await rendered("json", options)).private_key).toBe(key);
  expect(await rendered("combined", options)).toBe((await rendered("fullchain", options)) + key);
  expect(await rendered("private_key", options, site(1, { key: leaf.key }))).toBe(key);
});

test("a keystore's password and a PEM key's are apart", async () => {
  expect(await rendered("private_key", { password: "secret" })).toBe(leaf.keyPem);
  expect(await rendered("pfx", { keyPassword: "secret" })).toBe(await rendered("pfx", {}));
});
