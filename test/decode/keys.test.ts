import { createPrivateKey, createPublicKey, generateKeyPairSync } from "node:crypto";
import { describe, expect, test } from "vitest";
import { newKey, rsaVariant, tlv } from "../support/pki.ts";
import { codesOf, fixture, fixturesIn, hex256, oid, pkcs8Of, read, refusalOf, sequence } from "./support.ts";

const der = (key, type = "pkcs8") => key.export({ type, format: "der" });
const keyIn = async (content, ...passwords) => (await read(content, ...passwords)).keys[0];
const flipped = (bytes, at) => Buffer.from(bytes.map((byte, index) => (index === at ? byte ^ 1 : byte)));
const number = (key, field) => Buffer.from(key.export({ format: "jwk" })[field], "base64url");

describe("one key has one form", () => {
  test.each(fixturesIn("keys"))("%s", async (path) => {
    const kind = /\/(\w+)-/.exec(path)[1];
    const key = await keyIn(fixture(path), "wrong", "secret");
    expect(key.canonical.pkcs8).toEqual(pkcs8Of(`${kind}.key`));
    expect(key.spkiSha256).toBe((await read(fixture(`${kind}.crt`))).certificates[0].spkiSha256);
  });

  test.each([
    ["prime256v1", "EC P-256"],
    ["secp384r1", "EC P-384"],
    ["secp521r1", "EC P-521"],
    ["secp224r1", "EC P-224"],
    ["prime192v1", "EC P-192"],
    ["secp256k1", "EC secp256k1"],
    ...[256, 320, 384, 512].map((bits) => [`brainpoolP${bits}r1`, `EC brainpoolP${bits}r1`]),
  ])("curve %s", async (namedCurve, keyAlgorithm) => {
    const { privateKey, publicKey } = generateKeyPairSync("ec", { namedCurve });
    expect(await keyIn(der(privateKey, "sec1"))).toMatchObject({
      keyAlgorithm,
      spkiSha256: hex256(der(publicKey, "spki")),
      canonical: { pkcs8: der(privateKey), traditional: { label: "EC PRIVATE KEY", der: der(privateKey, "sec1") } },
    });
  });

  test("RSA with its primes swapped and d mod φ(n)", async () => {
    const key = newKey("rsa");
    const material = await read(rsaVariant(key, { canonical: false }).export({ type: "pkcs8", format: "pem" }));
    expect(material.keys[0].canonical).toEqual({
      pkcs8: der(key),
      traditional: { label: "RSA PRIVATE KEY", der: der(key, "pkcs1") },
    });
    expect(codesOf(material)).toEqual(["key_encoding"]);
  });

  test("an EC scalar with its leading zeros dropped, or a sign byte added", async () => {
    const sec1 = (scalar) => sequence(tlv(2, [1]), tlv(4, scalar), tlv(0xa0, oid("2a8648ce3d030107")));
    const short = Buffer.alloc(31, 0x91);
    const keys = await Promise.all([0, 1, 2].map((zeros) => keyIn(sec1([...Buffer.alloc(zeros), ...short]))));
    expect(new Set(keys.map(({ canonical }) => canonical.pkcs8.toString("hex"))).size).toBe(1);
    expect(keys[0].canonical.pkcs8.includes(Buffer.from([4, 32, 0, ...short]))).toBe(true);
  });

  test("Ed25519 with its public key attached", async () => {
    const key = newKey("ed25519");
    const version2 = (point) =>
      sequence(tlv(2, [1]), sequence(oid("2b6570")), tlv(4, tlv(4, number(key, "d"))), tlv(0x81, [0], point));
    expect((await keyIn(version2(number(key, "x")))).canonical).toEqual({ pkcs8: der(key) });
    expect((await refusalOf(read(version2(Buffer.alloc(32))))).code).toBe("malformed");
  });

  test.each(["other/ec-explicit-curve.crt", "other/ec-compressed.crt"])("%s matches its key", async (path) => {
    const [certificate] = (await read(fixture(path))).certificates;
    expect(certificate.spkiSha256).toBe(hex256(der(createPublicKey(fixture("ec.key")), "spki")));
  });
});

describe("a corrupt key", () => {
  const corrupt = (path, field) => {
    const key = createPrivateKey(fixture(path));
    return flipped(der(key), der(key).indexOf(number(key, field)) + 9);
  };

  test.each([
    ["rsa.key", "n"],
    ["rsa.key", "d"],
    ["rsa.key", "p"],
    ["ec.key", "d"],
    ["ec.key", "x"],
  ])("is refused: %s with a wrong %s", async (path, field) => {
    const { code, message } = await refusalOf(read(corrupt(path, field)));
    expect(code).toBe("malformed");
    expect(message).toContain("do not fit together");
  });

  test.each(["dp", "dq", "qi"])("is rebuilt if only its %s is wrong, which follows from the rest", async (field) => {
    expect((await keyIn(corrupt("rsa.key", field))).canonical.pkcs8).toEqual(pkcs8Of("rsa.key"));
  });
});

describe("a key that cannot be published", () => {
  test.each([
    ["dsa", "DSA"],
    ["dsa-traditional", "DSA"],
    ["ed448", "Ed448"],
    ["rsa-pss", "RSA-PSS"],
    ["multi-prime", "RSA 1024 (multi-prime)"],
    ["binary-curve", "EC curve 1.3.132.0.16"],
  ])("is named and matched to its certificate: %s", async (name, keyAlgorithm) => {
    const { keys, certificates } = await read(fixture(`unpublishable/${name}.pem`));
    expect(keys).toEqual([{ keyAlgorithm, spkiSha256: certificates[0].spkiSha256, place: "drop, block 2" }]);
  });

  test("is refused by name if OpenSSL cannot read it", async () => {
    const { code, message } = await refusalOf(read(sequence(tlv(2, [0]), sequence(oid("2a0304")), tlv(4, [1]))));
    expect(code).toBe("unsupported");
    expect(message).toContain("1.2.3.4");
  });
});

describe("passwords", () => {
  const lockedWith = (passphrase) =>
    createPrivateKey(fixture("ec.key")).export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase });

  test.each([
    ["secret", "secret\n"],
    ["secret", "secret\r\n"],
    ["secret\n", "secret"],
    ["", "unused"],
    [" clé 🔑 ", " clé 🔑 "],
  ])("a key locked with %j opens given %j", async (actual, given) => {
    const material = await read(lockedWith(actual), given);
    expect(material.keys[0].canonical.pkcs8).toEqual(pkcs8Of("ec.key"));
    expect(codesOf(material)).toEqual(["key_decrypted"]);
  });

  test("no wrong password passes for right, though some leave valid padding", async () => {
    const guesses = Array.from({ length: 1000 }, (_, index) => `guess-${index}`);
    const { code, message } = await refusalOf(read(fixture("keys/ec-dek-info-des3.pem"), ...guesses));
    expect(code).toBe("bad_password");
    expect(message).toMatch(/^drop, block 1 is locked.*--password-env/);
    expect(message).not.toContain("guess");
  });

  test.each([" ", "\\n", "\r\n  "])("DEK-Info survives line breaks saved as %j", async (lineBreak) => {
    const text = fixture("keys/ec-dek-info-aes128.pem").toString().replaceAll("\n", lineBreak);
    expect((await keyIn(text, "secret")).canonical.pkcs8).toEqual(pkcs8Of("ec.key"));
  });

  test("a cipher that we lack is named", async () => {
    const { code, message } = await refusalOf(read(fixture("other/ec-rc4.pem"), "secret"));
    expect(code).toBe("unsupported");
    expect(message).toContain("RC4");
  });
});
