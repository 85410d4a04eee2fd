// Renewals that are worse than the stored certificate, and ordinary ones that must pass.
import { generateKeyPairSync } from "node:crypto";
import { describe, expect, test } from "vitest";
import { findRegressions } from "../../src/sync/guards/regressions.ts";
import { materialOf } from "../canon/support.ts";
import { armor, authority, bundleFormat, DAY, issue, jsonFormat, newKey, pems, TODAY, tlv } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";
import {
  current,
  from,
  HOST,
  lastCa,
  otherCa,
  otherRoot,
  rsa,
  serving,
  setOf,
  storing,
  subCa,
  temporary,
  trusting,
  under,
  warningsOfWrite,
} from "./renewing.ts";

const nameless = authority("", root);

describe.each([
  ["root that Node trusts", [from(otherCa), otherCa]],
  ["self-signed", [from(undefined)]],
  ["weak key", [from(issuing, { key: rsa(1024) }), issuing]],
  ["weak signature", [from(issuing, { digest: "sha1" }), issuing]],
  ["serverAuth", [from(issuing, { usages: ["client"] }), issuing]],
  ["usage serverAuth", [from(issuing, { usages: ["any"] }), issuing]],
  ["EC P-192", [from(issuing, { key: newKey("p192") }), issuing]],
  ["secp256k1", [from(issuing, { key: generateKeyPairSync("ec", { namedCurve: "secp256k1" }).privateKey }), issuing]],
  ["no key usage", [from(issuing, { keyUsage: 0x02 }), issuing]],
  ["no key usage that TLS needs", [from(issuing, { keyUsage: 0x20 }), issuing]],
  ["digitalSignature", [from(issuing, { key: newKey("rsa"), keyUsage: 0x20 }), issuing]],
  ["IP address only as a DNS name", [from(issuing, { names: [HOST, "10.0.0.5"] }), issuing]],
  ["wrong type of alternative name", [from(issuing, { names: [], otherNames: [tlv(0x86, HOST)] }), issuing]],
  ["only in the wrong type", [from(issuing, { names: [], otherNames: [tlv(0x81, HOST)] }), issuing]],
  ["marked as a CA", [from(issuing, { ca: true }), issuing]],
  ["critical extension", [from(issuing, { critical: true }), issuing]],
  ["may not sign", under({ keyUsage: 0x80 })],
  ["may not issue for servers", under({ usages: ["email"] })],
  ["may not issue for servers", under({ usages: ["any"] })],
  [
    "key or signature that many clients",
    under({ key: generateKeyPairSync("ec", { namedCurve: "secp256k1" }).privateKey }),
  ],
  ["key or signature that many clients", under({ digest: "sha224" })],
  ["sha224WithECDSA", [from(issuing, { digest: "sha224" }), issuing]],
  ["may not issue for its names", under({ onlyFor: "example.org" })],
  ["Netscape", [from(issuing, { extensions: { "6086480186f8420101": tlv(3, [5, 0xa0]) } }), issuing]],
  ["no subject", [issue("", issuing, { names: [HOST], days: [-1, 89] }), issuing]],
  ["own subject", [issue(issuing.subject, issuing, { names: [HOST], days: [-1, 89] }), issuing]],
  ["policy", under({ extensions: { "551d24": tlv(0x30, tlv(0x80, [0])) } })],
  ["by key identifier or serial number", [from(issuing, { issuerSerial: otherCa.serial }), issuing]],
  ["which has no subject", [from(nameless), nameless]],
  ["no further CA", [from(subCa), subCa, lastCa]],
  ["no alternative name", [from(issuing, { names: [] }), issuing]],
])("downgrade: %s", (words, worse) => {
  test("is refused, until it is allowed", async () => {
    const shop = trusting(serving(), root).drop(setOf(...worse));
    expect(await shop.refuses("downgrade")).toContain(words);
    expect(await shop.configure({ allow: ["downgrade"] }).writes()).toMatchObject([{ lifted: ["downgrade"] }]);
  });

  test("is mended by an older certificate", async () => {
    const shop = trusting(storing(jsonFormat(...worse)), root).drop(combined(current));
    await shop.writes();
    expect(shop.read()).toBe(jsonFormat(current, issuing));
  });
});

