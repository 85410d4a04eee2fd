import { createHash, createPublicKey } from "node:crypto";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { armor, crlf } from "../support/pki.ts";
import { base64, codesOf, derOf, fixture, holding, pkcs8Of, read, refusalOf, summary, zip } from "./support.ts";

const [leaf, ca, key] = ["rsa.crt", "issuing.crt", "rsa.key"].map((path) => fixture(path).toString());
const ALL = leaf + ca + key;
const DERS = [derOf("rsa.crt"), derOf("issuing.crt"), pkcs8Of("rsa.key")];
const SITE = holding(DERS.slice(0, 2), [DERS[2]]);
const CHAIN = holding(DERS.slice(0, 2));
const PFX = base64(fixture("pkcs12/aes.p12"));
const ROOT = base64(derOf("root.crt"));

const wrap = (text, lineEnd, width = 64) => text.match(new RegExp(`.{1,${width}}`, "g")).join(lineEnd);
const hex = (content) => Buffer.from(content).toString("hex");
const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const utf16 = (text) => Buffer.from(text, "utf16le");

async function expectSite(_, content) {
  expect(summary(await read(content, "secret"))).toEqual(SITE);
}

describe("values in a file of settings", () => {
  test.each([
    [".env with PEM and a base64 key", `TLS_CERT="${(leaf + ca).replaceAll("\n", "\\n")}"\nTLS_KEY=${base64(key)}\n`],
    [".env with a PFX", `TLS_PORT=443\nTLS_PFX=${PFX}\nTLS_HOST=shop\n`],
    [".env with PEM and DER in base64", `CHAIN=${base64(leaf + ca)}\nKEY=${base64(DERS[2])}`],
    [".env in UTF-16", utf16(crlf(`\ufeff# TLS\nTLS_PFX='${PFX}' # renewed\n`))],
    ["shell exports", DERS.map((der, index) => `export PART_${index}=${base64(der)}\n`).join("")],
    ["tfvars", `region = "eu-west-1"\ntls = {\n  pfx = "${PFX}"\n}\n`],
    ["a heredoc", `pfx = <<-EOT\n  ${wrap(PFX, "\n  ")}\nEOT\nport = 443\n`],
    ["properties", `! TLS\nserver.ssl.store=${wrap(PFX, "\\\n    ", 200).replaceAll("=", "\\=")}\nserver.port=1\n`],
    ["INI", `[tls]\n; the shop\npfx: ${wrap(PFX, "\n\t", 76)}\nport = 443\n`],
    ["escaped line breaks", `PFX="${wrap(PFX, "\\n")}"`],
    ["URL-safe", `PFX=${fixture("pkcs12/aes.p12").toString("base64url")}\nA=\n`],
    ["a list", `parts = [${DERS.map((der) => `"${base64(der)}"`)}]`],
    ["a keystore", `JKS=${base64(fixture("keystores/site.jks"))}`],
    ["a zip", `ZIP=${base64(zip({ ALL }))}\nexport A=1\n`],
    ["gzip", `GZ=${base64(gzipSync(ALL))}\nexport A=1\n`],
    ["PEM after its attributes", `PEM=${base64(`Bag Attributes\n  friendlyName: Société\n${ALL}`)}`],
    ["a Compose file", `services:\n  shop:\n    environment:\n      - TLS_PFX=${PFX}\n`],
    ["a base64: prefix", `base64:${PFX}\n`],
    ["a base64: prefix in JSON", JSON.stringify({ store: `base64:${PFX}` })],
    ["a base64: prefix in a setting", `ssl.pem=base64:${base64(ALL)}`],
    ["a data URL", `data:application/x-pkcs12;base64,${PFX}`],
  ])("%s", expectSite);

  test.each(['KEY="value"', "KEY=value", "KEY=", "host = a", "export A=1", "EOT", "[next]"])(
    "a value without padding does not run on into %s",
    async (next) => {
      const der = pkcs8Of("ed25519.key");
      const pem = fixture("ed25519.key").toString().padEnd(144, "\n");
      for (const value of [base64(der), base64(pem), wrap(base64(pem), "\n"), hex(der)]) {
        expect(summary(await read(`A=${value}\n${next}\n`))).toEqual(holding([], [der]));
      }
    },
  );

  test("a wrapped line that starts with two slashes is no comment", async () => {
    const text = base64(joined("# A comment.", Buffer.alloc(60, 0x20), Buffer.alloc(3, 0xff), "\n", ALL));
    expect(wrap(text, "\n", 96)).toContain("\n//");
    await expectSite("", `PEM="${wrap(text, "\n", 96)}"`);
  });

  test.each(["# A=%", "  ; a = %", '// a = "%"', "! a=%", "A=1 # was %", '/*\na = "%"\n*/', "<!-- <a>%</a> -->"])(
    "a value in the comment %j is reported and not read",
    async (comment) => {
      const material = await read(`PFX=${PFX}\n${comment.replace("%", ROOT)}\n`, "secret");
      expect(summary(material)).toEqual(SITE);
      expect(codesOf(material)).toContain("entry_skipped");
    },
  );

  test("tokens, hashes and public keys are no material", async () => {
    const lines = Array.from({ length: 3000 }, (_, index) => {
      const token = createHash("sha512").update(`${index}`).digest().fill(0x30, 0, 1);
      return `A=base64:${base64(token)}\nB=${hex(token)}\n`;
    });
    const dkim = base64(createPublicKey(key).export({ type: "spki", format: "der" })).slice(0, 250);
    await expectSite("", `${lines.join("")}DKIM="p=${dkim}"\n${ALL}`);
  });

  test("a value that is cut anywhere is refused", async () => {
    for (let length = 16; length < ROOT.replace(/=+$/, "").length; length++) {
      expect((await refusalOf(read(`${leaf}CA=${ROOT.slice(0, length)}`))).code, `cut at ${length}`).toBe("malformed");
    }
  });

  test.each([
    [`CA=${ROOT.slice(0, 200)}...\n`, []],
    [`It starts with ${ROOT.slice(0, 40)} and is long.\n`, ["material_skipped"]],
  ])("a shortened example is reported and passed over: %#", async (example, doubts) => {
    expect(codesOf(await read(example))).toEqual(["entry_skipped", "file_skipped", ...doubts]);
  });

  test("a value of many megabytes is read", async () => {
    await expectSite("", `PEM=${base64(ALL.padEnd(11_000_000, "\n"))}`);
  });

  test("a PFX without its password is refused", async () => {
    expect((await refusalOf(read(`${leaf}PFX=${PFX}\n`))).code).toBe("bad_password");
  });
});

