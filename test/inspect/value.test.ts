import { createPrivateKey } from "node:crypto";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { inspectValue } from "../../src/inspect/value.ts";
import { base64, derOf, fixture, holding, pkcs7Of, summary, zip } from "../decode/support.ts";
import { armor } from "../support/pki.ts";

const [leaf, ca, key, crl] = ["rsa.crt", "issuing.crt", "rsa.key", "other/crl.pem"].map((path) => `${fixture(path)}`);
const PFX = fixture("pkcs12/aes.p12");

const inspect = (content, ...passwords) => inspectValue(Buffer.from(content), passwords);

describe("the layout", () => {
  test.each([
    ["PEM", leaf + key, "pem", false],
    ["PEM that is cut", leaf.slice(0, 99), "pem", false],
    ["PEM that is locked", fixture("keys/ec-scrypt.pem"), "pem", false],
    ["a PFX that is locked", PFX, "pkcs12", false],
    ["a PFX that is cut", PFX.subarray(0, 99), "pkcs12", false],
    ["a PFX in base64", base64(PFX), "pkcs12", true],
    ["a PFX in base64 that is cut", base64(PFX).slice(0, 99), "pkcs12", true],
    ["JSON", JSON.stringify({ certificate: leaf }), "json", false],
    ["JSON that is cut", JSON.stringify({ certificate: leaf }).slice(0, 99), "json", false],
    ["JSON with base64", JSON.stringify({ certificate: base64(leaf) }), "json", true],
    ["base64 of PEM", base64(leaf), "pem", true],
    ["DER", derOf("rsa.crt"), "der", false],
    ["binary PKCS#7", pkcs7Of([derOf("rsa.crt")]), "pkcs7", false],
    ["a JKS that is locked", fixture("keystores/site.jks"), "jks", false],
    ["a JKS in base64", base64(fixture("keystores/trust.jks")), "jks", true],
    ["DER followed by PEM", Buffer.concat([derOf("rsa.crt"), Buffer.from(key)]), "other", false],
    ["text with only an END line", leaf.slice(99), "other", false],
    ["a zip", zip({ leaf }), "other", false],
    ["gzip", gzipSync(leaf), "other", false],
    ["YAML", `tls: ${JSON.stringify(leaf)}\n`, "other", false],
    ["PEM beside a base64 setting", `${leaf}KEY=${base64(key)}\n`, "other", false],
  ])("of %s", async (_, content, container, isBase64) => {
    expect((await inspect(content)).layout).toEqual({ container, isBase64 });
  });

  test("shows whether PEM blocks were packed", async () => {
    expect((await inspect(armor("PKCS7", pkcs7Of([derOf("rsa.crt")])))).hasPackedBlocks).toBe(true);
    expect((await inspect(leaf)).hasPackedBlocks).toBe(false);
  });
});

test("a damaged value gives its whole blocks, and still has its key", async () => {
  const facts = await inspect(key.slice(0, 200) + leaf + crl);
  expect(facts).toMatchObject({ refusal: "malformed", hasKey: true, foreignBlocks: ["X509 CRL"] });
  expect(summary(facts.material)).toEqual(holding([derOf("rsa.crt")]));
});

test("foreign blocks are found within JSON too", async () => {
  expect((await inspect(JSON.stringify({ certificate: leaf, chain: ca + crl }))).foreignBlocks).toEqual(["X509 CRL"]);
});

describe("the password", () => {
  const lockedWith = (passphrase) =>
    createPrivateKey(key).export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase });

  test.each([
    ["a PFX", PFX, ["old", "secret", "new"], "secret"],
    ["a PFX, given with a newline", PFX, ["secret\n", "secret"], "secret\n"],
    ["a PEM key", lockedWith("secret"), ["old", "secret"], "secret"],
    ["a key that was locked with a newline", lockedWith("secret\n"), ["secret", "secret\n"], "secret"],
    ["two keys", lockedWith("second") + lockedWith("first"), ["first", "second"], "second"],
    ["a PFX with the empty password", fixture("pkcs12/empty-password-aes.p12"), ["secret"], undefined],
    ["plain PEM", key, ["secret"], undefined],
    ["a PFX that stays locked", PFX, ["wrong"], undefined],
  ])("of %s", async (_, content, passwords, expected) => {
    expect((await inspect(content, ...passwords)).password).toBe(expected);
  });
});

describe("a keystore's entries", () => {
  const keystoreIn = async (path) => (await inspect(fixture(path), "secret")).keystore;

  test.each(["jks", "pkcs12"])("two keys in %s", async (type) => {
    const keystore = await keystoreIn(`keystores/two-keys.${type}`);
    expect(keystore).toMatchObject({ keyCount: 2, trusted: [], otherCount: 0 });
    expect(keystore.keyAliases.sort()).toEqual(["second", "site"]);
    expect(keystore.aliases.sort()).toEqual(["second", "site"]);
  });

  test.each(["jks", "pkcs12"])("trusted certificates in %s", async (type) => {
    const keystore = await keystoreIn(`keystores/trust.${type}`);
    expect(keystore).toMatchObject({ keyCount: 0, keyAliases: [] });
    expect(keystore.aliases.sort()).toEqual(["issuing", "root"]);
    expect(keystore.trusted.map(({ sha256 }) => sha256).sort()).toEqual(
      holding([derOf("root.crt"), derOf("issuing.crt")]).certificates,
    );
  });

  test("a key's chain is not trusted, and a secret key is counted", async () => {
    const keystore = await keystoreIn("pkcs12/java-with-secret-bag.p12");
    expect(keystore).toMatchObject({ keyCount: 1, keyAliases: ["site"], trusted: [], otherCount: 1 });
  });

  test("PEM has none", async () => {
    expect(await keystoreIn("rsa.key")).toBeUndefined();
  });
});
