import { once } from "node:events";
import { createServer } from "node:https";
import { gzipSync } from "node:zlib";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { certcanon } from "../support/cli.ts";
import { startDaemon } from "../support/daemon.ts";
import { fakeAcm } from "../support/fakes/acm.ts";
import { issuerSite, redirectTo } from "../support/fakes/issuer-site.ts";
import { armor, authority, issue, jsonFormat, newKey, pems, tlv } from "../support/pki.ts";
import { inProcess, project, root, SHOP } from "../support/project.ts";

const acm = await fakeAcm();
afterAll(acm.stop);

const LISTED = { fetchIssuers: ["127.0.0.1"] };
const lone = (leaf) => leaf.pem + leaf.keyPem;

function pkcs7(...certificates) {
  const oid = (hex) => tlv(6, Buffer.from(`2a864886f70d0107${hex}`, "hex"));
  const ders = certificates.map(({ der }) => der);
  const signedData = tlv(0x30, tlv(2, [1]), tlv(0x31), tlv(0x30, oid("01")), tlv(0xa0, ...ders), tlv(0x31));
  return tlv(0x30, oid("02"), tlv(0xa0, signedData));
}

/** A lone leaf under two intermediates and `root`, each published at the address that the one below it names. */
async function loneLeaf(sync = {}, stores = {}) {
  const site = await issuerSite();
  const upper = authority("Upper CA", root, { issuerUrl: site.url("/root") });
  const lower = authority("Lower CA", upper, { issuerUrl: site.url("/upper") });
  const leafOf = (options = {}) => issue("shop.example.test", lower, { issuerUrl: site.url("/lower"), ...options });
  const leaf = leafOf();
  Object.assign(site.replies, { "/root": root.der, "/upper": upper.der, "/lower": lower.der });
  const shop = project({ ...LISTED, ...sync }, { "drops/root.pem": root.pem }, stores).drop(lone(leaf));
  return { site, upper, lower, leaf, leafOf, shop };
}

describe("a lone leaf", () => {
  test("gets its chain, without the root", async () => {
    const { site, upper, lower, leaf, shop } = await loneLeaf();
    await shop.writes();
    expect(shop.read()).toBe(jsonFormat(leaf, lower, upper));
    expect(site.paths()).toEqual(["/lower", "/upper", "/root"]);
  });

  test.each([
    ["PEM with a key and a stranger", (ca) => `Our CA\r\n${ca.keyPem}${pems(authority("Stranger"), ca)}`],
    ["PKCS#7", (ca) => pkcs7(ca)],
    ["PKCS#7 as PEM", (ca) => armor("PKCS7", pkcs7(ca))],
  ])("gets it from %s, behind a redirect", async (_, reply) => {
    const { site, upper, lower, leaf, shop } = await loneLeaf();
    Object.assign(site.replies, { "/lower": redirectTo("/moved"), "/moved": reply(lower) });
    await shop.drop(leaf.pem).writes();
    expect(JSON.parse(shop.read())).toEqual({ certificate: leaf.pem, chain: pems(lower, upper) });
  });

  test("needs one request where the reply holds the whole chain", async () => {
    const { site, upper, lower, leaf, shop } = await loneLeaf();
    site.replies["/lower"] = pkcs7(root, upper, lower);
    await shop.writes();
    expect(shop.read()).toBe(jsonFormat(leaf, lower, upper));
    expect(site.paths()).toEqual(["/lower"]);
  });

  test("is fetched for over IPv6, with none of the address's credentials, up to a host that is not listed", async () => {
    const { site, lower, leafOf, shop } = await loneLeaf({ fetchIssuers: "::1" });
    const other = await issuerSite("::1");
    other.replies["/lower"] = lower.der;
    const leaf = leafOf({ issuerUrl: other.url("/lower").replace("//", "//user:word@") });
    await shop.drop(lone(leaf)).writes();
    expect(shop.read()).toBe(jsonFormat(leaf, lower));
    expect(other.requests[0].headers.authorization).toBeUndefined();
    expect(site.paths()).toEqual([]);
  });

  test("on a host that is not listed is written as without the option", async () => {
    const { site, leaf, shop } = await loneLeaf({ fetchIssuers: "*.ca.test" });
    const { events } = await shop.sync();
    expect(events("warning")).toMatchObject([{ code: "chain_missing", msg: expect.stringContaining("fetchIssuers") }]);
    expect(shop.read()).toBe(jsonFormat(leaf));
    expect(site.paths()).toEqual([]);
    expect(await shop.configure(LISTED).writes()).toMatchObject([{ reason: "rotated" }]);
  });
});

