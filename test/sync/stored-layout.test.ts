// What a stored value has besides its material stays, or the write is refused.
import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { trustedEntry, writeJks } from "../../src/formats/jks-writer.ts";
import { inspectValue } from "../../src/inspect/value.ts";
import { isPlainName } from "../../src/model/text.ts";
import { materialOf } from "../canon/support.ts";
import { armor, authority, crlf, issue, jsonFormat, pems, tlv } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const api = site(50, { subject: "api.example.test" });
const storing = (stored, destination, sync = {}) =>
  project({ to: [{ secret: "store:shop", ...destination }], ...sync }, { "store/shop": stored }).drop(
    combined(renewal),
  );
const CRL = armor("X509 CRL", tlv(0x30, Buffer.from(root.der)));

function setPassword(value) {
  vi.stubEnv("SHOP_PASSWORD", value);
  onTestFinished(() => vi.unstubAllEnvs());
  return "env:SHOP_PASSWORD";
}

const NOT_OURS = [
  ["a setting", (pem) => `DB_PASSWORD=hunter2\n${pem}`],
  ["a setting after it", (pem) => `${pem}token: hunter2\n`],
  ["a setting beside a cut block", (pem) => `${pem.slice(0, -60)}\nDB_PASSWORD=hunter2\n`],
  ["a setting in UTF-16", (pem) => Buffer.from(`\ufeffDB_PASSWORD=hunter2\n${pem}`, "utf16le")],
  ["a YAML document", (pem) => `password: hunter2\ntls: |\n${pem.replace(/^/gm, "  ")}`],
  ["a revocation list", (pem) => pem + CRL],
  [
    "an OpenVPN key",
    (pem) => `${pem}-----BEGIN OpenVPN Static key V1-----\n${"e6".repeat(16)}\n-----END OpenVPN Static key V1-----\n`,
  ],
  ["a password in a comment", (pem) => `#password=hunter2\n${pem}`],
  ["a short block", (pem) => `-----BEGIN TOKEN-----\nhunter2\n-----END TOKEN-----\n${pem}`],
  ["a client CA", (pem) => pem + authority("Client CA").pem],
  ["another key", (pem) => pem + api.keyPem],
  ["another site", (pem) => pem + combined(api)],
];

test.each(NOT_OURS)("%s is not erased", async (_, around) => {
  const shop = storing(around(combined(current)), { format: "combined" }, { select: "www.example.test" });
  expect(await shop.refuses("foreign_content")).not.toContain("hunter2");
});

test("notes around the PEM may go", () =>
  storing(`# Renewed by ops\nBag Attributes\n    localKeyID: 01\n${combined(current)}`, {
    format: "combined",
  }).writes());

test("an earlier leaf and its key, and other issues of the chain's CAs, may go", () => {
  const oldRoot = authority("Old Root");
  const cas = [authority(issuing.subject, root), root, authority(root.subject, oldRoot, { key: root.key }), oldRoot];
  return storing(combined(current) + pems(...cas) + combined(site(200)), { format: "combined" }).writes();
});

describe("in place", () => {
  async function accepted(value, destination = { format: "combined" }) {
    const shop = storing(value, destination, { from: "store:shop" });
    expect((await shop.sync()).status).toBe(0);
    return shop;
  }

  test.each(NOT_OURS)("%s is left as it is", async (_, around) => {
    const shop = await accepted(combined(current));
    await shop.put({ "store/shop": around(combined(renewal)) }).refuses("would_lose_material");
  });

  test.each([
    ["an error page", "<html><body>Error: code=502</body></html>"],
    ["an API's error", '{"errors":["permission denied"]}'],
    ["another site alone", combined(api)],
    ["a cut value", combined(renewal).slice(0, -60)],
  ])("%s is undone", async (_, delivery) => {
    const shop = await accepted(combined(current));
    expect((await shop.put({ "store/shop": delivery }).sync()).status).toBe(1);
    expect(shop.read()).toBe(combined(current));
  });

  test("a CA that is added to a chain field stays, and a renewal's other chain is taken", async () => {
    const value = (leaf, ...cas) => JSON.stringify({ crt: leaf.pem, key: leaf.keyPem, ca: pems(...cas) });
    const shop = await accepted(value(current, issuing), {
      fields: { crt: "certificate", key: "private_key", ca: "chain" },
    });
    shop.put({ "store/shop": value(current, issuing, root, authority("Next Root")) });
    expect(await shop.refuses("would_lose_material")).toContain("Next Root");
    const nextCa = authority("Next CA", root);
    const next = issue(current.subject, nextCa, { days: [-1, 90] });
    await shop.put({ "store/shop": value(next, issuing, nextCa, root) }).writes();
    expect(shop.read()).toBe(value(next, nextCa));
  });
});

test("a key-first file keeps its order, with `keyFirst`", async () => {
  const keyFirst = (leaf) => leaf.keyPem + pems(leaf, issuing);
  expect(await storing(keyFirst(current), { format: "combined" }).refuses("foreign_content")).toContain("keyFirst");
  const shop = storing(keyFirst(current), { format: "combined", keyFirst: true });
  await shop.writes();
  expect(shop.read()).toBe(keyFirst(renewal));
});

