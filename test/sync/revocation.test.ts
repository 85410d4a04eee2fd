import { describe, expect, onTestFinished, test, vi } from "vitest";
import { hostList } from "../../src/config/hosts.ts";
import { CrlDownloads } from "../../src/sync/issuers/crl-downloads.ts";
import { materialOf } from "../canon/support.ts";
import { scratch } from "../support/cli.ts";
import { issuerSite, redirectTo } from "../support/fakes/issuer-site.ts";
import { authority, bundleFormat, DAY, jsonFormat, pems, revocationList } from "../support/pki.ts";
import { combined, inProcess, issuing, project, root, site } from "../support/project.ts";

const FORCE = ["--only", "shop", "--force"];
const impostor = authority(issuing.subject, root);
const warningsOf = async (shop) => (await shop.sync()).events("warning");

describe("a list in the source", () => {
  const [older, leaf] = [site(100), site(10)];

  test.each([
    ["PEM", revocationList(issuing, [leaf], { filler: 50 }).pem],
    ["DER", revocationList(issuing, [leaf]).der],
    ["an old list", revocationList(issuing, [leaf], { days: [-9, -2] }).der],
    ["the root's, of the intermediate", revocationList(root, [issuing]).pem],
  ])("refuses what it revokes, even with --force: %s", async (_, crl) => {
    const files = { "site.pem": combined(leaf) + root.pem, crl };
    expect(
      await project()
        .drop(files)
        .refuses("revoked", ...FORCE),
    ).toContain("was revoked at");
    expect(await inProcess("normalize", scratch(files))).toMatchObject({ status: 1, stdout: "" });
  });

  test.each([
    ["lists another leaf", revocationList(issuing, [older]).der, []],
    ["is another CA's", revocationList(authority("Other"), [leaf]).der, []],
    ["had only suspended it", revocationList(issuing, [leaf], { reason: 6, days: [-9, -2] }).der, []],
    ["is forged", revocationList(issuing, [leaf], { signer: impostor }).der, ["revocation_unknown"]],
    ["is damaged", revocationList(issuing, [leaf]).pem.replace(/\n.*\n/, "\n"), ["revocation_unknown"]],
  ])("blocks nothing if it %s", async (_, crl, codes) => {
    const shop = project().drop({ "site.pem": combined(leaf), crl });
    expect((await warningsOf(shop)).map(({ code }) => code)).toEqual(codes);
    expect(shop.read()).toBe(jsonFormat(leaf, issuing));
  });

  test("shows that the stored leaf is revoked, while the source still has it", async () => {
    const shop = project().drop(combined(leaf));
    await shop.writes();
    const { events } = await shop.put({ "drops/shop/crl": revocationList(issuing, [leaf]).der }).sync();
    const messages = events().map(({ msg }) => msg);
    expect(messages).toContainEqual(expect.stringContaining("store:shop must be renewed"));
  });

  test("lets an older leaf replace a revoked one, and keeps a rollback from bringing that back", async () => {
    const shop = project().drop(combined(leaf));
    await shop.writes();
    expect(await warningsOf(shop.drop(combined(older) + revocationList(issuing, [leaf]).pem))).toEqual([]);
    const { status, stdout, stderr } = await shop.run("rollback", "--only", "shop", "--to", "1", "--hold");
    expect([status, stdout + stderr]).toEqual([1, expect.stringContaining("was revoked at")]);
    expect(shop.read()).toBe(jsonFormat(older, issuing));
  });

  test("is not dropped from a bundle's PEM until that is allowed", async () => {
    const { pem } = revocationList(issuing, [leaf]);
    const shop = project({ kind: "bundle" });
    await shop.drop({ "ca.pem": pems(root, issuing), "ca.crl": pem }).writes();
    expect(await shop.drop(pems(root, issuing) + pem).refuses("would_lose_material")).toContain("revocation list");
    await shop.configure({ kind: "bundle", allow: ["would_lose_material"] }).idles();
    expect(shop.read()).toBe(bundleFormat(root, issuing));
  });
});