function endlessly(response) {
  const more = () => response.write(Buffer.alloc(16_384), (error) => error ?? setImmediate(more));
  more();
}

describe("chain_incomplete, with the stored version kept", () => {
  test.each([
    ["an impostor", () => authority("Lower CA", root).der, "no unexpired CA whose key verifies"],
    ["the right key in no CA", ({ key }) => issue("Lower CA", root, { key }).der, "no unexpired CA"],
    ["an expired issue", ({ key }) => authority("Lower CA", root, { key, days: [-90, -2] }).der, "no unexpired CA"],
    ["an archive", ({ der }) => gzipSync(der), "no unexpired CA"],
    ["a reply cut short", ({ der }) => der.subarray(0, 200), "a damaged reply"],
    ["an outage", () => undefined, "answered HTTP 404"],
    ["an endless reply", () => endlessly, "over 128 KiB"],
    ["a reply that stalls", () => (response) => response.write("0"), "within 5 seconds"],
    ["endless redirects", () => redirectTo("/lower"), "redirects more than 3 times"],
  ])("follows %s", async (_, reply, message) => {
    const { site, lower, leafOf, shop } = await loneLeaf();
    await shop.writes();
    site.replies["/lower"] = reply(lower);
    expect(await shop.drop(lone(leafOf({ days: [-1, 90] }))).refuses("chain_incomplete")).toContain(message);
  });

  test("follows a redirect to an unlisted host, which is not contacted", async () => {
    const { site, shop } = await loneLeaf();
    const unlisted = await issuerSite("::1");
    site.replies["/lower"] = redirectTo(unlisted.url("/lower"));
    expect(await shop.refuses("chain_incomplete")).toContain("redirects to an address that is not listed");
    expect(unlisted.paths()).toEqual([]);
  });

  test("follows a loop of issuers", async () => {
    const { site, lower, upper, shop } = await loneLeaf();
    site.replies["/upper"] = authority("Upper CA", lower, { key: upper.key, issuerUrl: site.url("/lower") }).der;
    expect(await shop.refuses("chain_incomplete")).toContain("form a loop");
    expect(site.paths()).toEqual(["/lower", "/upper"]);
  });

  test("follows a chain with no end", async () => {
    const { site, shop } = await loneLeaf();
    let issuer = { subject: "CA 10", key: newKey() };
    for (let level = 9; level >= 0; level--) {
      issuer = authority(`CA ${level}`, issuer, { issuerUrl: site.url(`/${level + 1}`) });
      site.replies[`/${level}`] = issuer.der;
    }
    shop.drop(lone(issue("shop.example.test", issuer, { issuerUrl: site.url("/0") })));
    expect(await shop.refuses("chain_incomplete")).toContain("more than 6 issuers");
    expect(site.paths()).toHaveLength(6);
  });
});

describe("a stored chain", () => {
  const parts = (...formats) => formats.map((format) => ({ secret: `store:shop.${format}`, format }));

  test.each([
    ["a whole set", {}],
    ["a split set", { to: parts("certificate", "chain", "private_key") }],
    ["a chain alone", { to: parts("chain") }],
    ["a set with its root", { to: [{ secret: "store:shop", includeRoot: true }] }],
    ["a set whose root is apart", { to: parts("fullchain", "root") }],
    ["a trusted set", { trust: "drops:root.pem" }],
    ["a repair in place", { from: "drops:shop/site.pem", to: [{ secret: "drops:shop/site.pem", format: "combined" }] }],
    ["a certificate service", { to: [{ secret: "acm:shop" }] }],
  ])("is reused by a new process: %s", async (_, sync) => {
    const { site, shop } = await loneLeaf(sync, { acm: acm.config });
    await shop.writes();
    expect(site.paths()).toContain("/upper");
    site.requests.length = 0;
    await shop.idles();
    expect(site.paths()).toEqual([]);
  });

  test("stays when the CA publishes another issue, until --force", async () => {
    const { site, upper, lower, leaf, shop } = await loneLeaf();
    await shop.writes();
    const reissued = authority("Lower CA", upper, { key: lower.key, issuerUrl: site.url("/upper") });
    site.replies["/lower"] = reissued.der;
    await shop.idles();
    await shop.writes("--only", "shop", "--force");
    expect(shop.read()).toBe(jsonFormat(leaf, reissued, upper));
    await shop.idles();
  });

  test("gives way to one that the source brings", async () => {
    const { upper, lower, leaf, shop } = await loneLeaf();
    await shop.writes();
    const shorterLived = authority("Lower CA", upper, { key: lower.key, days: [-900, 900] });
    await shop.drop(lone(leaf) + pems(shorterLived, upper)).writes();
    expect(shop.read()).toBe(jsonFormat(leaf, shorterLived, upper));
  });

  test("fills a new destination, and is rolled back to, while the CA is down", async () => {
    const { site, upper, lower, leaf, leafOf, shop } = await loneLeaf({ trust: "drops:root.pem" });
    await shop.writes();
    await shop.drop(lone(leafOf({ days: [-1, 90] }))).writes();
    delete site.replies["/lower"];
    await shop.configure({ ...LISTED, trust: "drops:root.pem", to: [...SHOP.to, ...parts("fullchain")] }).writes();
    expect((await shop.run("rollback", "--only", "shop", "--hold")).status).toBe(0);
    expect(shop.read()).toBe(jsonFormat(leaf, lower, upper));
  });
});

