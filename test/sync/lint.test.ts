// Renewals that verify here, and that Go's, OpenSSL's or Python's clients reject.
import { createPrivateKey, generateKeyPairSync } from "node:crypto";
import { describe, expect, test } from "vitest";
import { authority, issue, jsonFormat, tlv } from "../support/pki.ts";
import { issuing, root } from "../support/project.ts";
import { from, HOST, serving, setOf, storing, under, warningsOfWrite } from "./renewing.ts";

const ENCODED = { privateKeyEncoding: { type: "pkcs8", format: "pem" } };
const keyOf = (type, options) => createPrivateKey(generateKeyPairSync(type, { ...options, ...ENCODED }).privateKey);
const policy = tlv(0x30, tlv(6, [0x2a, 3]));

const FAULTS = [
  ["a negative serial number", { serial: Buffer.from([0x81, 2, 3]) }],
  ["curve is spelled out", { key: keyOf("ec", { namedCurve: "P-256", paramEncoding: "explicit" }) }],
  ["unusual type, size or exponent", { key: keyOf("rsa", { modulusLength: 2048, publicExponent: 2 ** 31 + 1 }) }],
  ["malformed alternative name", { otherNames: [tlv(0x82, "bücher.example.test")] }],
  ["malformed alternative name", { otherNames: [tlv(0x86, "spiffe://trust domain/web")] }],
  ["malformed alternative name", { otherNames: [tlv(0x87, [10, 0, 0, 0, 255, 0, 0, 0])] }],
  ["URI with no scheme", { names: [], criticalExtensions: { "551d11": tlv(0x30, tlv(0x82, HOST), tlv(0x86, "web")) } }],
  ["an extension twice", { extensions: { "551d13": tlv(0x30) } }],
  ["malformed extension", { extensions: { "551d0e": tlv(0x0c, "hash") } }],
  ["malformed extension", { extensions: { "551d20": tlv(0x30, policy, policy) } }],
  ["marked critical", { criticalExtensions: { "551d0e": tlv(4, "one") } }],
  ["marked critical", { criticalExtensions: { "551d23": tlv(0x30) } }],
  ["marked critical", { criticalExtensions: { "551d1f": tlv(0x30) } }],
  [
    "critical name constraint",
    { criticalExtensions: { "551d1e": tlv(0x30, tlv(0xa0, tlv(0x30, tlv(0xa4, tlv(0x30))))) } },
  ],
  ["too many for Java", { padding: 33_000 }],
  ["malformed subject", { organization: "team_a", subjectTag: 0x13 }],
];

describe.each(FAULTS)("%s (%#)", (words, options) => {
  test("is refused in a leaf", async () => {
    expect(
      await serving()
        .drop(setOf(from(issuing, options), issuing))
        .refuses("downgrade"),
    ).toContain(words);
  });

  test("passes where the stored leaf has it too", async () => {
    const stored = from(issuing, { ...options, days: [-50, 40] });
    await storing(jsonFormat(stored, issuing))
      .drop(setOf(from(issuing, options), issuing))
      .writes();
  });
});

test.each(FAULTS.filter(([, { organization }]) => !organization))(
  "%s is refused in an intermediate (%#)",
  async (words, options) => {
    expect(
      await serving()
        .drop(setOf(...under(options)))
        .refuses("downgrade"),
    ).toContain(words);
  },
);

test("a leaf that spells its issuer in another string type is refused", async () => {
  const leaf = from(issuing, { issuerName: [issuing.subject, 0x13] });
  expect(await serving().drop(setOf(leaf, issuing)).refuses("downgrade")).toContain("Go finds no chain");
});

test("a chain of more than ten certificates is refused", async () => {
  const cas = [issuing];
  while (cas.length < 10) cas.unshift(authority(`CA ${cas.length}`, cas[0]));
  expect(
    await serving()
      .drop(setOf(from(cas[0]), ...cas))
      .refuses("downgrade"),
  ).toContain("11 certificates");
});

test("a wildcard is refused under a CA that excludes one of its hosts", async () => {
  const ca = authority("New CA", root, { constraints: [tlv(0xa1, tlv(0x30, tlv(0x82, "admin.example.test")))] });
  const shop = serving().drop(setOf(from(ca, { names: ["*.example.test"] }), ca));
  expect(await shop.refuses("downgrade")).toContain("may not issue for its names");
  await shop.drop(setOf(from(ca), ca)).writes();
});

test.each(["spiffe://example.test/ns/web", "urn:uuid:1", "https://[::1]:8443/a%20b"])(
  "the URI %s passes",
  async (uri) => {
    const leaf = from(issuing, { otherNames: [tlv(0x86, uri)] });
    expect(await warningsOfWrite(serving().drop(setOf(leaf, issuing)))).toEqual([]);
  },
);

describe("where the stored chain passes Python's strict checks", () => {
  const STRICT = {
    authorityKeyId: "root",
    keyUsage: 0x06,
    isMarkCritical: true,
    extensions: { "551d0e": tlv(4, "ca") },
  };
  function chainOf(name, ofCa, ofLeaf) {
    const ca = authority(name, root, { ...STRICT, ...ofCa });
    return [issue(HOST, ca, { days: [-1, 89], authorityKeyId: "ca", ...ofLeaf }), ca];
  }
  const stored = (ofCa) => storing(jsonFormat(...chainOf("First CA", ofCa, { days: [-50, 40] })));
  const BREAKS = [
    ["no key usage", { keyUsage: undefined }],
    ["no critical mark", { isMarkCritical: false }],
    ["no subject key identifier", { extensions: {} }],
    ["no authority key identifier", { authorityKeyId: undefined }],
  ];

  test.each([...BREAKS, ["key usage of a CA", {}, { keyUsage: 0x84 }], ["path length of a CA", {}, { pathLength: 0 }]])(
    "one with %s is refused",
    async (words, ofCa, ofLeaf = {}) => {
      expect(
        await stored()
          .drop(setOf(...chainOf("Next CA", ofCa, ofLeaf)))
          .refuses("downgrade"),
      ).toContain(words);
    },
  );

  test("a sound one is written", async () => {
    expect(await warningsOfWrite(stored().drop(setOf(...chainOf("Next CA"))))).toEqual([]);
  });

  test("but not otherwise", async () => {
    const shop = stored({ isMarkCritical: false }).drop(setOf(...chainOf("Next CA", { keyUsage: undefined })));
    expect(await warningsOfWrite(shop)).toEqual([]);
  });
});

test.each([
  ["another", "2a04", false],
  ["the same", "2a03", true],
  ["any", "551d2000", true],
])("where a CA demands its policy, a leaf with %s policy is judged by that", async (_, id, isWritten) => {
  const policies = (hex) => ({ "551d20": tlv(0x30, tlv(0x30, tlv(6, Buffer.from(hex, "hex")))) });
  const ca = authority("New CA", root, { extensions: { ...policies("2a03"), "551d24": tlv(0x30, tlv(0x80, [0])) } });
  const shop = serving().drop(setOf(from(ca, { extensions: policies(id) }), ca));
  if (isWritten) expect(await warningsOfWrite(shop)).toEqual([]);
  else expect(await shop.refuses("downgrade")).toContain("demands a certificate policy");
});