describe("checkRevocation", () => {
  async function setUp(sync = {}) {
    const ca = await issuerSite();
    const crlUrl = ca.url("/1.crl");
    const leaf = site(10, { crlUrl });
    ca.replies["/1.crl"] = revocationList(issuing, [], { shard: crlUrl }).der;
    return { ca, crlUrl, leaf, shop: project({ checkRevocation: "127.0.0.1", ...sync }).drop(combined(leaf)) };
  }

  test("finds that a stored leaf was revoked, until it is renewed", async () => {
    const { ca, crlUrl, leaf, shop } = await setUp();
    expect(await warningsOf(shop)).toEqual([]);
    ca.replies["/1.crl"] = redirectTo("/moved");
    ca.replies["/moved"] = revocationList(issuing, [leaf], { shard: crlUrl }).pem;
    await shop.refuses("revoked");

    const { status, stdout } = await shop.drop("<html>").run("status", "--json");
    expect(JSON.parse(stdout).problems).toContainEqual(expect.objectContaining({ code: "revoked", severity: "error" }));
    expect(status).toBe(1);
    expect(await warningsOf(shop.drop(combined(site(1, { crlUrl }))))).toEqual([]);
    expect((await shop.run("status")).status).toBe(0);
  });

  const tooLarge = (response) => response.writeHead(200, { "content-length": 81 * 2 ** 20 }).flushHeaders();

  test.each([
    ["HTTP 404", () => undefined],
    ["no revocation list", () => "<html>"],
    ["damaged", () => revocationList(issuing).der.subarray(0, -9)],
    ["not signed by", (leaf) => revocationList(issuing, [leaf], { signer: impostor }).der],
    ["out of date", () => revocationList(issuing, [], { days: [-9, -2] }).der],
    ["not valid before", () => revocationList(issuing, [], { days: [3, 9] }).der],
    ["shard for other", () => revocationList(issuing, [], { shard: "http://127.0.0.1/2.crl" }).der],
    ["critical extension", () => revocationList(issuing, [], { critical: true }).der],
    ["over 80 MiB", () => tooLarge],
    ["not listed", () => redirectTo("http://localhost:9/1.crl")],
  ])("warns, and blocks no renewal: %s", async (words, reply) => {
    const { ca, leaf, shop } = await setUp();
    ca.replies["/1.crl"] = reply(leaf);
    expect(await warningsOf(shop)).toMatchObject([{ code: "revocation_unknown", msg: expect.stringContaining(words) }]);
    expect(shop.read()).toBe(jsonFormat(leaf, issuing));
  });

  test("asks no host that is not listed, and none without the key", async () => {
    const { ca, shop } = await setUp({ checkRevocation: "crl.example.test" });
    expect(await warningsOf(shop)).toMatchObject([{ code: "revocation_unknown" }]);
    expect(await warningsOf(shop.configure({}))).toEqual([]);
    expect(ca.paths()).toEqual([]);
  });

  test("fetches a list once for all the leaves that name it", async () => {
    const { ca, crlUrl, shop } = await setUp({
      name: "{name}",
      from: "drops:{name}",
      to: [{ secret: "store:{name}" }],
    });
    for (const name of ["a", "b"]) shop.put({ [`drops/${name}/site.pem`]: combined(site(1, { crlUrl })) });
    expect(await shop.writes()).toHaveLength(3);
    expect(ca.paths()).toEqual(["/1.crl"]);
  });

  test("keeps a list until it is due, and its revocations when the next cannot be had", async () => {
    const { ca, crlUrl, leaf: made } = await setUp();
    ca.replies["/1.crl"] = revocationList(issuing, [made]).der;
    const [leaf, issuer] = (await materialOf(pems(made, issuing))).certificates;
    const downloads = new CrlDownloads({ now: () => Date.now() });
    const get = () => downloads.get({ url: new URL(crlUrl), hosts: hostList(["127.0.0.1"]), leaf, issuer });
    onTestFinished(() => vi.useRealTimers());
    await get();
    vi.setSystemTime(Date.now() + 4 * DAY);
    await get();
    expect(ca.paths()).toHaveLength(1);

    vi.setSystemTime(Date.now() + 3 * DAY);
    delete ca.replies["/1.crl"];
    const { crl, failure } = await get();
    expect([failure, crl.find(leaf.serial)]).toEqual([
      "answered HTTP 404",
      expect.objectContaining({ isSuspension: false }),
    ]);
  });
});
