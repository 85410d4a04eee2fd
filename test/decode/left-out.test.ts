// What a source contains that must not be published, or must not be passed over in silence.
import { describe, expect, test } from "vitest";
import { canonicalize } from "../../src/canon/canonical.ts";
import { decode } from "../../src/decode/decode.ts";
import { render } from "../../src/formats/render.ts";
import { armor, authority, crlf, issue, pems, tlv } from "../support/pki.ts";
import { base64, oid, read, refusalOf, sequence, zip } from "./support.ts";

const [root, other] = [authority("Root"), authority("Other Root")];
const leaf = issue("www.example.test", root);
const filesOf = (files) => Object.entries(files).map(([name, content]) => ({ name, bytes: Buffer.from(content) }));
const subjectsOf = ({ certificates }) => certificates.map(({ subject }) => subject.replace("CN=", ""));

describe("a distrusted CA", () => {
  const [server, email] = [oid("2b06010505070301"), oid("2b06010505070304")];
  const marked = (...settings) => armor("TRUSTED CERTIFICATE", Buffer.concat([other.der, sequence(...settings)]));
  const p11 = (mark, { pem }) => `[p11-kit-object-v1]\nlabel: "CA"\n${mark}\n${pem}\n`;

  test.each([
    ["rejected for servers", root.pem + marked(tlv(0xa0, server))],
    ["rejected and trusted for nothing", root.pem + marked(tlv(0xa0, email))],
    ["also there unmarked", pems(other, root) + marked(sequence(email), tlv(0xa0, server))],
    ["blocked by p11-kit", p11("x-distrusted: true", other) + p11("trusted: true", root)],
    ["blocked by p11-kit, with CRLF", crlf(p11("trusted: true", root) + p11("x-distrusted: true", other))],
  ])("is left out and named: %s", async (_, content) => {
    const material = await read(content);
    expect(subjectsOf(material)).toEqual(["Root"]);
    expect(material.findings).toContainEqual({ code: "distrust_dropped", message: expect.stringContaining("Other") });
  });

  test.each([marked(sequence(server), tlv(0xa0, email)), marked(sequence(server)), p11("x-distrusted: false", other)])(
    "is none where TLS may use it (%#)",
    async (content) => expect(subjectsOf(await read(content))).toEqual(["Other Root"]),
  );
});

