// Each format as a destination: what is written is read back, so that guards, adoption and rollback work on it.
import { readFileSync } from "node:fs";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { render } from "../../src/formats/render.ts";
import { canonicalOf } from "../canon/support.ts";
import { authority, crlf, issue, pems, tlv } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

beforeEach(() => {
  vi.stubEnv("PASSWORD", "changeit");
});
afterEach(() => vi.unstubAllEnvs());

const password = "env:PASSWORD";
const [older, leaf, renewed] = [site(100), site(50), site(1)];
const otherRoot = authority("Other Root");
const syncOf = (kind, settings) => ({ kind, to: [{ secret: "store:shop", ...settings }] });
const stored = (shop) => readFileSync(shop.path("store/shop"), "base64");
const rendered = async (text, kind, format, options = {}) =>
  render(await canonicalOf(text, { kind }), format, { ...options, binary: true });

const LIVES = {
  certificate: { first: combined(leaf), next: combined(renewed), bad: combined(older), code: "older_than_stored" },
  bundle: {
    first: pems(root, issuing),
    next: pems(root, issuing, otherRoot),
    bad: otherRoot.pem,
    code: "would_shrink",
  },
};

describe.each([
  ["certificate", { format: "jks", password }],
  ["certificate", { format: "jks", password, alias: "Tomcat" }],
  ["certificate", { format: "pfx", password, alias: "Tomcat" }],
  ["certificate", { format: "der" }],
  ["certificate", { format: "pkcs7" }],
  ["certificate", { fields: { store: "jks", leaf: "der", all: "pkcs7" }, password }],
  ["bundle", { format: "jks" }],
  ["bundle", { format: "jks", password }],
  ["bundle", { format: "truststore" }],
  ["bundle", { format: "truststore", password }],
  ["bundle", { format: "pkcs7" }],
  ["bundle", { fields: { jks: "jks", p12: "truststore" }, password }],
])("kind %s as %j", (kind, settings) => {
  const { first, next, bad, code } = LIVES[kind];

  test("is written once, guarded, renewed and rolled back", async () => {
    const shop = project(syncOf(kind, settings)).drop(first);
    await shop.writes();
    const firstValue = stored(shop);
    await shop.drop(crlf(first)).idles();
    expect((await shop.run("status")).status).toBe(0);
    await shop.drop(bad).refuses(code);

    const { events } = await shop.drop(next).sync();
    expect(events("written")).toHaveLength(1);
    expect(events("warning")).toEqual([]);
    expect(stored(shop)).not.toBe(firstValue);

    shop.configure({ ...syncOf(kind, settings), paused: true });
    expect((await shop.run("rollback", "--only", "shop")).status).toBe(0);
    expect(stored(shop)).toBe(firstValue);
  });
});

describe("root", () => {
  const moved = issue("www.example.test", otherRoot, { days: [-1, 364] });

  test("follows the leaf to another CA, even where it was adopted", async () => {
    const shop = project(syncOf("certificate", { format: "root", adopt: true }), { "store/shop": crlf(root.pem) });
    await shop.drop(pems(leaf, issuing, root)).idles();
    await shop.drop(pems(renewed, issuing, root)).idles();
    await shop.drop(pems(moved, otherRoot)).writes();
    expect(shop.read()).toBe(otherRoot.pem);
  });

  test("is rolled back with its leaf", async () => {
    const to = [{ secret: "store:shop" }, { secret: "store:root", format: "root" }];
    const shop = project({ to });
    await shop.drop(combined(leaf) + root.pem).writes();
    await shop.drop(pems(moved, otherRoot) + moved.keyPem).writes();
    expect((await shop.configure({ to, paused: true }).run("rollback", "--only", "shop")).status).toBe(0);
    expect(shop.read("store/root")).toBe(root.pem);
  });

  test("is refused when the source lacks it, and is a self-signed leaf itself", async () => {
    const shop = project(syncOf("certificate", { format: "root" }));
    expect(await shop.drop(combined(leaf)).refuses("chain_incomplete")).toContain(root.subject);
    const own = issue("www.example.test");
    await shop.drop(own.pem).writes();
    expect(shop.read()).toBe(own.pem);
  });
});

