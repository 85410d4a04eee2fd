import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { inspectValue } from "../../src/inspect/value.ts";
import { hashes } from "../canon/support.ts";
import { jsonFormat, newKey, pems } from "../support/pki.ts";
import { combined, issuing, project, root, site } from "../support/project.ts";

const leaf = site();
const GATEWAY = "azure-application-gateway";
const shopFor = (settings, sync = {}) =>
  project({ to: [{ secret: "store:shop", ...settings }], ...sync }).drop(combined(leaf) + root.pem);

test("a gateway gets a PFX with the root", async () => {
  const shop = shopFor({ for: GATEWAY });
  await shop.writes();
  const { layout, material } = await inspectValue(readFileSync(shop.path("store/shop")), []);
  expect(layout.container).toBe("pkcs12");
  expect(hashes(material.certificates)).toEqual(hashes([leaf, issuing, root]));
  expect(
    await shopFor({ for: GATEWAY })
      .drop(combined(site(1)))
      .refuses("chain_incomplete"),
  ).toContain("the root is wanted");
});

test.each([
  ["format", { for: GATEWAY, format: "fullchain" }, pems(leaf, issuing, root)],
  ["includeRoot", { for: GATEWAY, format: "fullchain", includeRoot: false }, pems(leaf, issuing)],
  ["fields", { for: [GATEWAY, "aws-alb"], fields: { ca: "chain" } }, JSON.stringify({ ca: pems(issuing, root) })],
])("the destination's own %s wins", async (_, settings, expected) => {
  const shop = shopFor(settings);
  await shop.writes();
  expect(shop.read()).toBe(expected);
});

test("naming a consumer writes nothing new, and then holds a write to the limits of each", async () => {
  const shop = shopFor({});
  await shop.writes();
  await shop.configure({ to: [{ secret: "store:shop", for: ["aws-alb", "cloudfront"] }] }).idles();
  const message = await shop.drop(combined(site(1, { key: newKey("p521") }))).refuses("consumer_would_reject");
  expect(message).toContain("Amazon CloudFront");
  expect(shop.read()).toBe(jsonFormat(leaf, issuing));
});

test("a consumer holds back its own destination alone", async () => {
  const to = [{ secret: "store:door", for: "azure-front-door" }, { secret: "store:shop" }];
  const shop = project({ to }).drop(combined(leaf));
  const { events } = await shop.sync();
  expect(events("refused")).toMatchObject([{ secret: "store:door", code: "consumer_would_reject" }]);
  expect(shop.read()).toBe(jsonFormat(leaf, issuing));
});

test.each([
  [{ for: ["aws-alb", GATEWAY] }, `aws-alb wants \`format: json\`, and ${GATEWAY} wants \`format: pfx\``],
  [{ for: ["cloudfront", GATEWAY], format: "json" }, "cloudfront wants `includeRoot: false`"],
  [{ for: "temporal" }, "temporal takes kind bundle, and this is kind certificate"],
  [{ for: "aws-nbl" }, 'Did you mean "aws-nlb"?'],
  [{ for: ["aws-acm", "cloudfont"] }, 'Did you mean "cloudfront"?'],
])("%j is a config error", async (settings, message) => {
  const { status, stderr } = await shopFor(settings).run("validate");
  expect(stderr).toContain(message);
  expect(status).toBe(2);
});

test("a sync that writes only public parts for a consumer needs no key", async () => {
  const to = ["certificate", "chain"].map((format) => ({ secret: `store:${format}`, format, for: "aws-acm" }));
  expect(await project({ to }).drop(pems(leaf, issuing)).writes()).toHaveLength(2);
});

test.each(["private_key", "json"])("no part of a split set is written without the key for its %s", async (format) => {
  const to = ["fullchain", format].map((format) => ({ secret: `store:${format}`, format, for: "aws-acm" }));
  const shop = project({ to }).drop(pems(leaf, issuing));
  expect((await shop.sync()).status).toBe(1);
  expect(shop.contents()).toEqual({});
});

test.each([
  ["us-east-1", 0],
  ["eu-west-1", 2],
])("CloudFront's certificate in ACM in %s gives exit %i", async (region, status) => {
  const stores = { acm: { type: "acm", region, endpoint: "http://127.0.0.1:9" } };
  const result = await project({ to: [{ secret: "acm:shop", for: "cloudfront" }] }, {}, stores).run("validate");
  expect([result.status, result.stderr.includes("us-east-1 only")]).toEqual([status, status === 2]);
});

test("CloudFront's region is checked where the environment gives it", async () => {
  vi.stubEnv("AWS_REGION", "eu-west-1");
  onTestFinished(() => vi.unstubAllEnvs());
  const stores = { acm: { type: "acm", endpoint: "http://127.0.0.1:9" } };
  const { stderr } = await project({ to: [{ secret: "acm:shop", for: "cloudfront" }] }, {}, stores).run("validate");
  expect(stderr).toContain("us-east-1 only");
});