test("cert-manager's temporary certificate gives way to a backdated one, and never replaces it", async () => {
  const shop = storing(jsonFormat(temporary)).drop(combined(current));
  expect(await warningsOfWrite(shop)).toEqual([]);
  await shop.drop(setOf(temporary)).refuses("downgrade");
});

test("a staging CA is seen in a split set, and a missing chain is not taken for one", async () => {
  const to = ["certificate", "chain", "private_key"].map((format) => ({ secret: `store:${format}`, format }));
  const shop = trusting(project({ to }), root);
  await shop.drop(combined(current)).writes();
  await shop.drop(setOf(from(otherCa), otherCa)).refuses("downgrade");
  await shop.drop(setOf(from(issuing))).refuses("chain_incomplete");
});

test("in place, the CAs in a field that is not ours show a staging CA", async () => {
  const value = (ca, start) => {
    const leaf = from(ca, { days: [start, 80] });
    return JSON.stringify({ crt: leaf.pem, key: leaf.keyPem, ca: ca.pem });
  };
  const to = [{ secret: "store:shop", fields: { crt: "certificate", key: "private_key" } }];
  const shop = trusting(storing(value(issuing, -9), { from: ["store:shop#crt", "store:shop#key"], to }), root);
  await shop.sync();
  expect(await warningsOfWrite(shop.put({ "store/shop": value(authority("Next CA", root), -5) }))).toEqual([]);
  const { events } = await shop.put({ "store/shop": value(otherCa, -1) }).sync();
  expect(events("refused")).toMatchObject([{ code: "downgrade" }]);
});

test("a public leaf that is stored alone is known by its CT timestamps", async () => {
  const staging = authority("(STAGING) Ersatz E1", otherRoot);
  const logged = (issuer, start) => setOf(from(issuer, { logged: true, days: [start, 80] }), issuer);
  const shop = project({ to: [{ secret: "store:shop", format: "certificate" }] });
  await shop.drop(logged(staging, -8)).writes();
  await shop.drop(logged(issuing, -9)).writes();
  await shop.drop(logged(staging, -2)).refuses("downgrade");
  await shop.drop(setOf(from(otherCa), otherCa)).refuses("downgrade");
  await shop.drop(logged(otherCa, -1)).writes();
});

test("another site's leaf is refused although both list localhost", async () => {
  const withLocalhost = (name, start) => issue(name, issuing, { names: [name, "localhost"], days: [start, 80] });
  const shop = storing(jsonFormat(withLocalhost(HOST, -9), issuing));
  await shop.drop(setOf(withLocalhost("billing.example.test", -1), issuing)).refuses("different_names");
  await shop.drop(setOf(from(issuing), issuing)).writes();
});

test("a staging CA does not follow a private one", async () => {
  const staging = authority("(STAGING) Ersatz E1", otherRoot);
  expect(
    await serving()
      .drop(setOf(from(staging), staging))
      .refuses("downgrade"),
  ).toContain("staging CA");
});

test("a renewal may end before the stored leaf, but is not in its own last hours", async () => {
  const now = (Date.now() - TODAY) / DAY;
  const shop = serving();
  expect(await shop.drop(setOf(from(issuing, { days: [-30, now + 0.01] }), issuing)).refuses("downgrade")).toContain(
    "about to expire",
  );
  const ending = authority("Ending CA", root, { days: [-900, now + 0.1] });
  expect(await shop.drop(setOf(from(ending), ending)).refuses("downgrade")).toContain("Ending CA");
  await shop.drop(setOf(from(issuing, { days: [now - 0.001, now + 0.007] }), issuing)).refuses("downgrade");
  await shop.drop(setOf(from(issuing, { days: [now - 0.01, now + 0.1] }), issuing)).writes();
});

