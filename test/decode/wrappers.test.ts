import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { authority, crlf } from "../support/pki.ts";
import { base64, codesOf, derOf, fixture, holding, pkcs8Of, read, refusalOf, summary, zip } from "./support.ts";

const [leaf, ca, key] = ["rsa.crt", "issuing.crt", "rsa.key"].map((path) => fixture(path).toString());
const ALL = leaf + ca + key;
const PFX = fixture("pkcs12/aes.p12");
const SITE = holding([derOf("rsa.crt"), derOf("issuing.crt")], [pkcs8Of("rsa.key")]);

const secret = (data, metadata = {}) => ({ apiVersion: "v1", kind: "Secret", metadata, data });
const TLS = { "ca.crt": "", "tls.crt": base64(leaf + ca), "tls.key": base64(key) };
const stale = JSON.stringify(secret({ "ca.crt": base64(authority("Removed CA").pem) }));
const APPLIED = secret(TLS, { annotations: { "kubectl.kubernetes.io/last-applied-configuration": stale } });
const OWN = JSON.stringify({ certificate: leaf, chain: ca, private_key: key });

async function expectSite(_, content) {
  const material = await read(content, "secret");
  expect(summary(material)).toEqual(SITE);
  expect(codesOf(material)).toContain("unpacked");
}

describe("base64", () => {
  test.each([
    ["of PEM", base64(ALL)],
    ["of UTF-16", base64(Buffer.from(`\ufeff${ALL}`, "utf16le"))],
    ["wrapped", crlf(base64(PFX).replace(/.{76}/g, "$&\n"))],
    ["URL-safe without padding", PFX.toString("base64url")],
    ["of files joined afterwards", [leaf, `${ca}\n`, `${key}\n\n`].map(base64).join("\n")],
    ["of a keystore", base64(fixture("keystores/site.jks"))],
    ["of a zip", base64(zip({ "site.pem": ALL }))],
    ["of JSON", base64(OWN)],
    ["twice", base64(base64(ALL))],
    ["saved as UTF-16", Buffer.from(`\ufeff${base64(PFX)}\r\n`, "utf16le")],
  ])("%s", expectSite);

  test("with a stray character is refused", async () => {
    const text = base64(ALL);
    expect((await refusalOf(read(`${text.slice(0, 99)}*${text.slice(99)}`))).code).toBe("malformed");
  });
});

describe("JSON", () => {
  test.each([
    ["our own", OWN],
    ["Vault PKI", JSON.stringify({ data: { certificate: leaf.trim(), ca_chain: [ca], private_key: key } }, null, 2)],
    ["ACM export", JSON.stringify({ Certificate: leaf, Chain: ca, PrivateKey: `${fixture("keys/rsa-pbkdf2.pem")}` })],
    ["Key Vault", JSON.stringify({ contentType: "application/x-pkcs12", value: base64(PFX) })],
    ["a Kubernetes Secret, less kubectl's stale copy", JSON.stringify(APPLIED)],
    ["within JSON", JSON.stringify({ SecretString: OWN })],
    ["a lone string", JSON.stringify(ALL)],
    ["with every optional escape", OWN.replaceAll("/", "\\/").replaceAll("+", "\\u002B").replaceAll("\\n", "\\r\\n")],
    ["one document a line", [leaf, ca, key].map((pem) => JSON.stringify({ pem })).join("\n")],
    ["with PEM pasted in raw", `{"pem": "${ALL}"}`],
    ["with a byte order mark", `\ufeff${OWN}`],
  ])("%s", expectSite);

  test("beside raw PEM loses neither", async () => {
    expect(summary(await read(`${JSON.stringify({ leaf })}\n${ca}${key}`))).toEqual(SITE);
  });

  test("a refusal names the field", async () => {
    const { message } = await refusalOf(read(JSON.stringify({ certificate: leaf, chain: ca.slice(0, 99) })));
    expect(message).toMatch(/^drop, field chain, block 1 is damaged/);
  });
});

