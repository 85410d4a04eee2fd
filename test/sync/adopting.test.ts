// Secrets that were there before certcanon: pins, passwords and other people's layouts.
import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { findFormat } from "../../src/formats/table.ts";
import { heldIds, holdOf, markPartOf, materialId, pinIdentityOf } from "../../src/sync/destinations/identity.ts";
import { canonicalOf } from "../canon/support.ts";
import { crlf, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const reexport = (leaf) => pems(leaf, issuing, root) + leaf.traditionalKeyPem;
const base64 = (text) => Buffer.from(text).toString("base64");
const inPlace = (options, more = {}) => ({ from: "store:shop", to: [{ secret: "store:shop", ...options }], ...more });

/** A secret that is its own source, after the pass that adopts it. */
async function adopted(stored, options = { format: "combined" }, more = {}) {
  const shop = project(inPlace({ ...options, adopt: true }, more), {
    "store/shop": stored,
    "drops/password": "secret",
  });
  await shop.idles();
  return shop;
}

describe("a pin", () => {
  const original = crlf(combined(current));

  /** Version 1 is `original`, and `next` is current. Nothing is marked yet. */
  async function pinned(next, version = 1) {
    const slots = [{ format: findFormat("combined", "certificate") }];
    const adopt = { version, identity: pinIdentityOf(await canonicalOf(original), { slots }) };
    return project(inPlace({ format: "combined", adopt }), { "store/.versions/shop/1": original, "store/shop": next });
  }

  test("chooses the first accepted version", async () => {
    const shop = await pinned(reexport(current));
    expect(await shop.writes()).toMatchObject([{ reason: "restored" }]);
    expect(shop.read()).toBe(original);
    await shop.idles();
  });

  test("undoes nothing once it is stale, and does not bring its leaf back", async () => {
    const shop = await pinned(reexport(renewal));
    await shop.idles();
    const { events } = await shop.put({ "store/shop": original }).sync();
    expect(events("refused")).toMatchObject([{ code: "older_than_stored" }]);
    expect(shop.read()).toBe(reexport(renewal));
  });

  test("leaves the current bytes when its version is gone", async () => {
    const shop = await pinned(reexport(current), 7);
    await shop.idles();
    await shop.put({ "store/shop": original }).writes();
    expect(shop.read()).toBe(reexport(current));
  });

  test("never restores a version that contains other material", async () => {
    const shop = await pinned(reexport(current));
    await shop.put({ "store/.versions/shop/1": combined(renewal) }).idles();
  });

  test("on a destination that is not in place keeps the bytes that mean the same", async () => {
    const adopt = { version: 1, identity: "0".repeat(64) };
    const shop = project({ to: [{ secret: "store:shop", format: "combined", adopt }] }, { "store/shop": original });
    await shop.drop(combined(current)).idles();
    await shop.drop(reexport(renewal)).writes();
    expect(shop.read()).toBe(combined(renewal));
  });
});

describe("an adopted secret in place", () => {
  const original = crlf(combined(current));

  test("with `fields` restores those alone", async () => {
    const secret = (pem, token) => JSON.stringify({ tls: { pem, port: 443 }, token }, null, 2);
    const shop = await adopted(secret(original, "a"), { fields: { "/tls/pem": "combined" } });
    await shop.put({ "store/shop": secret(reexport(current), "a") }).writes();
    expect(shop.read()).toBe(secret(original, "a"));
    await shop.put({ "store/shop": JSON.stringify(JSON.parse(secret(original, "a"))) }).writes();
    expect(shop.read()).toBe(secret(original, "a"));
    await shop.put({ "store/shop": secret(reexport(current), "b") }).writes();
    expect(JSON.parse(shop.read())).toEqual({ tls: { pem: original, port: 443 }, token: "b" });
  });

  test("has pins, holds and marks that name material as they always will", async () => {
    const files = ["rsa.crt", "issuing.crt", "rsa.key"].map((name) => readFileSync(`test/fixtures/forms/${name}`));
    const set = await canonicalOf(files.join(""));
    const bundle = await canonicalOf(files[1], { kind: "bundle" });
    const holding = (name) => ({ slots: [{ format: findFormat(name, "certificate") }] });
    const names = {
      json: pinIdentityOf(set, holding("json")),
      certificate: pinIdentityOf(set, holding("certificate")),
      bundle: pinIdentityOf(bundle, {}),
    };
    const { hold, ...pins } = JSON.parse(readFileSync("test/fixtures/identities.json", "utf8"));
    expect(names).toEqual(pins);
    expect(heldIds(hold)).toEqual([materialId(set)]);
    expect(holdOf([materialId(set), materialId(bundle)])).toBe("v2-e78a8de089c5-271e42077c5f");
    expect(markPartOf({ slots: [{ field: "tls.key" }, { field: "tls.crt" }] })).toBe("bc8aa531");
  });
});

describe("a protected key", () => {
  const encryptedKey = ({ key }) =>
    key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "secret" });
  const encrypted = (leaf) => pems(leaf, issuing) + encryptedKey(leaf);
  const passwords = { passwords: "drops:password" };

  test("is adopted as it is, and does not lose its password at a rotation", async () => {
    const shop = await adopted(encrypted(current), { format: "combined" }, passwords);
    const { events } = await shop.put({ "store/shop": combined(renewal) }).sync();
    expect(events("refused")).toMatchObject([{ code: "would_lose_password" }]);
    expect(shop.read()).toContain("BEGIN ENCRYPTED PRIVATE KEY");
  });

  test("keeps it with `password`, in bytes that are the same on every pass", async () => {
    const shop = await adopted(encrypted(current), { format: "combined", password: "drops:password" }, passwords);
    await shop.put({ "store/shop": encrypted(renewal) }).writes();
    expect(shop.read()).toContain("BEGIN ENCRYPTED PRIVATE KEY");
    expect(createPrivateKey({ key: shop.read(), passphrase: "secret" }).equals(renewal.key)).toBe(true);
    await shop.idles();
  });

  test("is not lost where nothing is adopted", async () => {
    const shop = project(inPlace({ format: "combined" }, passwords));
    await shop.put({ "store/shop": encrypted(current), "drops/password": "secret" }).refuses("would_lose_password");
  });

  test("stays plain beside a PFX, which `password` protects alone", async () => {
    const to = [{ secret: "store:shop", fields: { pfx: "pfx", key: "private_key" }, password: "drops:password" }];
    const shop = project({ to }, { "drops/password": "secret" }).drop(combined(current));
    await shop.writes();
    expect(JSON.parse(shop.read()).key).toBe(current.keyPem);
  });
});