test("a client's certificate is not replaced by one for servers only", async () => {
  const shop = project({ to: [{ secret: "store:client", fields: { pem: "combined" } }] });
  await shop.drop(setOf(from(issuing, { usages: ["client"], days: [-9, 80] }), issuing)).writes();
  expect(await shop.drop(setOf(from(issuing, { usages: ["server"] }), issuing)).refuses("downgrade")).toContain(
    "clientAuth",
  );
  await shop.drop(setOf(from(issuing, { usages: ["server", "client"] }), issuing)).writes();
});

test("a leaf that joins a bundle of CAs is named once", async () => {
  const shop = storing(root.pem, { kind: "bundle" });
  expect(await warningsOfWrite(shop.drop(pems(root, current)))).toMatchObject([
    { code: "leaf_in_bundle", msg: expect.stringContaining(HOST) },
  ]);
  expect(await warningsOfWrite(shop.drop(pems(root, current, otherRoot)))).toEqual([]);
});

test("a damaged copy of a bundle's CA does not replace it", async () => {
  const der = Buffer.from(otherRoot.der);
  der[der.indexOf("Other Root")] ^= 1;
  const shop = storing(bundleFormat(root, otherRoot), { kind: "bundle" }).drop(root.pem + armor("CERTIFICATE", der));
  expect(await shop.refuses("would_shrink")).toContain("damaged copy");
});

describe("an ordinary renewal passes", () => {
  const nextCa = authority("Example Issuing CA 2", root);
  const crossSign = authority(otherRoot.subject, root, { key: otherRoot.key });
  const sameName = authority(root.subject);
  const underSameName = authority("Example Issuing CA 3", sameName);

  test.each([
    ["another intermediate", [from(nextCa), nextCa], [root], []],
    [
      "a constrained CA",
      under({ onlyFor: "example.test", pathLength: 0, keyUsage: 0x06, usages: ["server"] }),
      [root],
      ["usage_dropped"],
    ],
    ["another public root", [from(otherCa), otherCa], [root, otherRoot], ["root_changed"]],
    ["a new root that the old one cross-signed", [from(otherCa), otherCa, crossSign], [root], []],
    ["another private root", [from(otherCa), otherCa], [], ["root_changed"]],
    ["a private root of the same name", [from(underSameName), underSameName, sameName], [], ["root_changed"]],
    ["no clientAuth", [from(issuing, { usages: ["server"] }), issuing], [root], ["usage_dropped"]],
  ])("with %s", async (_, renewal, roots, codes) => {
    const warnings = await warningsOfWrite(trusting(serving(), ...roots).drop(setOf(...renewal)));
    expect(warnings.map(({ code }) => code)).toEqual(codes);
  });

  test("to a private root in `trust`", async () => {
    const shop = trusting(serving({ trust: "drops:root" }), root).put({ "drops/root": otherRoot.pem });
    await shop.drop(setOf(from(otherCa), otherCa)).writes();
  });

  test("when it is as poor as the stored one, but not when it is older too", async () => {
    const poor = (start) => from(undefined, { days: [start, 90], names: [], usages: ["client"] });
    const shop = storing(jsonFormat(poor(-20)));
    await shop.drop(setOf(poor(-10))).writes();
    await shop.drop(setOf(poor(-15))).refuses("older_than_stored");
  });
});

test("the stored key type stays when the other twin is renewed, and goes when its twin does", async () => {
  const twin = site(100, { key: newKey("rsa") });
  const renewed = site(1);
  const shop = storing(jsonFormat(twin, issuing)).drop({ rsa: combined(twin), ec: combined(renewed) });
  await shop.idles();
  await shop.drop(combined(renewed)).writes();
  expect(shop.read()).toBe(jsonFormat(renewed, issuing));
});

test("another writer's CA field that no longer fits is named", async () => {
  const stored = JSON.stringify({ crt: pems(current, issuing), key: current.keyPem, "ca.crt": root.pem });
  const shop = storing(stored, { to: [{ secret: "store:shop", fields: { crt: "fullchain", key: "private_key" } }] });
  expect(await warningsOfWrite(shop.drop(combined(site(50))))).toEqual([]);
  expect(await warningsOfWrite(shop.drop(setOf(from(otherCa), otherCa)))).toMatchObject([
    { code: "root_changed" },
    { code: "stale_ca_field", msg: expect.stringContaining('"ca.crt"') },
  ]);
});