test.each([
  ["no password", () => undefined],
  ["an empty one", () => "drops:empty"],
])("an encrypted key does not become plain with %s", async (_, password) => {
  const encrypted = current.key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "secret" });
  const destination = { format: "combined", password: password() };
  const shop = storing(pems(current, issuing) + encrypted, destination, { passwords: setPassword("secret") });
  await shop.put({ "drops/empty": "\n" }).refuses("would_lose_password");
});

describe("aliases", () => {
  const keystoreOf = async (shop) => (await inspectValue(readFileSync(shop.path("store/shop")), ["secret"])).keystore;

  test.each(["pfx", "jks"])("the key's stays in a renewed %s", async (format) => {
    const destination = { secret: "store:shop", format, password: setPassword("secret") };
    const shop = project({ to: [{ ...destination, alias: "tomcat" }] });
    await shop.drop(combined(current)).writes();
    await shop.configure({ to: [destination] }).idles();
    const { events } = await shop.drop(combined(renewal)).sync();
    expect([events("written").length, events("warning")]).toEqual([1, []]);
    expect((await keystoreOf(shop)).aliases).toEqual(["tomcat"]);
    await shop.idles();
  });

  test("those of a truststore stay, and pass to a reissued CA", async () => {
    const [first, second] = (await materialOf(pems(root, issuing))).certificates;
    const stored = writeJks([trustedEntry("corp-root", first), trustedEntry("corp-ca", second)], "");
    const [reissued, added] = [authority(issuing.subject, root, { key: issuing.key }), authority("Added")];
    const shop = storing(stored, { format: "jks" }, { kind: "bundle" }).drop(pems(root, reissued, added));
    await shop.writes();
    expect(Object.fromEntries((await keystoreOf(shop)).trustedAliases)).toEqual({
      [root.sha256]: ["corp-root"],
      [reissued.sha256]: ["corp-ca"],
      [added.sha256]: [added.sha256],
    });
    await shop.idles();
  });

  test("a JKS with a key needs a password", async () => {
    const { status, stderr } = await storing("", { format: "jks" }).run("validate");
    expect([status, stderr]).toEqual([2, expect.stringContaining("needs a `password`")]);
  });
});

describe("a lone key or chain", () => {
  const part = (format) => ({ secret: `store:${format}`, format });
  const THEIRS = { private_key: api.keyPem, chain: authority("Their CA", authority("Their Root")).pem };

  test.each(Object.entries(THEIRS))(
    "of another site is not replaced by a new %s destination",
    async (format, theirs) => {
      const shop = project({ to: [part("certificate")] }).drop(combined(current));
      await shop.writes();
      shop.put({ [`store/${format}`]: theirs });
      await shop.configure({ to: [part("certificate"), part(format)] }).refuses("foreign_content");
      await shop.drop(combined(renewal)).refuses("foreign_content");
      await shop.configure({ to: [part(format)] }).refuses("foreign_content");
    },
  );

  test("that we wrote is renewed, with no leaf to go by", async () => {
    const nextCa = authority("Next CA", authority("Next Root"));
    const next = issue(current.subject, nextCa, { days: [-1, 90] });
    const shop = project({ to: [part("private_key"), part("chain")] });
    await shop.drop(combined(current)).writes();
    expect(await shop.drop(pems(next, nextCa) + next.keyPem).writes()).toHaveLength(2);
  });

  test("that a kill left behind its leaf is renewed, since history shows whose it is", async () => {
    const files = { "store/certificate": current.pem, "store/private_key": current.keyPem };
    const shop = project({ to: [part("certificate")] }, files).drop(combined(renewal));
    await shop.writes();
    await shop.configure({ to: [part("certificate"), part("private_key")] }).writes();
    expect(shop.read("store/private_key")).toBe(renewal.keyPem);
  });

  test("that fits the stored leaf is renewed, whoever wrote it", async () => {
    const files = { "store/fullchain": pems(current, issuing), "store/private_key": crlf(current.keyPem) };
    const shop = project({ to: [part("fullchain"), part("private_key")] }, files);
    expect(await shop.drop(combined(renewal)).writes()).toHaveLength(2);
  });
});

describe("text from a value", () => {
  test("is not printed when a key is a field's name", async () => {
    const stored = JSON.stringify({ ...JSON.parse(jsonFormat(current, issuing)), [api.keyPem]: api.pem });
    expect(await storing(stored, {}).refuses("foreign_content")).not.toContain(api.keyPem.split("\n")[2].slice(0, 20));
  });

  test.each(["tls.crt", "DB_PASSWORD", "sslCertificatePrivateKey", "/servers/0/ca-2024", "clé privée", "x509_cert"])(
    "is printed when it is a name like %s",
    (name) => expect(isPlainName(name)).toBe(true),
  );

  test.each([
    "MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg",
    "3f9a1c7e5b2d8046a1e9c3b7d5f20481",
    "6f1e2d3c-4b5a-4978-8a6b-5c4d3e2f1a0b",
    "user=app;password=hunter2",
    "two\nlines",
  ])("is not printed when it is %j", (text) => expect(isPlainName(text)).toBe(false));
});