test("a fetched root is not trusted, and a trusted one is not fetched", async () => {
  const { site, shop } = await loneLeaf({ trust: "drops:root.pem" });
  await shop.writes();
  expect(site.paths()).toEqual(["/lower", "/upper"]);
  await shop.put({ "drops/root.pem": authority("Other Root").pem }).refuses("untrusted");
});

test.each([
  ["its chain", true, ["/lower", "/upper", "/root"]],
  ["its failure", false, ["/lower"]],
])("the leaves of one CA share %s", async (_, isUp, paths) => {
  const { site, leafOf, shop } = await loneLeaf({
    name: "{name}",
    from: "drops:all/{name}",
    to: [{ secret: "store:{name}" }],
  });
  for (let index = 0; index < 40; index++) shop.put({ [`drops/all/${index}/site.pem`]: lone(leafOf()) });
  if (!isUp) delete site.replies["/lower"];
  const { events } = await shop.sync();
  expect(events(isUp ? "written" : "refused")).toHaveLength(40);
  expect(site.paths()).toEqual(paths);
});

test("an HTTPS address must have a trusted certificate of its own", async () => {
  const { upper, lower, leafOf, shop } = await loneLeaf({ fetchIssuers: ["localhost", "127.0.0.1"] });
  const own = issue("localhost", root, { names: ["localhost"] });
  const server = createServer({ cert: own.pem, key: own.keyPem }, (_, response) => response.end(lower.der));
  await once(server.listen(0, "localhost"), "listening");
  onTestFinished(() => void server.close());
  const leaf = leafOf({ issuerUrl: `https://localhost:${server.address().port}/` });
  expect(await shop.drop(lone(leaf)).refuses("chain_incomplete")).toContain("UNABLE_TO_VERIFY_LEAF_SIGNATURE");
  await certcanon(["sync", "-c", shop.config], { env: { NODE_EXTRA_CA_CERTS: shop.path("drops/root.pem") } });
  expect(shop.read()).toBe(jsonFormat(leaf, lower, upper));
});

test("normalize fetches from the hosts of its flag, and from none without it", async () => {
  const { site, upper, lower, leaf, shop } = await loneLeaf();
  const normalize = (...flags) => inProcess("normalize", shop.path("drops/shop"), ...flags);
  expect((await normalize()).stdout).toBe(leaf.pem);
  expect((await normalize("--fetch-issuers", site.url("/"))).status).toBe(2);
  expect(site.paths()).toEqual([]);

  const { stdout, stderr } = await normalize(
    "--fetch-issuers",
    "ca.test",
    "--fetch-issuers",
    "127.*",
    "--include-root",
  );
  expect(stdout).toBe(pems(leaf, lower, upper, root));
  expect(stderr).toContain('issuer_fetched: "CN=Lower CA" was fetched from 127.0.0.1');
  delete site.replies["/upper"];
  expect(await normalize("--fetch-issuers", "127.0.0.1")).toMatchObject({ status: 1, stdout: "" });
});

test("the daemon tries again after a wrong reply, with no change to the source", async () => {
  const { site, upper, lower, leaf } = await loneLeaf();
  site.replies["/lower"] = "<html>Back soon</html>";
  const config = { schedule: "* * * * * *", syncs: [{ ...SHOP, ...LISTED, to: [{ secret: "out:shop" }] }] };
  const daemon = await startDaemon(config, { files: { "drops/shop/site.pem": lone(leaf) } });
  await daemon.logged("refused", { code: "chain_incomplete" });
  site.replies["/lower"] = lower.der;
  await daemon.logged("cleared", { code: "chain_incomplete" });
  expect(daemon.stored("shop")).toBe(jsonFormat(leaf, lower, upper));
});