describe("YAML", () => {
  const values = { tls: { certificates: [leaf, ca], key } };
  test.each([
    ["a Kubernetes Secret, less kubectl's stale copy", stringify(APPLIED)],
    ["with CRLF and a comment", crlf(`# Exported\n---\n${stringify(secret(TLS))}`)],
    [
      "several documents",
      Object.entries(TLS)
        .map(([name, value]) => `---\n${stringify(secret({ [name]: value }))}`)
        .join(""),
    ],
    ...["BLOCK_LITERAL", "BLOCK_FOLDED", "QUOTE_DOUBLE", "QUOTE_SINGLE"].map((defaultStringType) => [
      defaultStringType,
      stringify(values, { defaultStringType, defaultKeyType: "PLAIN", lineWidth: 30 }),
    ]),
    [
      "with CR, tabs and non-breaking spaces",
      stringify(secret(TLS)).replaceAll("\n  ", "\r\t").replaceAll(" ", "\u00a0"),
    ],
    ["in a Markdown fence", ["```yaml", stringify(secret(TLS)), "```"].join("\n")],
    ["flow style", stringify(secret(TLS), { collectionStyle: "flow" })],
    ["PEM and base64 side by side", stringify({ stringData: { chain: leaf + ca }, data: { key: base64(key) } })],
    ["binary", `pfx: !!binary |\n  ${base64(PFX).replace(/.{76}/g, "$&\n  ")}\n`],
    ["aliases, which are not followed", `a: &a ${base64(PFX)}\nb: &b [*a, *a]\nc: [*b, *b]\n`],
  ])("%s", expectSite);

  test("that is not valid is refused, if it hides material", async () => {
    expect((await refusalOf(read(`data:\n  tls.crt: ${base64(leaf)}\n tls.key: [`))).code).toBe("malformed");
  });
});

describe("zip", () => {
  test.each([
    ["deflated", zip({ "Plain/www.crt": leaf, "chain.cer": derOf("issuing.crt"), key, README: "How to install" })],
    ["stored", zip({ "site.pem": ALL }, { level: 0 })],
    ["zip64", fixture("other/zip64.zip")],
    ["streamed", fixture("other/streamed.zip")],
    ["nested", zip({ "inner.zip": zip({ "site.pfx": PFX }) })],
    ["from macOS", zip({ "site/": "", "site/a.pem": ALL, "__MACOSX/site/._a.pem": leaf.slice(0, 99), "._b": "-" })],
    ["with a Word document", zip({ ALL, "a.docx": zip({ "[Content_Types].xml": "", text: leaf.slice(0, 99) }) })],
  ])("%s", expectSite);

  const patched = (archive, from, to) => Buffer.from(archive.toString("latin1").replaceAll(from, to), "latin1");

  test("entries of the same name are all read", async () => {
    const archive = patched(zip({ "name-1": leaf + ca, "name-2": key }), "name-2", "name-1");
    expect(summary(await read(archive))).toEqual(SITE);
  });

  test("places and findings name the entry, safely", async () => {
    const { certificates, findings } = await read(zip({ "www\x1b.crt": crlf(leaf) }));
    expect(certificates[0].place).toBe("drop/www\\u{1b}.crt, block 1");
    expect(findings[0]).toEqual({ code: "crlf", message: "drop/www\\u{1b}.crt: CRLF line ends" });
  });

  test("a wrong checksum is refused", async () => {
    const archive = patched(zip({ "a.pem": `# one\n${leaf}` }, { level: 0 }), "# one", "# two");
    expect((await refusalOf(read(archive))).message).toMatch(/^drop\/a.pem is damaged: .*checksum/);
  });

  test("encryption is refused by name", async () => {
    const { code, message } = await refusalOf(read(fixture("other/encrypted.zip"), "secret"));
    expect(code).toBe("unsupported");
    expect(message).toContain("zip encryption");
  });
});