describe("a key that is not read", () => {
  const setOf = async (files) =>
    canonicalize(await decode(filesOf({ "site.crt": leaf.pem, ...files })), { kind: "certificate", now: Date.now() });
  const jwk = JSON.stringify(leaf.key.export({ format: "jwk" }));
  const openSsh = armor("OPENSSH PRIVATE KEY", Buffer.concat([Buffer.from("openssh-key-v1\0"), root.der]));

  test.each([
    ["OpenSSH", { id: openSsh }],
    ["JWK", { "site.json": jwk }],
    ["JWK", { "site.json": JSON.stringify({ key: jwk }) }],
    ["JWK", { "order.zip": zip({ id: base64(jwk) }) }],
    ["SSH client", { id: "PuTTY-User-Key-File-3: ssh-rsa\n" }],
    ["encrypted", { secret: "$ANSIBLE_VAULT;1.1;AES256\n6231" }],
    ["site.key", { "site.key": "<html>403</html>" }],
    ["rest.7z", { "rest.7z": Buffer.from("377abcaf271c0004", "hex") }],
  ])("refuses a format with a place for it: %s (%#)", async (words, files) => {
    const set = await setOf(files);
    const refusal = expect.objectContaining({ code: "unsupported", message: expect.stringContaining(words) });
    for (const format of ["json", "combined"]) expect(() => render(set, format)).toThrow(refusal);
    expect(`${render(set, "fullchain")}`).toBe(leaf.pem);
    expect(`${render(await setOf({ ...files, pem: leaf.keyPem }), "private_key")}`).toBe(leaf.keyPem);
  });

  test.each([{ README: "Install the key." }, { "site.key": "" }, { jwks: jwk.replace(/,?"d":"[^"]+"/, "") }])(
    "is not suspected in %j",
    async (files) =>
      expect(JSON.parse(`${render(await setOf(files), "json")}`)).toEqual({ certificate: leaf.pem, chain: "" }),
  );
});

describe("mail", () => {
  const quoted = (text) => text.replaceAll("=", "=3D").replace(/[^\n]{40}(?!3?D)(?<!=)/g, "$&=\n");
  const part = (type, encoding, body) =>
    `Content-Type: text/${type}\nContent-Transfer-Encoding: ${encoding}\n\n${body}`;
  const multipart = (...parts) =>
    `Subject: Order\nContent-Type: multipart/mixed; boundary="----=_1"\n\n${parts.map((one) => `------=_1\n${one}\n`).join("")}------=_1--\n`;
  const both = pems(leaf, root);
  const html = `<p>${both.replaceAll("\n", "<br>\n").replaceAll("+", "&#43;")}</p>`;

  test.each([
    ["quoted-printable", crlf(`Subject: Order\n${part("plain", "quoted-printable", quoted(both))}`)],
    ["CR line ends", part("plain", "quoted-printable", quoted(both)).replaceAll("\n", "\r")],
    ["HTML", multipart(part("html", "quoted-printable", quoted(html)))],
    ["HTML in base64", multipart(part("html", "base64", base64(html).replace(/.{76}/g, "$&\n")))],
    ["mixed parts", multipart(part("plain", "quoted-printable", quoted(leaf.pem)), part("plain", "7bit", root.pem))],
  ])("is read: %s", async (_, content) => {
    expect(subjectsOf(await read(content))).toEqual(["www.example.test", "Root"]);
  });
});

describe("an office document", () => {
  const docx = (text) =>
    zip({ "[Content_Types].xml": "<Types/>", "word/document.xml": text.replace(/.*\n/g, "<w:p><w:t>$&</w:t></w:p>") });

  test.each([
    docx(root.pem),
    docx(root.pem.replaceAll("-----", "—–")),
    `{\\rtf1 ${root.pem.replaceAll("\n", "\\par\n")}}`,
  ])("with PEM is unsupported by its name (%#)", async (content) => {
    expect(await refusalOf(read(content))).toMatchObject({
      code: "unsupported",
      message: expect.stringContaining(".docx"),
    });
  });

  test("with a shortened example is skipped", async () => {
    const example = `Paste this:\n${root.pem.slice(0, 92)}...\n-----END CERTIFICATE-----\n`;
    expect((await read(docx(example))).skipped).toEqual(["drop"]);
  });
});

test("BCFKS is unsupported by its name", async () => {
  const data = sequence(sequence(oid("2a864886f70d01050d"), sequence()), tlv(4, Buffer.alloc(400)));
  const check = sequence(
    sequence(oid("2a864886f70d020b")),
    sequence(oid("2a864886f70d01050c")),
    tlv(4, Buffer.alloc(64)),
  );
  expect(await refusalOf(read(sequence(data, check)))).toMatchObject({
    code: "unsupported",
    message: expect.stringContaining("BCFKS"),
  });
});

test("among several sites' files, a leaf gets the issuer that came with it", async () => {
  const ours = authority("CA", root);
  const theirs = authority("CA", other, { key: ours.key, days: [-900, 4000] });
  const [shop, blog] = ["shop.example.test", "blog.example.test"].map((host) => issue(host, ours));
  const files = { "blog.crt": pems(blog, theirs), "blog.issuer.crt": theirs.pem, "shop.crt": pems(shop, ours) };
  const material = await decode(filesOf(files));
  const chainOf = (select) =>
    `${render(canonicalize(material, { kind: "certificate", select, now: Date.now() }), "chain")}`;
  expect([chainOf(shop.subject), chainOf(blog.subject)]).toEqual([ours.pem, theirs.pem]);
});
