import { createHash, createPublicKey } from "node:crypto";
import { gzipSync } from "node:zlib";
import { zipSync } from "fflate";
import { describe, expect, test } from "vitest";
import { reportAsText } from "../../src/explain/report/report.ts";
import { armor, authority, crlf, issue, newKey } from "../support/pki.ts";
import { base64, changeOf, changesOf, explained, planOf } from "./support.ts";

const root = authority("Root");
const leaf = issue("www.example.test", root);
const renewal = issue("www.example.test", root, { days: [-1, 400] });

const hex = (data) => Buffer.from(data).toString("hex");
const pkcs8 = (key) => key.export({ type: "pkcs8", format: "der" });
const zip = (files) =>
  base64(zipSync(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, Buffer.from(text)]))));
const metadata = (certificate, validUntil = "2040-01-01") =>
  `<?xml version="1.0"?>\n<EntityDescriptor validUntil="${validUntil}">\n` +
  `  <ds:X509Certificate>${certificate}</ds:X509Certificate>\n</EntityDescriptor>\n`;

test.each([
  ["hex of DER", ({ der }) => hex(der)],
  ["upper-case hex with colons", ({ der }) => hex(der).toUpperCase().match(/../g).join(":")],
  ["hex of PEM", ({ pem }) => hex(pem)],
  ["hex in a JSON field", ({ der }) => JSON.stringify({ key: hex(der) })],
  ["percent-encoded PEM", ({ pem }) => encodeURIComponent(pem)],
  ["a value with a base64: prefix", ({ der }) => `base64:${base64(der)}`],
  ["base64 of a zip", ({ pem }) => zip({ "site.crt": pem })],
  ["base64 of UTF-16", ({ pem }) => base64(Buffer.from(`\uFEFF${pem}`, "utf16le"))],
  ["base64 of gzip", ({ pem }) => base64(gzipSync(pem))],
  ["SAML metadata", ({ der }) => metadata(base64(der))],
  ["base64 of SAML metadata", ({ der }) => base64(metadata(base64(der)))],
  ["a script", ({ der }) => `#!/bin/sh\ninstall-certificate --data=${base64(der)} --now\n`],
  ["an .env file", ({ pem }) => `PORT=443\nTLS_CERT_BASE64=${base64(pem)}\n`],
])("a rotation is seen in %s", async (_, encode) => {
  expect(Object.values(await changesOf({ value: encode(leaf) }, { value: encode(renewal) }))).toEqual([
    expect.stringMatching(/^rotation: new certificate for "CN=www.example.test"/),
  ]);
});

describe("the same certificate", () => {
  test.each([
    ["letter case or spacing of the hex", hex(leaf.der), hex(leaf.der).toUpperCase()],
    ["line ends: LF -> CRLF", hex(leaf.pem), hex(crlf(leaf.pem))],
    ["line ends: LF -> CRLF", encodeURIComponent(leaf.pem), encodeURIComponent(crlf(leaf.pem))],
    ["white space in the XML", metadata(base64(leaf.der)), metadata(base64(leaf.der).replace(/.{64}/g, "$&\n"))],
    [
      "form: base64 of binary -> hex of binary; warning: the value has another form, which its reader may not take",
      base64(leaf.der),
      hex(leaf.der),
    ],
  ])("is cosmetic: %s", async (detail, before, after) => {
    expect(await changeOf(before, after)).toBe(`cosmetic: ${detail}`);
  });

  test.each([
    ["metadata with another date", metadata(base64(leaf.der)), metadata(base64(leaf.der), "2041-01-01")],
    ["an archive with other code", zip({ "ca.pem": root.pem, "a.js": "1" }), zip({ "ca.pem": root.pem, "a.js": "2" })],
  ])("is not needless in %s", async (_, before, after) => {
    expect(await changeOf(before, after)).toBe(
      "unknown: the material is the same, but other text in the value changes",
    );
  });
});

describe("material that cannot be read is neither passed over nor needless", () => {
  const script = (encoded) => `#!/bin/sh\ninstall-certificate -d${encoded} --now\n`;

  test.each([
    ["hex that is cut short", ({ der }) => hex(der).slice(0, -40)],
    ["metadata that is cut short", ({ der }) => metadata(base64(der).slice(0, -40))],
    ["PEM that is cut short in a zip", ({ pem }) => zip({ "site.crt": pem.slice(0, -60) })],
    ["base64 of DER joined to a flag", ({ der }) => script(base64(der))],
    ["base64 of PEM joined to a flag", ({ pem }) => script(base64(pem))],
    ["hex of DER joined to a flag", ({ der }) => script(hex(der))],
    ["hex of PEM that is cut short", ({ pem }) => hex(pem).slice(0, -120)],
    ["base64 of an EC key joined to a flag", ({ key }) => script(base64(pkcs8(key)))],
    ["hex of an EC key joined to a flag", ({ key }) => script(hex(pkcs8(key)))],
  ])("%s", async (_, encode) => {
    expect(await changeOf(encode(leaf), encode(renewal))).toMatch(/^unknown: the old value /);
  });

  test("added beside bare PEM, where other text would be a comment", async () => {
    expect(await changeOf(leaf.pem, `${leaf.pem}and trust (${base64(root.der)})\n`)).toMatch(/^unknown/);
  });
});

test.each([
  [
    "a public key in a DNS record",
    ({ key }) => `v=DKIM1; p=${base64(createPublicKey(key).export({ type: "spki", format: "der" }))}`,
  ],
  ["a revocation list", ({ der }) => armor("X509 CRL", der)],
  ["a long hash that starts like DER", ({ der }) => `3040${createHash("sha512").update(der).digest("hex")}`],
  ["an archive of code", ({ sha256 }) => zip({ "index.js": sha256 })],
])("nothing is said of %s", async (_, encode) => {
  expect(await changesOf({ value: encode(leaf) }, { value: encode(renewal) })).toEqual({});
});

test("a report hides a map key that is a private key in hex", async () => {
  const key = hex(pkcs8(newKey()));
  const report = reportAsText(await explained(planOf({ map: { [key]: leaf.pem } }, { map: { [key]: renewal.pem } })));
  expect(report).toContain('map["(PEM text)"]: rotation');
});