describe("XML", () => {
  const metadata = (write, name = "ds:X509Certificate") => {
    const elements = DERS.slice(0, 2).map((der) => `<${name}>${write(base64(der))}</${name}>`);
    return `<?xml version="1.0"?>\n<md:EntityDescriptor xmlns:md="urn:x">${elements.join("")}</md:EntityDescriptor>\n`;
  };

  test.each([
    ["one line", metadata(String, "X509Certificate")],
    ["indented", crlf(metadata((text) => `\n    ${wrap(text, "\n    ", 76)}\n  `))],
    ["line ends as entities", metadata((text) => wrap(text, "&#13;\n"))],
    ["hex entities", metadata((text) => wrap(text, "&#xD;&#xA;").replaceAll("+", "&#x2B;"))],
    ["CDATA", metadata((text) => `<![CDATA[${wrap(text, "\n")}]]>`)],
    ["UTF-16", utf16(`\ufeff${metadata(String)}`)],
    ["in JSON", JSON.stringify({ saml: metadata((text) => wrap(text, "\n")) })],
    ["in base64", base64(metadata(String))],
    ["in other XML", `<a>${metadata(String).replaceAll("<", "&lt;").replaceAll(">", "&gt;")}</a>`],
    ["an attribute with PEM", `<tls chain="${(leaf + ca).replaceAll("\n", "&#10;")}"/>`],
    ["attributes with base64", `<tls leaf="${base64(DERS[0])}" ca="${base64(DERS[1])}"/>`],
  ])("%s", async (_, content) => {
    expect(summary(await read(content))).toEqual(CHAIN);
  });

  test.each([
    ["cut between two certificates", metadata(String).split("><ds:").slice(0, 2).join("><ds:")],
    ["with a lost line", metadata((text) => text.slice(0, 192) + text.slice(256))],
    ["with a lost first line", metadata((text) => text.slice(64))],
  ])("%s is refused", async (_, content) => {
    expect((await refusalOf(read(content))).code).toBe("malformed");
  });
});

