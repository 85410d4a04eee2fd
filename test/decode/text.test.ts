import { createPublicKey } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { armor as canonicalArmor } from "../../src/decode/text/pem.ts";
import { armor, authority, crlf, issue, pems } from "../support/pki.ts";
import { base64, codesOf, derOf, fixture, holding, read, refusalOf, summary } from "./support.ts";

const ca = authority("Issuing CA");
const site = issue("www.example.test", ca);
const pkcs8 = site.key.export({ type: "pkcs8", format: "der" });
const ALL = pems(site, ca) + site.keyPem;
const EXPECTED = holding([site.der, ca.der], [pkcs8]);

const eachLine = (text, change) => `${text.trimEnd().split("\n").map(change).join("\n")}\n`;
const utf16 = (text) => Buffer.from(text, "utf16le");
const wrapped = (width) => armor("CERTIFICATE", site.der, width) + ca.pem + site.keyPem;
const SSH = `-----BEGIN OPENSSH PRIVATE KEY-----\n${base64("openssh-key-v1".repeat(4))}\n-----END OPENSSH PRIVATE KEY-----\n`;
const PGP = "-----BEGIN PGP SIGNATURE-----\nVersion: 2\n\niQEzBAEBCAAd\n=AbCd\n-----END PGP SIGNATURE-----\n";

describe("PEM, however it was saved", () => {
  test.each([
    ["canonical", ALL, []],
    ["CRLF", crlf(ALL), ["crlf"]],
    ["CRLF twice over", crlf(crlf(ALL)), ["crlf"]],
    ["lone CR", ALL.replaceAll("\n", "\r"), ["crlf"]],
    ["no final newline", ALL.trimEnd(), ["final_newline"]],
    ["blank lines between blocks", ALL.replaceAll("-\n-", "-\n\n-"), ["blank_lines"]],
    ["a blank line first", `\n${ALL}`, ["blank_lines"]],
    ["double spacing", ALL.replaceAll("\n", "\n\n"), ["blank_lines"]],
    ["glued blocks", ALL.replaceAll("-\n-", "--"), ["whitespace"]],
    ["indented", eachLine(ALL, (line) => `\t  ${line}`), ["whitespace"]],
    ["non-breaking spaces", eachLine(ALL, (line) => `${line.replaceAll(" ", "\u00a0")}\u00a0`), ["whitespace"]],
    [
      "quoted in an e-mail",
      `From: ca\n\n${eachLine(ALL, (line) => `> > ${line}`)}`,
      ["blank_lines", "comments", "whitespace"],
    ],
    ["newlines as spaces", ALL.replaceAll("\n", " "), ["final_newline", "whitespace"]],
    ["escaped newlines", ALL.replaceAll("\n", "\\n"), ["whitespace"]],
    ["escaped CRLF and slashes", ALL.replaceAll("\n", "\\r\\n").replaceAll("/", "\\/"), ["crlf", "whitespace"]],
    ["newlines escaped twice", ALL.replaceAll("\n", "\\\\n"), ["whitespace"]],
    ["76 columns", wrapped(76), ["line_width"]],
    ["one long line", wrapped(9999), ["line_width"]],
    ["Latin-1 comments", Buffer.from(`# Société\n${ALL}`, "latin1"), ["comments"]],
    ["a comment that names a marker", `${ALL}# Add a -----BEGIN CERTIFICATE----- block here.\n`, ["comments"]],
    ["a block commented out", ALL + eachLine(authority("Retired").pem, (line) => `# ${line}`), ["comments"]],
    ["byte order marks", `\ufeff${pems(site, ca)}\ufeff${site.keyPem}`, ["text_encoding"]],
    ["UTF-16LE", utf16(`\ufeff${ALL}`), ["text_encoding"]],
    ["UTF-16BE", utf16(`\ufeff${ALL}`).swap16(), ["text_encoding"]],
    ["UTF-16 without a mark", utf16(ALL), ["text_encoding"]],
    [
      "UTF-16 appended by PowerShell",
      Buffer.concat([Buffer.from(pems(site, ca)), utf16(site.keyPem)]),
      ["text_encoding"],
    ],
    ["an old label", ALL.replaceAll(" CERTIFICATE", " X509 CERTIFICATE"), ["label"]],
    ["a key labelled as a certificate", ALL.replaceAll("PRIVATE KEY", "CERTIFICATE"), ["label"]],
    [
      "SSH, PGP and a CRL beside",
      SSH + ALL + PGP + fixture("other/crl.pem"),
      ["comments", "entry_skipped", "key_skipped"],
    ],
  ])("%s", async (_, content, findings) => {
    const material = await read(content);
    expect(summary(material)).toEqual(EXPECTED);
    // Other blocks may hold blank lines of their own.
    const codes = codesOf(material).filter((code) => code !== "blank_lines" || !findings.includes("entry_skipped"));
    expect(codes).toEqual(findings);
  });

  test.each([
    ["other/text-dump.pem", "rsa.crt"],
    ["other/trusted.pem", "issuing.crt"],
  ])("%s", async (form, plain) => {
    expect(summary(await read(fixture(form)))).toEqual(holding([derOf(plain)]));
  });

  test("any mix of widths, line ends, margins and comments gives the same material", async () => {
    const style = fc.record({
      width: fc.integer({ min: 1, max: 200 }),
      lineEnd: fc.constantFrom("\n", "\r\n", "\r", " ", "\\n", "\n\n", " \t\n", ""),
      margin: fc.constantFrom("", "  ", "> ", "\t"),
      comment: fc.constantFrom("", "\nsubject=CN = x\n", "\nBag Attributes\n  localKeyID: 01\n", "\n---\n"),
    });
    const blocks = [
      ["CERTIFICATE", site.der],
      ["CERTIFICATE", ca.der],
      ["PRIVATE KEY", pkcs8],
    ];
    const property = fc.asyncProperty(fc.tuple(style, style, style), async (styles) => {
      const text = styles.map(
        ({ width, lineEnd, margin, comment }, index) =>
          comment + eachLine(armor(...blocks[index], width), (line) => margin + line).replaceAll("\n", lineEnd),
      );
      expect(summary(await read(text.join("")))).toEqual(EXPECTED);
    });
    await fc.assert(property, { numRuns: 300 });
  });

  test("a finding names its file, once for each code", async () => {
    expect((await read(crlf(ALL))).findings).toEqual([{ code: "crlf", message: "drop: CRLF line ends" }]);
  });

  test("armor writes canonical PEM at every length", () => {
    for (let length = 1; length < 100; length++) {
      const der = site.der.subarray(0, length);
      expect(canonicalArmor("CERTIFICATE", der)).toBe(armor("CERTIFICATE", der));
    }
  });
});

