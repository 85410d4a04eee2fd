import { createHmac } from "node:crypto";
import forge from "node-forge";
import { describe, expect, test } from "vitest";
import { armor } from "../support/pki.ts";
import {
  bag,
  certificateBag,
  codesOf,
  derOf,
  fixture,
  fixturesIn,
  holding,
  pfxOf,
  pkcs7Of,
  pkcs8Of,
  read,
  refusalOf,
  safesOf,
  sequence,
  sha1Mac,
  summary,
} from "./support.ts";

const CHAIN = [derOf("rsa.crt"), derOf("issuing.crt")];
const KEY = pkcs8Of("rsa.key");
const SITE = holding(CHAIN, [KEY]);
const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

describe("DER", () => {
  test.each([
    ["joined", joined(...CHAIN, KEY)],
    ["with newlines and padding", joined(CHAIN[0], "\r\n", CHAIN[1], "\n", KEY, Buffer.alloc(100))],
    ["followed by PEM", joined(...CHAIN, fixture("rsa.key"))],
    ["joined within one block", armor("CERTIFICATE", joined(...CHAIN)) + fixture("rsa.key")],
  ])("%s", async (_, content) => {
    expect(summary(await read(content))).toEqual(SITE);
  });

  test("followed by anything else is refused", async () => {
    expect((await refusalOf(read(joined(CHAIN[0], "junk")))).code).toBe("malformed");
  });
});

describe("PKCS#7", () => {
  test.each([
    ["PEM with a CRL", fixture("other/chain-with-crl.p7b")],
    ["BER with indefinite lengths", fixture("other/ber.p7m")],
    ["padded DER", joined(pkcs7Of(CHAIN), Buffer.alloc(7))],
    ...["CERTIFICATE", "CMS", "PKCS #7 SIGNED DATA"].map((label) => [
      `labelled ${label}`,
      armor(label, pkcs7Of(CHAIN)),
    ]),
  ])("%s", async (_, content) => {
    expect(summary(await read(content))).toEqual(holding(CHAIN));
  });
});

describe("PKCS#12", () => {
  test.each(fixturesIn("pkcs12"))("%s", async (path) => {
    const passwords = path.includes("empty")
      ? []
      : ["last year's", path.includes("non-ascii") ? "clé-секрет" : "secret"];
    expect(summary(await read(fixture(path), ...passwords))).toEqual(SITE);
  });

  test.each(["aes", "rc2-40", "no-mac", "pbmac1", "unencrypted"])("%s needs its password", async (name) => {
    expect((await refusalOf(read(fixture(`pkcs12/${name}.p12`), "wrong"))).code).toBe("bad_password");
  });

  test("a change that only the MAC can show is refused", async () => {
    const altered = fixture("pkcs12/unencrypted.p12").toString("latin1").replace("www.example", "ftp.example");
    expect((await refusalOf(read(Buffer.from(altered, "latin1"), "secret"))).message).toContain("damaged");
  });

  test("no password at all, rather than an empty one", async () => {
    const safes = safesOf(...CHAIN.map(certificateBag), bag(1, KEY));
    const key = forge.pkcs12.generateKey(null, forge.util.createBuffer("saltsalt"), 3, 5, 20).getBytes();
    const mac = createHmac("sha1", Buffer.from(key, "latin1")).update(safes).digest();
    expect(summary(await read(pfxOf(safes, sha1Mac(mac, "saltsalt", 5))))).toEqual(SITE);
  });

  test("nested bags are opened and unknown ones skipped", async () => {
    const nested = bag(6, sequence(bag(1, KEY), bag(6, sequence(...CHAIN.map(certificateBag)))));
    const material = await read(pfxOf(safesOf(bag(4, sequence()), nested, bag(9, sequence()))));
    expect(summary(material)).toEqual(SITE);
    expect(codesOf(material)).toEqual(["entry_skipped", "unpacked"]);
  });
});

describe("keystores", () => {
  test.each([
    ["site.jks", ["secret"], SITE],
    ["own-key-password.jks", ["another"], SITE],
    ["with-secret-keys.jceks", ["secret"], SITE],
    ["two-keys.jks", ["secret"], holding([...CHAIN, derOf("ec.crt")], [KEY, pkcs8Of("ec.key")])],
    ["two-keys.pkcs12", ["secret"], holding([...CHAIN, derOf("ec.crt")], [KEY, pkcs8Of("ec.key")])],
    ["trust.jks", [], holding([derOf("root.crt"), derOf("issuing.crt")])],
    ["trust.pkcs12", ["secret"], holding([derOf("root.crt"), derOf("issuing.crt")])],
  ])("%s", async (name, passwords, expected) => {
    expect(summary(await read(fixture(`keystores/${name}`), ...passwords))).toEqual(expected);
  });

  test("the store's password does not stand in for the key's", async () => {
    const { code, message } = await refusalOf(read(fixture("keystores/own-key-password.jks"), "secret"));
    expect(code).toBe("bad_password");
    expect(message).toMatch(/^drop, entry 1 /);
  });

  test("an entry beyond the count is not dropped in silence", async () => {
    const store = fixture("keystores/trust.jks");
    store.writeUInt32BE(1, 8);
    expect((await refusalOf(read(store))).code).toBe("malformed");
  });
});
