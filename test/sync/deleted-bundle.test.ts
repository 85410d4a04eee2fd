// A bundle's copies are deleted while stored leaves need a root that has left its source.
import { rmSync } from "node:fs";
import { afterEach, expect, test } from "vitest";
import { inPlaceStores } from "../support/in-place.ts";
import { authority, pems } from "../support/pki.ts";
import { project } from "../support/project.ts";
import { both, HOUR, leafOf, newA, newRoot, oldA, oldRoot, skip } from "../support/two-roots.ts";

const { aws } = (await inPlaceStores()).servers;
afterEach(() => aws.reset());

const LEAF = { name: "a", from: "drops:a.pem", to: [{ secret: "store:a", format: "combined" }] };
const bundleTo = (secrets, rest = {}) => ({
  name: "ca",
  kind: "bundle",
  from: "drops:ca.pem",
  to: secrets.map((secret) => ({ secret })),
  ...rest,
});
const OVERLAP = { overlapHours: 1 };

/** The source has just swapped its root, and a pass has seen that. */
async function midRotation(...bundles) {
  const files = { "drops/ca.pem": oldRoot.pem, "drops/a.pem": oldA.drop };
  const shop = project([LEAF, ...bundles], files, { aws: aws.config });
  await shop.writes();
  await shop.put({ "drops/ca.pem": newRoot.pem }).sync();
  return shop;
}

test.each([
  ["deleted", (shop) => rmSync(shop.path("store/ca"))],
  ["emptied", (shop) => shop.put({ "store/ca": "" })],
])("a file that was %s gets the kept root back from its history, until the overlap ends", async (_, lose) => {
  const shop = await midRotation(bundleTo(["store:ca"], OVERLAP));
  lose(shop);
  await shop.writes();
  expect(shop.read("store/ca")).toBe(both);
  await shop.put({ "drops/a.pem": newA.drop }).writes();
  skip(2 * HOUR);
  await shop.writes();
  expect(shop.read("store/ca")).toBe(newRoot.pem);
});

test("another bundle of the same source gives the root back", async () => {
  const shop = await midRotation(bundleTo(["aws:ca"], OVERLAP), bundleTo(["store:ca"], { ...OVERLAP, name: "twin" }));
  aws.reset();
  await shop.writes();
  expect(aws.current("ca")).toBe(both);
});

test("a bundle that takes other files from that source gives nothing", async () => {
  const other = bundleTo(["store:all"], { name: "all", from: "drops:cas" });
  const shop = project([other], { "drops/cas/old.pem": oldRoot.pem, "drops/cas/new.pem": newRoot.pem });
  await shop.writes();
  await shop.configure([other, bundleTo(["store:ca"], { ...OVERLAP, from: "drops:cas", exclude: "old.pem" })]).writes();
  expect(shop.read("store/ca")).toBe(newRoot.pem);
});

test("where the root is gone for good, the bundle is refused until it is given again", async () => {
  const shop = await midRotation(bundleTo(["aws:ca"], OVERLAP));
  aws.reset();
  expect(await shop.refuses("ca_in_use", "--dry-run")).toContain("store:a");
  await shop.refuses("ca_in_use");
  expect(aws.current("ca")).toBeUndefined();
  await shop.put({ "drops/ca.pem": pems(oldRoot, newRoot) }).writes();
  await shop.put({ "drops/ca.pem": newRoot.pem }).idles();
  expect(aws.current("ca")).toBe(both);
});

test.each([[["store:ca"]], [["store:ca", "aws:ca"]]])("deleting a copy of %j lifts no ca_in_use", async (secrets) => {
  const shop = await midRotation(bundleTo(secrets));
  rmSync(shop.path("store/ca"));
  await shop.refuses("ca_in_use");
});

test("a first write does not wait for the leaves of another bundle, or of a public CA", async () => {
  const otherRoot = authority("Other Root");
  const other = bundleTo(["store:other"], { name: "other", from: "drops:other.pem" });
  const logged = leafOf("b", authority("Public CA"), 1, { logged: true });
  const syncs = [LEAF, { name: "b", from: "drops:b.pem", to: [{ secret: "store:b" }] }, other];
  const files = { "drops/a.pem": leafOf("a", otherRoot, 1).drop, "drops/b.pem": logged.drop };
  const shop = project(syncs, { ...files, "drops/other.pem": otherRoot.pem, "drops/ca.pem": newRoot.pem });
  await shop.writes();
  await shop.configure([...syncs, bundleTo(["store:ca"], OVERLAP)]).writes();
});