describe("a file without material is skipped", () => {
  const [begin, line] = site.pem.split("\n");
  const end = "-----END CERTIFICATE-----";
  test.each([
    ["empty", ""],
    ["prose", "Keys and certificates\n"],
    ["a serial number", "01\n"],
    ["a licence", "MIT License\n"],
    ["a checksum", `${site.sha256}\n`],
    ["an error page", "<html><h1>503</h1></html>"],
    ["a Markdown rule", "Title\n-----"],
    ["markers in a sentence", `Paste all from ${begin} to ${end} into the form.\n`],
    ["a lone marker in a sentence", `The file starts with ${begin}.`],
    ["a marker as the last line", `The file starts with:\n${begin}\n`],
    ["a template", `Order:\n${begin}\n(your certificate)\n${end}\n${begin}\nintermediate\n${end}\n`],
    ["an elided example", `For example:\n${begin}\n${line}\n...\n${end}\n`],
    ["a README that quotes a Secret", `# Use\n\nLike this:\n\n    tls.crt: ${base64(site.pem).slice(0, 40)}...\n`],
    ["a PDF", `%PDF-1.7\n(${begin}) Tj (${line}) Tj`],
    ["a PNG", Buffer.from("89504e470d0a1a0a0000000d49484452", "hex")],
    ["an SSH key", SSH],
    ["a CRL", fixture("other/crl.pem")],
    ["a DER CRL", Buffer.from(fixture("other/crl.pem").toString().replace(/-.*-/g, ""), "base64")],
    ["a DER public key", createPublicKey(site.key).export({ type: "spki", format: "der" })],
    ["other JSON", '{"order": 12, "id": "MDEyMzQ1Njc4OQ==", "flag": "MA=="}'],
    ["other YAML", "name: shop\nhosts:\n  - www.example.test\n"],
  ])("%s", async (_, content) => {
    const material = await read(content);
    expect(summary(material)).toEqual(holding([]));
    expect(material.skipped).toEqual(["drop"]);
  });
});

describe("damaged text refuses the source", () => {
  const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
  test.each([
    ["a block cut short, and another appended", site.pem.slice(0, 200) + ca.pem, "block 1 is damaged"],
    ["a marker cut short, and another appended", `${site.pem}-----BEG\n${ca.pem}`, "inside a BEGIN line"],
    ["a cut after comments", `Bag Attributes\n${site.pem.slice(0, 40)}`, "no matching END line"],
    ["an empty block among real ones", `# One\n-----BEGIN CERTIFICATE-----\n# Two\n${ca.pem}`, "block 1 is damaged"],
    ["a lost start", site.pem.slice(100) + ca.pem, "no BEGIN line"],
    ["a lost dash", ca.pem + site.pem.slice(1), "five plain dashes"],
    ["typographic dashes", site.pem.replaceAll("-----", "—–"), "five plain dashes"],
    ["a lost line", ca.pem + site.pem.split("\n").toSpliced(3, 1).join("\n"), "block 2 is damaged"],
    ["a stray character", site.pem.replace("\nM", "\nM!"), "base64 is not valid"],
    ["an empty block", "-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----\n", "base64 is not valid"],
    ["another END label", site.pem.replace("END CERTIFICATE", "END PRIVATE KEY"), "no matching END line"],
    ["bytes after the DER", armor("CERTIFICATE", bytes(site.der, "junk")), "stray bytes"],
    ["DER appended to PEM", bytes(site.pem, ca.der), "binary DER"],
  ])("%s", async (_, content, words) => {
    const { code, message } = await refusalOf(read(content));
    expect(code).toBe("malformed");
    expect(message).toMatch(/^drop\b/);
    expect(message).toContain(words);
  });
});
