// What a pass says of what it wrote, and of what is stored.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { authority, bundleFormat, issue, jsonFormat, newKey, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const [current, renewal] = [site(100), site(1)];
const warningsOf = async (shop, ...args) => (await shop.sync(...args)).events("warning");

describe("`changes`", () => {
  async function changesFrom(before, after, options = {}) {
    const shop = project(options).drop(before);
    expect((await shop.writes())[0].changes).toBeUndefined();
    return (await shop.drop(after).writes())[0].changes;
  }

  test("of a plain renewal are its hash and its end", async () => {
    const sameKey = site(1, { key: current.key });
    expect(await changesFrom(combined(current), combined(sameKey))).toEqual({
      sha256: { from: current.sha256, to: sameKey.sha256 },
      notAfter: { from: expect.stringMatching(/Z$/), to: expect.stringMatching(/Z$/) },
      key: "same",
    });
  });

  test("name another CA, key type and names", async () => {
    const other = authority("Other CA", authority("Other Root"));
    const names = ["www.example.test", "api.example.test"];
    const moved = issue(current.subject, other, { key: newKey("rsa"), names, days: [-1, current.days[1]] });
    expect(await changesFrom(combined(current), pems(moved, other) + moved.keyPem)).toEqual({
      sha256: { from: current.sha256, to: moved.sha256 },
      issuer: { from: "CN=Example Issuing CA", to: "CN=Other CA" },
      root: { from: "CN=Example Root", to: "CN=Other Root" },
      keyType: { from: "ec", to: "rsa" },
      names: { from: ["www.example.test"], to: ["api.example.test", "www.example.test"] },
      key: "new",
    });
  });

  test("of a bundle are its subjects", async () => {
    const changes = await changesFrom(pems(root, issuing), pems(root, authority("Next")), { kind: "bundle" });
    expect(changes).toEqual({ added: ["CN=Next"], removed: ["CN=Example Issuing CA"] });
  });
});

test("a lone leaf is written with a warning that says where its issuer is", async () => {
  const lone = site(1, { issuerUrl: "http://ca.example.test/issuing.der" });
  const { events } = await project()
    .drop(lone.pem + lone.keyPem)
    .sync();
  expect(events("written")).toHaveLength(1);
  expect(events("warning")).toMatchObject([{ code: "chain_missing", msg: expect.stringContaining("/issuing.der") }]);
  expect(await warningsOf(project().drop(issue("self.example.test").pem))).toEqual([]);
});

test("an expired CA in a bundle is warned of, and shown by status", async () => {
  const shop = project({ kind: "bundle" }).drop(pems(root, authority("Old", undefined, { days: [-900, -5] })));
  expect(await warningsOf(shop)).toMatchObject([{ code: "expiring", subject: "CN=Old" }]);
  expect((await shop.run("status")).stdout).toContain("in sync, 1 expired CA");
});

test("status calls an expired certificate expired", async () => {
  const expired = site(400);
  const shop = project({}, { "store/shop": jsonFormat(expired, issuing) }).drop(combined(expired));
  expect((await shop.run("status")).stdout).toMatch(/ expired\n$/);
  expect(JSON.parse((await shop.run("status", "--json")).stdout).destinations).toMatchObject([{ expired: true }]);
});

test("status --expiring-within exits 1 for a certificate that ends that soon", async () => {
  const shop = project().drop(combined(site(345)));
  await shop.writes();
  expect(await shop.run("status", "--expiring-within", "10")).toMatchObject({ status: 0, stderr: "" });
  const soon = await shop.run("status", "--expiring-within", "30");
  expect(soon).toMatchObject({ status: 1, stderr: expect.stringContaining("store:shop") });
  expect((await shop.run("status", "--expiring-within", "30d")).status).toBe(2);
});

test("trust refuses a first write through an expired intermediate", async () => {
  const lapsed = authority("Lapsed CA", root, { days: [-900, -2] });
  const leaf = issue("www.example.test", lapsed);
  const shop = project({ trust: "drops:roots" }, { "drops/roots": root.pem });
  await shop.drop(pems(leaf, lapsed) + leaf.keyPem).refuses("untrusted");
});

