import { existsSync, readFileSync } from "node:fs";
import { afterEach, describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { certcanon } from "../support/cli.ts";
import { armor, authority, crlf, issue, jsonFormat, pems, request, tlv } from "../support/pki.ts";
import { project } from "../support/project.ts";
import { folderOf, whole } from "./folder.ts";
import { base64, current, encryptedKey, issuing, leafFor, openPfx, PASSWORD, pfxOf, renewed, root } from "./messy.ts";

afterEach(() => vi.unstubAllEnvs());
const [shop, blog] = [leafFor("shop", 10), leafFor("blog", 10)];
const json = JSON.stringify;
const sites = (...names) => Object.fromEntries(names.map((name, index) => [name, whole(leafFor(`site${index}`, 10))]));

describe("the config", () => {
  test("keeps the user's text, and points the editor to the schema", async () => {
    const { text } = await folderOf({ shop: whole(shop) }).init();
    expect(text).toContain('# Our secrets.\nstores:\n  store: { type: file, root: "/');
    expect(text).toContain("# on this disk");
    expect(existsSync(text.match(/^# yaml-language-server: \$schema=(.+)/)[1])).toBe(true);
  });

  test("leaves relative paths alone when it is made in the config's own folder", async () => {
    const { path } = folderOf({ shop: whole(shop) });
    const { stdout } = await certcanon(["init", "-c", "stores.yaml"], { cwd: path(".") });
    expect(stdout).toContain("root: store,");
  });

  test("comes back as it is from a second init", async () => {
    const store = folderOf({ shop: crlf(whole(shop)), old: whole(leafFor("old", 400)), ...sites("a.pem", "b.pem") });
    const first = await store.init();
    expect((await store.init()).text).toBe(first.text);
  });

  const entry = "{ name: own, from: store:own, to: [{ secret: store:own, format: combined }] }";
  test.each([
    ["JSON", json({ stores: { store: { type: "file", root: "store", settleSeconds: 0 } }, syncs: [] })],
    ["a list in brackets", `syncs: [${entry}]\nstores: { store: { type: file, root: store, settleSeconds: 0 } }`],
    [
      "a list with no indent",
      `syncs:\n- ${entry} # ours\nstores:\n  store: { type: file, root: store, settleSeconds: 0 }`,
    ],
    [
      "merged keys",
      "---\nstores:\n  store:\n    <<: &disk { type: file, root: './store' }\n    settleSeconds: 0\n...\n",
    ],
    [
      "CRLF and a BOM",
      crlf("\ufeffstores:\n  store:\n    settleSeconds: 0\n    type: file\n    root: >-\n      store\n# end"),
    ],
  ])("may start from %s", async (_what, given) => {
    const { syncs } = await folderOf({ own: whole(blog), shop: crlf(whole(shop)) }, given).init();
    expect(syncs.map(({ name }) => name)).toEqual(["own", "shop"]);
  });

  test("leaves the sources and destinations of the user's own syncs alone", async () => {
    const own = project({}, { "store/blog": whole(blog) }).drop(whole(shop));
    await own.writes();
    const { stdout } = await own.run("init");
    expect(stdout.match(/- name: .*/g)).toEqual(["- name: shop", "- name: blog"]);
    expect(stdout).toContain('it is a source of sync "shop"');
  });

  test("adopts with no pin, explains that once, and asks for the first pass", async () => {
    const store = folderOf({ shop: crlf(pems(shop, issuing, root)), blog: pems(blog, issuing, root) });
    const { stdout, stderr } = await store.run("init");
    expect(parse(stdout).syncs.map(({ to }) => to[0].adopt)).toEqual([true, true]);
    expect(stdout.match(/The first pass accepts them/g)).toHaveLength(1);
    expect(stderr).toContain("`certcanon sync -c FILE` at once");
  });

  test("does not ask for a sync when it has added nothing to a config", async () => {
    const own = project().drop(whole(shop));
    await own.writes();
    const { status, stderr } = await own.run("init");
    expect([status, stderr]).toEqual([0, expect.stringContaining("There is nothing to adopt.")]);
    expect(stderr).not.toContain("Save the config");
  });

  test("is a failure when nothing can be adopted", async () => {
    expect((await folderOf({ token: "abc" }).run("init")).status).toBe(1);
  });

  test("keeps names as text, whatever they hold", async () => {
    const adoptable = ["new\nline: x", "- [a]", "true", "007", "q\"uo'te", "$&", "esc\u001b[2J", "\u202eright", "ü *"];
    const unnameable = ["a#b", "{x}", "space ", "#\nsyncs: []"];
    const { text, syncs } = await folderOf(sites(...adoptable, ...unnameable)).init();
    expect(syncs.map(({ from }) => from[0]).sort()).toEqual(adoptable.map((name) => `store:${name}`).sort());
    expect(text.match(/a config cannot name it/g)).toHaveLength(unnameable.length);
    expect(text.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  });
});

describe("a sync", () => {
  const chained = pems(shop, issuing);
  const ca = authority("Own CA");
  test.each([
    ["format json", jsonFormat(shop, issuing), { format: "json" }],
    [
      "its keys with the chain beside the leaf",
      json({ certificate: chained, private_key: shop.keyPem }),
      { fields: { certificate: "fullchain", private_key: "private_key" } },
    ],
    [
      "an array of issuers",
      json({ crt: shop.pem, issuers: [issuing.pem] }),
      { fields: { crt: "certificate", issuers: "chain" } },
    ],
    ["a root in the chain", pems(shop, issuing, root), { format: "fullchain", includeRoot: true }],
    [
      "a key that comes first",
      shop.traditionalKeyPem + chained,
      { format: "combined", keyEncoding: "traditional", keyFirst: true },
    ],
    ["PEM in base64", base64(whole(shop)), { format: "combined", encoding: "base64" }],
    ["a CA with its key", ca.pem + ca.keyPem, { format: "combined" }],
    ["DER", issue("self.example.test").der, { format: "der" }],
    ["a request", crlf(request("shop.example.test").pem), { format: "csr" }],
  ])("keeps the layout of %s", async (_what, value, settings) => {
    const { syncs } = await folderOf({ shop: value }).init();
    expect(syncs).toHaveLength(1);
    expect(syncs[0].to).toEqual([{ secret: "store:shop", ...settings, adopt: true }]);
  });

  test("is made for each site and each bundle in one secret, and each is restored", async () => {
    const secret = (style) => json({ a: style(whole(shop)), b: style(whole(blog)), clients: style(pems(ca, root)) });
    const store = folderOf({ all: secret(crlf) });
    const { syncs } = await store.init();
    expect(syncs.map(({ from }) => from[0]).sort()).toEqual(["store:all#a", "store:all#b", "store:all#clients"]);
    store.put({ all: secret((pem) => `\n${pem}`) });
    expect((await store.run("sync")).status).toBe(0);
    expect(`${store.read("all")}`).toBe(secret(crlf));
  });

  test("keeps an array of CAs as one field, so a renewal may change its length", async () => {
    const issued = (leaf, cas) =>
      json({ certificate: leaf.pem, private_key: leaf.keyPem, issuing_ca: cas[0], ca_chain: cas });
    const store = folderOf({ shop: issued(shop, [issuing.pem]) });
    const { text, syncs } = await store.init();
    expect(syncs.flatMap(({ to }) => Object.keys(to[0].fields))).toEqual([
      "certificate",
      "private_key",
      "ca_chain",
      "issuing_ca",
    ]);
    expect(text).not.toContain("Not adopted");
    const lower = authority("Lower CA", issuing);
    const renewal = issued(issue("shop.example.test", lower, { days: [-1, 364] }), [lower.pem, issuing.pem]);
    store.put({ shop: renewal });
    expect((await store.run("sync")).status).toBe(0);
    expect(`${store.read("shop")}`).toBe(renewal);
  });

  test("takes a set's files together", async () => {
    const files = {
      "cert.pem": shop.pem,
      "chain.pem": issuing.pem,
      "fullchain.pem": chained,
      "privkey.pem": shop.keyPem,
    };
    const { syncs } = await folderOf(files).init();
    expect(syncs).toHaveLength(1);
    expect(syncs[0].to.map(({ format }) => format).sort()).toEqual([
      "certificate",
      "chain",
      "fullchain",
      "private_key",
    ]);
  });

  test("does not read a field that only looks like material", async () => {
    const { syncs } = await folderOf({
      shop: json({ pem: whole(shop), token: base64(shop.der.subarray(0, 60)) }),
    }).init();
    expect(syncs[0].from).toEqual(["store:shop#pem"]);
  });

  const revocations = armor("X509 CRL", tlv(0x30, Buffer.alloc(60)));
  const reissued = authority(issuing.subject, root, { key: issuing.key, days: [-800, 2900] });
  test.each([
    ["a renewal would be refused as would_lose_material", whole(shop) + revocations],
    ["no format is laid out as it is", `certificate: ${json(chained)}\n`],
    ["expired: ", whole(leafFor("old", 400))],
    ["the first pass would write it", json({ cert: chained, fullchain: pems(shop, reissued) })],
  ])("gives way to the comment: %s", async (reason, value) => {
    const { text, syncs } = await folderOf({ odd: value, blog: whole(blog) }).init();
    expect(syncs.map(({ name }) => name)).toEqual(["blog"]);
    expect(text).toContain(`#   store:odd\n#     ${reason}`);
  });

  test("is made for a certificate that is expiring", async () => {
    expect((await folderOf({ soon: whole(leafFor("soon", 360)) }).init()).syncs).toHaveLength(1);
  });
});

describe("a pattern", () => {
  const sourcesFor = async (files, ...args) =>
    (await folderOf(files).init("--patterns", ...args)).syncs.map(({ from }) => from[0]);

  test("is made only with --patterns", async () => {
    const { syncs } = await folderOf(sites("tls/a.pem", "tls/b.pem")).init();
    expect(syncs.map(({ from }) => from[0])).toEqual(["store:tls/a.pem", "store:tls/b.pem"]);
  });

  test("stands for secrets that are alike", async () => {
    expect(await sourcesFor(sites("tls/a.pem", "tls/b.pem", "tls/c.pem"))).toEqual(["store:tls/{name}.pem"]);
    expect(await sourcesFor(sites("tls/eu/a.pem", "tls/us/b.pem"))).toEqual(["store:tls/{name**}.pem"]);
  });

  test("has a comment whose `exclude` keeps a later password out", async () => {
    const files = sites("tls/a.pem", "tls/b.pem");
    const { text, syncs } = await folderOf(files).init("--patterns");
    const { exclude } = parse(text.match(/`(exclude: .*)`/)[1]);
    const stored = Object.fromEntries(Object.entries(files).map(([name, value]) => [`store/${name}`, value]));
    const later = project(syncs[0], { ...stored, "store/tls/a-password.pem": PASSWORD });
    expect((await later.sync()).status).toBe(1);
    await later.configure({ ...syncs[0], exclude }).idles();
  });

  test("does not erase the settings in a later secret that it matches", async () => {
    const store = folderOf(sites("tls/a.pem", "tls/b.pem"));
    await store.init("--patterns");
    for (const password of ["first", "changed"]) {
      const settings = `DB_PASSWORD=${password}\nTLS="${whole(shop)}"\n`;
      store.put({ "tls/env.pem": settings });
      expect((await store.run("sync")).events("written")).toEqual([]);
      expect(`${store.read("tls/env.pem")}`).toBe(settings);
    }
  });

  test("is narrowed or given up where it would match another secret", async () => {
    const files = { ...sites("eu/a.pem", "eu/b.pem", "us/a.pem", "us/b.pem"), "us/token.pem": "no certificate" };
    expect(await sourcesFor(files)).toEqual(["store:eu/{name}.pem", "store:us/a.pem", "store:us/b.pem"]);
  });

  test("does not reach beyond the prefix that was scanned", async () => {
    const files = { ...sites("tls/web1.pem", "tls/web2.pem"), "tls/db.pem": crlf(whole(shop)) };
    expect(await sourcesFor(files, "store:tls/web")).toEqual(["store:tls/web1.pem", "store:tls/web2.pem"]);
  });
});

describe("a locked secret", () => {
  test("is adopted by the next init that has its password, and keeps it at a rotation", async () => {
    const store = folderOf({
      "shop.pfx": pfxOf(current.protected, PASSWORD),
      "shop-password": PASSWORD,
      blog: whole(blog),
    });
    expect((await store.init()).text).toContain("--password-from store:shop-password");

    const { text, syncs } = await store.init("--password-from", "store:shop-password");
    expect(text).not.toContain("locked");
    expect(syncs).toMatchObject([{ name: "blog" }, { name: "shop.pfx", passwords: ["store:shop-password"] }]);
    store.put({ "shop.pfx": pfxOf(renewed.protected, PASSWORD) });
    expect((await store.run("sync")).events("written")).toHaveLength(1);
    expect(openPfx(store.read("shop.pfx"), PASSWORD).key).toBe(crlf(renewed.protected.traditionalKeyPem));
  });

  test("opens with the password in the field beside it", async () => {
    const { syncs } = await folderOf({
      shop: json({ pfx: base64(pfxOf(current.protected, PASSWORD)), pfxPassword: PASSWORD }),
    }).init();
    expect(syncs[0].to[0]).toMatchObject({ fields: { pfx: "pfx" }, password: "store:shop#pfxPassword" });
  });

  test("holds its certificate back until both can be adopted", async () => {
    vi.stubEnv("KEY_PASSWORD", PASSWORD);
    const store = folderOf({ "shop.crt": pems(shop, issuing), "shop.key": encryptedKey(shop), blog: whole(blog) });
    expect((await store.init()).text).toContain("#   store:shop.crt, store:shop.key\n#     locked");
    const { syncs } = await store.init("--password-env", "KEY_PASSWORD");
    expect(syncs[1].to.map(({ password }) => password)).toEqual([undefined, "env:KEY_PASSWORD"]);
  });

  test("is not adopted if a rotation would take a password off, or add one", async () => {
    vi.stubEnv("KEY_PASSWORD", PASSWORD);
    const leaf = current.protected;
    const store = folderOf({
      both: json({ pfx: base64(pfxOf(leaf, PASSWORD)), key: encryptedKey(leaf) }),
      half: json({ crt: pems(shop, issuing), key: shop.keyPem, encrypted_key: encryptedKey(shop) }),
    });
    const { stdout } = await store.run("init", "--password-env", "KEY_PASSWORD");
    expect(stdout).toContain("store:both\n#     it has both a keystore and an encrypted key");
    expect(stdout).toContain("store:half\n#     its fields differ in their passwords");
  });

  test.each([[{ format: "jks", alias: "tomcat" }], [{ format: "pfx", encryption: "aes256" }]])(
    "that is a keystore keeps the settings %j, but for the alias, which needs none",
    async (settings) => {
      const to = [{ secret: "store:shop", ...settings, password: "drops:password" }];
      const made = project({ to }, { "drops/password": PASSWORD }).drop(whole(shop));
      await made.writes();
      const store = folderOf({ shop: readFileSync(made.path("store/shop")), password: PASSWORD });
      const { syncs } = await store.init("--password-from", "store:password");
      expect(syncs[0].to).toEqual([{ ...to[0], alias: undefined, password: "store:password", adopt: true }]);
    },
  );
});
