// Secrets that were there before certcanon: pins, passwords and other people's layouts.
import { createPrivateKey } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { findFormat } from "../../src/formats/table.ts";
import { pinIdentityOf } from "../../src/sync/destinations/identity.ts";
import { canonicalOf } from "../canon/support.ts";
import { crlf, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const reexport = (leaf) => pems(leaf, issuing, root) + leaf.traditionalKeyPem;
const base64 = (text) => Buffer.from(text).toString("base64");
const inPlace = (options, more = {}) => ({ from: "store:shop", to: [{ secret: "store:shop", ...options }], ...more });

/** A secret that is its own source, pinned as `status` proposes, after one pass. */
async function pinned(stored, options = { format: "combined" }, more = {}) {
  const shop = project(inPlace({ ...options, adopt: true }, more), {
    "store/shop": stored,
    "drops/password": "secret",
  });
  const [{ pin }] = JSON.parse((await shop.run("status", "--json")).stdout).destinations;
  const { events } = await shop.configure(inPlace({ ...options, adopt: pin }, more)).sync();
  expect(events()).toMatchObject([{ event: "pass", unchanged: 1 }]);
  return shop;
}

describe("a pin", () => {
  const original = crlf(combined(current));

  test("brings its bytes back after each re-export", async () => {
    const shop = await pinned(original);
    for (const bytes of [reexport(current), combined(current)]) {
      expect(await shop.put({ "store/shop": bytes }).writes()).toMatchObject([{ reason: "restored" }]);
      expect(shop.read()).toBe(original);
      await shop.idles();
    }
  });

  test("lets new material through, in canonical form", async () => {
    const shop = await pinned(original);
    await shop.put({ "store/shop": reexport(renewal) }).writes();
    expect(shop.read()).toBe(combined(renewal));
  });

  test("keeps what is there, and warns, when its version is gone", async () => {
    const shop = await pinned(original);
    await shop.put({ "store/shop": reexport(current) }).writes();
    rmSync(shop.path("store/.versions/shop/1"));
    await shop.put({ "store/shop": reexport(current) }).idles();
    expect((await shop.sync()).events("warning")).toMatchObject([{ code: "pin_lost" }]);
  });

  test("never restores a version that holds other material", async () => {
    const shop = project({ to: [{ secret: "store:shop", format: "combined" }] });
    await shop.drop(combined(current)).writes();
    await shop.drop(combined(renewal)).writes();
    shop.configure({ to: [{ secret: "store:shop", format: "combined", adopt: true }] });
    const [{ pin }] = JSON.parse((await shop.run("status", "--json")).stdout).destinations;
    await shop.configure({ to: [{ secret: "store:shop", format: "combined", adopt: { ...pin, version: 1 } }] }).idles();
  });

  test("with `fields` restores those alone", async () => {
    const secret = (pem, token) => JSON.stringify({ tls: { pem, port: 443 }, token }, null, 2);
    const shop = await pinned(secret(original, "a"), { fields: { "/tls/pem": "combined" } });
    await shop.put({ "store/shop": secret(reexport(current), "a") }).writes();
    expect(shop.read()).toBe(secret(original, "a"));
    await shop.put({ "store/shop": secret(reexport(current), "b") }).writes();
    expect(JSON.parse(shop.read())).toEqual({ tls: { pem: original, port: 443 }, token: "b" });
  });

  test("is what validate and status propose for `adopt: true` in place", async () => {
    const shop = project(inPlace({ format: "combined", adopt: true }), { "store/shop": original });
    expect(await shop.run("validate")).toMatchObject({ status: 0, stderr: expect.stringContaining("adopt_in_place") });
    expect((await shop.run("status")).stdout).toMatch(/adopt: \{ version: "1", identity: "[0-9a-f]{64}" \}/);
  });

  test("and a hold name material as they always will", async () => {
    const files = ["rsa.crt", "issuing.crt", "rsa.key"].map((name) => readFileSync(`test/fixtures/forms/${name}`));
    const set = await canonicalOf(files.join(""));
    const bundle = await canonicalOf(files[1], { kind: "bundle" });
    const holding = (name) => ({ slots: [{ format: findFormat(name, "certificate") }] });
    const names = {
      json: pinIdentityOf(set, holding("json")),
      certificate: pinIdentityOf(set, holding("certificate")),
      bundle: pinIdentityOf(bundle, {}),
      hold: holdMarkOf(set),
    };
    await expect(`${JSON.stringify(names, null, 2)}\n`).toMatchFileSnapshot("../fixtures/identities.json");
  });
});

describe("a protected key", () => {
  const encryptedKey = ({ key }) =>
    key.export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "secret" });
  const encrypted = (leaf) => pems(leaf, issuing) + encryptedKey(leaf);
  const passwords = { passwords: "drops:password" };

  test("is adopted as it is, and does not lose its password at a rotation", async () => {
    const shop = await pinned(encrypted(current), { format: "combined" }, passwords);
    await shop.put({ "store/shop": encrypted(renewal) }).refuses("would_lose_password");
  });

  test("keeps it with `password`, in bytes that are the same on every pass", async () => {
    const shop = await pinned(encrypted(current), { format: "combined", password: "drops:password" }, passwords);
    await shop.put({ "store/shop": encrypted(renewal) }).writes();
    expect(shop.read()).toContain("BEGIN ENCRYPTED PRIVATE KEY");
    expect(createPrivateKey({ key: shop.read(), passphrase: "secret" }).equals(renewal.key)).toBe(true);
    await shop.idles();
  });

  test("loses it with a warning where nothing is adopted", async () => {
    const shop = project(inPlace({ format: "combined" }, passwords));
    const { events } = await shop.put({ "store/shop": encrypted(current), "drops/password": "secret" }).sync();
    expect(events("warning")).toMatchObject([{ code: "would_lose_password" }]);
    expect(shop.read()).toBe(combined(current));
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
