// One destination's trouble holds back only what must match it, or what its hold might cover.
import { rmSync } from "node:fs";
import { afterAll, afterEach, expect, test } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { pems } from "../support/pki.ts";
import { combined, issuing, project, site } from "../support/project.ts";

const aws = await fakeAws();
afterAll(aws.stop);
afterEach(() => aws.reset());

const [current, renewal] = [site(100), site(1)];
const destinations = (formats) => Object.entries(formats).map(([secret, format]) => ({ secret, format }));
const published = async (formats) => {
  const shop = project({ to: destinations(formats) }, {}, { aws: aws.config });
  await shop.drop(combined(current)).writes();
  return shop;
};

test.each([
  [{ "store:crt": "fullchain", "aws:crt": "fullchain" }, ["store:crt"]],
  [{ "store:crt": "fullchain", "aws:crt": "certificate" }, ["store:crt"]],
  [
    { "store:crt": "fullchain", "store:key": "private_key", "aws:crt": "fullchain", "aws:key": "private_key" },
    ["store:crt", "store:key"],
  ],
  [{ "store:crt": "fullchain", "aws:key": "private_key" }, []],
  [{ "store:crt": "fullchain", "store:key": "private_key", "aws:crt": "fullchain" }, []],
])("while AWS fails, %j renews %j", async (formats, renewed) => {
  const shop = await published(formats);
  aws.deny("GetSecretValue");
  aws.deny("BatchGetSecretValue");
  const { status, events } = await shop.drop(combined(renewal)).sync();
  expect(status).toBe(1);
  expect(events("written").map(({ secret }) => secret)).toEqual(renewed);
});

test("a held certificate is not published where the destination with the hold cannot be read", async () => {
  const shop = await published({ "store:crt": "fullchain", "aws:crt": "fullchain" });
  await shop.drop(combined(renewal)).writes();
  expect((await shop.run("rollback", "--only", "shop", "--hold")).status).toBe(0);
  rmSync(shop.path("store"), { recursive: true });
  aws.deny("GetSecretValue");
  expect(await shop.refuses("store_error")).toContain("Fix the error on aws:crt first.");
  aws.heal();
  aws.before = ({ input }) => (input?.VersionStage === "CERTCANON_HOLD" ? "deny" : undefined);
  await shop.refuses("store_error");
  aws.heal();
  await shop.refuses("rolled_back");
  expect(aws.current("crt")).toBe(pems(current, issuing));
});

test("patterns that match each other's output write nothing", async () => {
  const pattern = (end) => ({
    name: `${end}-{name}`,
    from: "store:{name}.pem",
    to: [{ secret: `store:{name}.${end}.pem` }],
  });
  const shop = project(["a", "b", "c"].map(pattern), { "store/shop.pem": combined(current) });
  expect(await shop.refuses("name_collision")).toContain("match each other's output");
});

test("a pattern may read another's output, if nothing leads back", async () => {
  const pattern = (from, to) => ({
    name: `${to}-{name}`,
    from: `store:${from}/{name}.pem`,
    to: [{ secret: `store:${to}/{name}.pem` }],
  });
  const shop = project([pattern("a", "b"), { ...pattern("b", "c"), optional: true }], {
    "store/a/shop.pem": combined(current),
  });
  await shop.writes();
  expect(await shop.writes()).toMatchObject([{ secret: "store:c/shop.pem" }]);
});

test("--only says so when the sync is another shard's", async () => {
  const shop = project().drop(combined(current));
  const passes = [
    await shop.sync("--only", "shop", "--shard", "0/2"),
    await shop.sync("--only", "shop", "--shard", "1/2"),
  ];
  const lines = passes.flatMap(({ events }) => [...events("written"), ...events("warning")]);
  expect(lines.map(({ code, event }) => code ?? event).sort()).toEqual(["other_shard", "written"]);
});