test("a bundle does not lose all its CAs, unless they are reissued or denied", async () => {
  const bundle = () => storing(bundleFormat(root), { kind: "bundle" });
  expect(await bundle().drop(otherRoot.pem).refuses("would_shrink")).toContain("none of its CAs");
  await bundle()
    .drop(authority(root.subject, undefined, { key: root.key }).pem)
    .writes();
  await bundle()
    .configure({ kind: "bundle" }, { denyKeys: [root.sha256] })
    .drop(otherRoot.pem)
    .writes();
});

test("a certificate's hash denies its key, in a renewal too", async () => {
  const shop = serving().configure({}, { denyKeys: [current.sha256] });
  await shop.drop(combined(current)).refuses("key_denied");
  await shop.drop(combined(site(1, { key: current.key }))).refuses("key_denied", "--only", "shop", "--force");
  await shop.drop(combined(site(200))).writes();
});

test.each([
  ["certificate", combined(current), combined(site(1)), []],
  ["certificate", combined(current), combined(site(200)), ["older_than_stored"]],
  ["certificate", combined(current), site(1).pem, ["chain_incomplete", "would_lose_key"]],
  ["bundle", root.pem, otherRoot.pem, ["would_shrink"]],
  ["bundle", root.pem, "<html>", ["no_material"]],
])("two values of kind %s are compared without a config (%#)", async (kind, before, after, codes) => {
  const options = { kind, secret: "the old value", now: Date.now() };
  const regressions = findRegressions(await materialOf(before), await materialOf(after), options);
  expect(regressions.map(({ code }) => code)).toEqual(codes);
});

test.each([
  ["must be stapled", { mustStaple: true }, "OCSP stapling"],
  ["has an Ed25519 key", { key: newKey("ed25519") }, "browsers"],
  ["has a P-521 key", { key: newKey("p521") }, "browsers"],
  ["lives for a century", { end: 36_500 }, "Apple"],
])("the first renewal that %s gets a warning", async (_, options, words) => {
  const shop = serving();
  const renewal = (start) => setOf(from(issuing, { ...options, days: [start, options.end ?? 300] }), issuing);
  const warning = { code: "usage_dropped", msg: expect.stringContaining(words) };
  expect(await warningsOfWrite(shop.drop(renewal(-2)))).toMatchObject([warning]);
  expect(await warningsOfWrite(shop.drop(renewal(-1)))).toEqual([]);
});

test.each([
  ["a client", { usages: ["server", "client"] }, ["names_dropped"]],
  ["a server", { usages: ["server"] }, []],
  ["a public CA's leaf", { usages: ["server", "client"], logged: true }, []],
])("another subject of %s gives the warnings %3$j", async (_, options, codes) => {
  const leaf = (start, organization) => from(issuing, { ...options, organization, days: [start, 300] });
  const shop = storing(jsonFormat(leaf(-9, "admins"), issuing)).drop(setOf(leaf(-1, "guests"), issuing));
  expect((await warningsOfWrite(shop)).map(({ code }) => code)).toEqual(codes);
});

describe("a CA that has a new key under its old name", () => {
  const rebuilt = (top, options) => authority(issuing.subject, top, options);
  const twin = authority(root.subject);

  test.each([
    ["another root that is not delivered", twin, [], ["root_changed"]],
    ["another root that is", twin, [twin], ["root_changed"]],
    ["the same root, which is delivered", root, [root], []],
  ])("under %s", async (_, top, roots, codes) => {
    const ca = rebuilt(top);
    const warnings = await warningsOfWrite(serving().drop(setOf(from(ca), ca, ...roots)));
    expect(warnings.map(({ code }) => code)).toEqual(codes);
  });

  test.each([
    ["the same", root, "one", []],
    ["another", twin, "two", ["root_changed"]],
  ])("whose key identifier names %s root", async (_, top, authorityKeyId, codes) => {
    const [old, ca] = [rebuilt(root, { authorityKeyId: "one" }), rebuilt(top, { authorityKeyId })];
    const shop = storing(jsonFormat(from(old, { days: [-9, 300] }), old)).drop(setOf(from(ca), ca));
    const { events } = await shop.sync();
    expect(events("warning").map(({ code }) => code)).toEqual(codes);
    expect(events("written")[0].changes.root).toEqual(
      codes.length ? { from: "CN=Example Root", to: "CN=Example Root" } : undefined,
    );
  });
});