test("`keyType` ends the turns that an RSA and an EC certificate take", async () => {
  const rsa = site(50, { key: newKey("rsa") });
  const shop = project().drop({ "rsa.pem": combined(rsa), "ec.pem": combined(renewal) });
  expect(await warningsOf(shop)).toMatchObject([{ code: "mixed_key_types" }]);
  expect(await shop.configure({ keyType: "rsa" }).writes()).toMatchObject([{ sha256: rsa.sha256 }]);
  expect(await warningsOf(shop)).toEqual([]);
});

describe("a live Java keystore", () => {
  const fixture = (name) => readFileSync(`test/fixtures/forms/${name}`);
  const drop = { "a.crt": fixture("rsa.crt"), "a.key": fixture("rsa.key"), "ca.crt": fixture("issuing.crt") };
  const holding = (name, settings = {}) =>
    project(
      { passwords: "drops:password", to: [{ secret: "store:shop", format: "pfx", ...settings }] },
      { "store/shop": fixture(name), "drops/password": "secret" },
    ).drop(drop);

  test("is not replaced while it has other entries", async () => {
    expect(await holding("keystores/two-keys.pkcs12").refuses("foreign_content")).toContain("2 private keys");
    expect(await holding("pkcs12/java-with-secret-bag.p12").refuses("foreign_content")).toContain("secret key");
  });

  test("keeps its password, and loses its alias only to another, with a warning", async () => {
    await holding("pkcs12/aes.p12").refuses("would_lose_password");
    const { events } = await holding("pkcs12/aes.p12", { password: "drops:password", alias: "shop" }).sync();
    expect(events("written")).toHaveLength(1);
    expect(events("warning")).toMatchObject([{ code: "alias_changed", msg: expect.stringContaining('"site"') }]);
  });
});

describe("a dry run sees another sync's pending write", () => {
  const first = { name: "first", to: [{ secret: "store:site/leaf.pem", format: "combined" }] };
  const second = { name: "second", from: "store:site", to: [{ secret: "store:copy" }] };

  test("in a source folder that does not exist yet", async () => {
    const { events } = await project([second, first]).drop(combined(current)).sync("--dry-run");
    expect(events("would_write")).toMatchObject([{ sync: "first" }, { sync: "second", sha256: current.sha256 }]);
  });

  test("in place of the file that it would replace", async () => {
    const shop = project([second, first]).drop(combined(current));
    await shop.writes();
    const { events } = await shop.drop(combined(renewal)).sync("--dry-run");
    expect(events("would_write")).toMatchObject([{ sync: "first" }, { sync: "second", sha256: renewal.sha256 }]);
  });
});

describe("a value that lacks what the source has is corrected once", () => {
  /** Two issues of one CA that end together, where the hash favours the earlier one. */
  function reissuedCa() {
    for (;;) {
      const earlier = authority("Reissued CA", root, { days: [-900, 3000] });
      const later = authority("Reissued CA", root, { days: [-500, 3000], key: earlier.key });
      if (earlier.sha256 < later.sha256) return { earlier, later };
    }
  }
  const { earlier, later } = reissuedCa();
  const leaf = issue("www.example.test", earlier, { days: [-100, 200] });
  const dropOf = (one) => pems(one, earlier, later) + one.keyPem;
  const asEnv = (pem) => `TLS=${Buffer.from(pem).toString("base64")}\n`;

  test.each([
    ["a later issue of its CA", {}, jsonFormat(leaf, earlier), dropOf(leaf), jsonFormat(leaf, later)],
    [
      "a key in a setting",
      {},
      JSON.stringify({ certificate: current.pem, chain: issuing.pem }),
      { "site.crt": pems(current, issuing), "key.env": asEnv(current.keyPem) },
      jsonFormat(current, issuing),
    ],
    [
      "a CA in a setting",
      { kind: "bundle" },
      root.pem,
      { "root.pem": root.pem, "more.env": asEnv(issuing.pem) },
      bundleFormat(root, issuing),
    ],
  ])("%s", async (_, sync, stored, drop, expected) => {
    const shop = project(sync, { "store/shop": stored }).drop(drop);
    expect(await shop.writes()).toHaveLength(1);
    expect(shop.read()).toBe(expected);
    await shop.idles();
  });
});