describe("adoption", () => {
  async function adopting(kind, settings, source, value) {
    return project(syncOf(kind, { ...settings, adopt: true }), { "store/shop": await value }).drop(source);
  }

  test("keeps a keystore under any alias, unless another is asked for", async () => {
    const theirs = rendered(combined(leaf), "certificate", "jks", { password: "changeit", alias: "tomcat" });
    await (await adopting("certificate", { format: "jks", password }, combined(leaf), theirs)).idles();
    await (await adopting("certificate", { format: "jks", password, alias: "jetty" }, combined(leaf), theirs)).writes();
  });

  test.each(["jks", "truststore"])("keeps a bundle's %s that has the password", async (format) => {
    const { certificates } = await canonicalOf(pems(root, issuing), { kind: "bundle" });
    const reordered = { kind: "bundle", certificates: certificates.toReversed() };
    const theirs = render(reordered, format, { password: "changeit", binary: true });
    await (await adopting("bundle", { format, password }, pems(root, issuing), theirs)).idles();
  });

  test("replaces PKCS#12 in which Java would trust nothing", async () => {
    const theirs = await rendered(root.pem, "bundle", "truststore");
    // Changes the identifier of Java's attribute into one that means nothing.
    const trustedUsage = Buffer.from("6086480186f966adca7b0101", "hex");
    theirs[theirs.indexOf(trustedUsage) + trustedUsage.length - 1] = 9;
    await (await adopting("bundle", { format: "truststore" }, root.pem, theirs)).writes();
  });
});

describe("what is somebody else's stays", () => {
  const ofSite = (format) => () => rendered(combined(leaf), "certificate", format);
  const ofCas =
    (format, options = {}) =>
    () =>
      rendered(pems(root, otherRoot), "bundle", format, options);

  test.each([
    ["a JKS of CAs", "certificate", "jks", ofCas("jks")],
    ["a truststore", "certificate", "pfx", ofCas("truststore")],
    ["a PFX", "certificate", "jks", ofSite("pfx")],
    ["PKCS#7 of CAs", "certificate", "pkcs7", ofCas("pkcs7")],
    ["a key in DER", "certificate", "der", () => leaf.key.export({ type: "pkcs8", format: "der" })],
    ["several roots", "certificate", "root", ofCas("bundle")],
    ["an intermediate", "certificate", "root", () => issuing.pem],
    ["a JKS with a key", "bundle", "jks", ofSite("jks")],
    ["a PFX", "bundle", "truststore", ofSite("pfx")],
    ["a site's PKCS#7", "bundle", "pkcs7", ofSite("pkcs7")],
    ["a JKS with another password", "bundle", "jks", ofCas("jks", { password: "other" })],
    ["a truststore with another password", "bundle", "truststore", ofCas("truststore", { password: "other" })],
  ])("%s, under kind %s and format %s", async (_, kind, format, value) => {
    const source = kind === "bundle" ? pems(root, otherRoot, issuing) : combined(renewed) + root.pem;
    await project(
      syncOf(kind, { format, password: kind === "certificate" && format === "jks" ? password : undefined }),
      { "store/shop": await value() },
    )
      .drop(source)
      .refuses("foreign_content");
  });
});

test.each(["jks", "truststore"])("an adopted bundle's %s does not lose its password", async (format) => {
  const theirs = await rendered(root.pem, "bundle", format, { password: "changeit" });
  const sync = { ...syncOf("bundle", { format, adopt: true }), passwords: password };
  await project(sync, { "store/shop": theirs }).drop(pems(root, otherRoot)).refuses("would_lose_password");
});

test("a revocation list in PKCS#7 is not dropped in silence", async () => {
  const oid = (last) => tlv(6, Buffer.from("2a864886f70d0107", "hex"), [last]);
  const lists = tlv(0xa1, tlv(0x30));
  const signedData = tlv(0x30, tlv(2, [1]), tlv(0x31), tlv(0x30, oid(1)), tlv(0xa0, root.der), lists, tlv(0x31));
  const shop = project(syncOf("bundle", { format: "pkcs7" }), {
    "store/shop": tlv(0x30, oid(2), tlv(0xa0, signedData)),
  });
  expect(await shop.drop(pems(root, otherRoot)).refuses("foreign_content")).toContain("X509 CRL");
});

test.each([
  ["bundle", { format: "jks", alias: "ca" }],
  ["certificate", { format: "der", alias: "site" }],
  ["certificate", { format: "jks", alias: "two\nlines" }],
])("kind %s as %j has an alias that it cannot take", async (kind, settings) => {
  const { status, stderr } = await project(syncOf(kind, settings)).run("validate");
  expect(stderr).toContain("alias");
  expect(status).toBe(2);
});