test("a leaf that a root issued is followed by one under another root's intermediate", async () => {
  const shop = storing(jsonFormat(from(root, { days: [-9, 300] }))).drop(setOf(from(otherCa), otherCa));
  expect(await warningsOfWrite(shop)).toMatchObject([{ code: "root_changed" }]);
});

test("the log says when a new intermediate's signature could not be checked", async () => {
  const nextCa = authority("Next Issuing CA", root);
  const findingsOf = async (shop, ...set) => (await shop.drop(setOf(...set)).writes())[0].findings;
  expect(await findingsOf(serving(), from(nextCa), nextCa)).toEqual(["issuer_unverified"]);
  expect(await findingsOf(serving(), from(nextCa), nextCa, root)).toEqual(["root_dropped"]);
  expect(await findingsOf(trusting(serving(), root), from(nextCa), nextCa)).toEqual([]);
  expect(await findingsOf(serving(), from(issuing), issuing)).toEqual([]);
});

test("an upper intermediate that is no CA is named as such", async () => {
  const upper = issue("Policy CA", root);
  const lower = authority("Lower Issuing CA", upper);
  const message = await serving()
    .drop(setOf(from(lower), lower, upper))
    .refuses("chain_incomplete");
  expect(message).toMatch(/"CN=Policy CA".* is no CA/);
});

test("another curve is logged as a change", async () => {
  const [{ msg, changes }] = await serving()
    .drop(setOf(from(issuing, { key: newKey("p384") }), issuing))
    .writes();
  expect(changes.keyAlgorithm).toEqual({ from: "EC P-256", to: "EC P-384" });
  expect(msg).toContain("the key type is now EC P-384");
});

test("a new organization under the same names is logged as a change", async () => {
  const shop = serving().drop(setOf(from(issuing, { organization: "dev" }), issuing));
  const [{ msg, changes }] = await shop.writes();
  expect(changes.subject).toEqual({ from: `CN=${HOST}`, to: `CN=${HOST}, O=dev` });
  expect(msg).toContain(`the subject was CN=${HOST}.`);
});

test.each([
  ["a renewal", serving],
  ["a first write", () => project()],
])("%s does not publish the CA's own key as the site's", async (_, shopOf) => {
  const shop = shopOf().drop(setOf(from(issuing, { key: issuing.key }), issuing));
  const { events } = await shop.sync();
  expect(events("refused")).toMatchObject([{ code: "downgrade", msg: expect.stringContaining("key of the CA") }]);
  expect(events("written")).toEqual([]);
});

test("the real certificate may keep the key of a placeholder that is marked as a CA", async () => {
  const placeholder = authority(HOST);
  const shop = storing(jsonFormat(placeholder)).drop(setOf(from(issuing, { key: placeholder.key }), issuing));
  expect((await shop.sync()).events("written")).toHaveLength(1);
});

test("a serial number that the CA has used before is noted", async () => {
  const shop = serving().drop(setOf(site(1, { serial: current.serial }), issuing));
  expect((await shop.sync()).events("written")[0].findings).toContain("serial_reused");
});

test.each([
  ["db.internal", "*.internal", false],
  ["my_db.example.test", "*.example.test", false],
  ["db-1.example.test", "*.example.test", true],
  ["*.internal", "*.internal", true],
])("from %s, a renewal for %s is written only if OpenSSL still matches that", async (name, wildcard, isWritten) => {
  const [stored, renewal] = [from(issuing, { names: [name], days: [-50, 40] }), from(issuing, { names: [wildcard] })];
  const shop = storing(jsonFormat(stored, issuing)).drop(setOf(renewal, issuing));
  if (isWritten) expect(await warningsOfWrite(shop)).toEqual([]);
  else expect(await shop.refuses("downgrade")).toContain("only by a wildcard");
});