describe("percent-encoding", () => {
  test.each([
    ["of a URL component", encodeURIComponent(ALL)],
    ["of a load balancer's header", ALL.replaceAll(" ", "%20").replaceAll("\n", "%0a")],
    ["of a form", new URLSearchParams({ pem: ALL, a: "b" }).toString()],
    ["of dashes too", encodeURIComponent(ALL).replaceAll("-", "%2D")],
    ["of line ends only", ALL.replaceAll("\n", "%0D%0A")],
    ["twice", encodeURIComponent(encodeURIComponent(ALL))],
    ["beside plain PEM", leaf + encodeURIComponent(ca) + key],
    ["in JSON", JSON.stringify({ header: `Hash=1;Chain="${encodeURIComponent(ALL)}"` })],
    ["of base64", encodeURIComponent(PFX)],
  ])("%s", expectSite);

  test("that is cut is refused", async () => {
    expect((await refusalOf(read(encodeURIComponent(ALL).slice(0, -99)))).code).toBe("malformed");
  });
});

describe("hex", () => {
  const bytes = hex(joined(...DERS));
  test.each([
    ["plain", bytes],
    ["in capitals, wrapped", crlf(`${wrap(bytes.toUpperCase(), "\n", 60)}\n`)],
    ["with colons", wrap(wrap(bytes, ":", 2), "\n    ", 45)],
    ["with spaces", wrap(bytes, " ", 2)],
    ["with dashes", wrap(bytes, "-", 2)],
    ["with 0x", DERS.map((der) => `0x${hex(der)}`).join("\n")],
    ["of a C array", `unsigned char a[] = { 0x${wrap(bytes, ", 0x", 2)} };`],
    ["of PEM", hex(`subject=CN = shop\n${ALL}`)],
    ["of a PFX in JSON", JSON.stringify({ value: hex(fixture("pkcs12/aes.p12")) })],
    ["in YAML", `ca: ${bytes}\n`],
  ])("%s", expectSite);

  test("that lost a digit is refused", async () => {
    expect((await refusalOf(read(hex(DERS[0]).slice(0, -1)))).code).toBe("malformed");
  });
});

describe("a block unlike the others", () => {
  test.each([
    ["without spaces", leaf + (ca + key).replaceAll(" ", "")],
    ["without the space after BEGIN", ALL.replaceAll("BEGIN ", "BEGIN")],
    ["without any white space", ALL.replace(/\s/g, "")],
    ["with underscores", leaf + ca.replaceAll(" ", "_") + key],
    ["with underscores, on one line", leaf + ca.replaceAll(" ", "_").replaceAll("\n", "") + key],
    ["with an invisible space", leaf + ca.replaceAll(" ", "\u200b") + key],
    ["with a made-up label", leaf + armor("ISSUING CA", DERS[1]) + key],
    ["without markers", leaf + ca.replace(/-----.*\n/g, "") + key],
    ["encrypted, without spaces", leaf + ca + fixture("keys/rsa-dek-info.pem").toString().replaceAll(" ", "")],
  ])("is read: %s", expectSite);

  test.each([
    ["ASCII after UTF-16", joined(utf16(`\ufeff${leaf}`), ca)],
    ["ASCII after UTF-16BE", joined(utf16(`\ufeff${leaf}`).swap16(), " ", ca)],
    ["base64 after UTF-16", joined(utf16(`\ufeff${leaf}`), ROOT)],
    ["UTF-16 of both byte orders", joined(utf16(`\ufeff${leaf}`), utf16(`\ufeff${ca}`).swap16())],
    ["ASCII that was once read as UTF-16", leaf + Buffer.from(ca).toString("utf16le")],
    ["EBCDIC", joined(leaf, Buffer.from("6060606060c2c5c7c9d540c3c5d9e3", "hex"))],
    ["DER after a comment", joined(leaf, "# Issuer\n", DERS[1])],
    [
      "an encrypted key with underscores",
      leaf +
        fixture("keys/rsa-dek-info.pem")
          .toString()
          .replace(/ (?=[RPK])/g, "_"),
    ],
  ])("is refused: %s", async (_, content) => {
    expect((await refusalOf(read(content, "secret"))).code).toBe("malformed");
  });
});