describe("a layout", () => {
  const writing = (options, stored = undefined) =>
    project({ to: [{ secret: "store:shop", ...options }] }, stored && { "store/shop": stored }).drop(combined(renewal));

  test("may be PEM in base64, whole or in a field", async () => {
    const whole = writing({ format: "combined", encoding: "base64" }, base64(combined(current)));
    await whole.writes();
    expect(whole.read()).toBe(base64(combined(renewal)));
    const field = writing({ fields: { crt: { format: "fullchain", encoding: "base64" }, key: "private_key" } });
    await field.writes();
    expect(JSON.parse(field.read())).toEqual({ crt: base64(pems(renewal, issuing)), key: renewal.keyPem });
  });

  test("may point into nested JSON, whose other values keep their spelling", async () => {
    const json = (pem) => `{"id":12345678901234567890,"a/b":[1.0,{"pem":${JSON.stringify(pem)}}]}`;
    const shop = writing({ fields: { "/a~1b/1/pem": "combined" } }, json(combined(current)));
    await shop.writes();
    expect(shop.read()).toBe(json(combined(renewal)));
  });

  test("takes a top-level key that looks like a pointer for itself", async () => {
    const shop = writing({ fields: { "/pem": "combined" } }, JSON.stringify({ "/pem": combined(current) }));
    await shop.writes();
    expect(JSON.parse(shop.read())).toEqual({ "/pem": combined(renewal) });
  });

  test("with a dotted name for a nested value is refused, and given its pointer", async () => {
    const shop = writing({ fields: { "tls.pem": "combined" } }, JSON.stringify({ tls: { pem: combined(current) } }));
    expect(await shop.refuses("foreign_content")).toContain('"/tls/pem"');
  });

  test("does not replace a value that stands in a pointer's way", async () => {
    await writing({ fields: { "/tls/pem": "combined" } }, '{"tls":"on"}').refuses("foreign_content");
  });
});
