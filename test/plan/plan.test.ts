// Patterns and plans on resolved names. No store is opened.
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { label } from "../../src/config/references.ts";
import { findMatches } from "../../src/plan/find-matches.ts";
import { expand, patternSource } from "../../src/plan/patterns.ts";
import { isInShard, plan } from "../../src/plan/plan.ts";
import { project } from "../support/project.ts";

const endpoint = "http://127.0.0.1:9";
const STORES = {
  aws: { type: "aws", endpoint },
  same: { type: "aws", endpoint, timeoutSeconds: 5 },
  far: { type: "aws", endpoint, region: "eu-west-1" },
  azure: { type: "azure", url: endpoint, endpoint },
  k8s: { type: "kubernetes", endpoint },
  inner: { type: "file", root: "store/inner" },
};
const sync = (name, from, secret, options = {}) => ({ name, from, to: [{ secret }], ...options });

async function planned(syncs, names = []) {
  const config = await loadConfig(project(syncs, {}, STORES).config);
  const list = async (prefix) => names.filter((name) => name.startsWith(prefix));
  const resolved = config.syncs.map(async (one) =>
    patternSource(one) ? expand(one, await findMatches(patternSource(one), list)) : one,
  );
  return plan((await Promise.all(resolved)).flat());
}
const namesOf = (all) => all.map(({ sync }) => sync.name);
const refusedOf = (all) => namesOf(all.filter(({ collisions }) => collisions));

test("{name} matches within one segment, and the rest of a pattern is no expression", async () => {
  const names = ["in.(a)/x", "in.(a)/x/y", "in.(a)/", "in-(a)/z", "in.(a)/$&"];
  expect(namesOf(await planned(sync("{name}", "aws:in.(a)/{name}", "store:{name}"), names))).toEqual(["$&", "x"]);
});

test.each([
  ["azure:tls-{name}", "azure:tls-Shop-example-test"],
  ["k8s:{name}", "k8s:shop.example-test"],
  ["aws:tls/{name}", "aws:tls/Shop.example_test"],
])("%s spells a match as the store can", async (secret, expected) => {
  const [{ sync: one }] = await planned(sync("{name}", "aws:in/{name}", secret), ["in/Shop.example_test"]);
  expect(label(one.to[0].secret)).toBe(expected);
});

test("an exact name beats a respelled one, and two of a kind are both refused", async () => {
  const names = ["in/a-b", "in/a.b", "in/c.d", "in/c_d", "in/E", "in/e", "in/f.g"];
  expect(refusedOf(await planned(sync("{name}", "aws:in/{name}", "azure:{name}"), names))).toEqual([
    "E",
    "a.b",
    "c.d",
    "c_d",
    "e",
  ]);
});

test("a pattern leaves out its own output, also after the source of that is gone", async () => {
  const pattern = sync("{name}", "aws:tls/{name}", "aws:tls/{name}-clean");
  expect(namesOf(await planned(pattern, ["tls/a", "tls/a-clean", "tls/b-clean"]))).toEqual(["a"]);
  expect(namesOf(await planned(sync("{name}", "aws:tls/{name}", "aws:tls/{name}"), ["tls/a"]))).toEqual(["a"]);
});

test.each([
  ["aws:x", "same:x", true],
  ["aws:x", "far:x", false],
  ["store:inner/x", "inner:x", true],
  ["aws:x#a", "aws:x#a", true],
  ["aws:x#a", "aws:x", true],
  ["aws:x#a", "aws:x#b", false],
])("%s and %s collide: %s", async (first, second, collide) => {
  const all = await planned([sync("a", "drops:a", first), sync("b", "drops:b", second)]);
  expect(refusedOf(all)).toEqual(collide ? ["a", "b"] : []);
});

test("a sync follows the writers of its source folder, its roots and its field", async () => {
  const all = await planned([
    sync("reader", ["store:inner", "aws:map#a"], "aws:out", { trust: "aws:roots" }),
    sync("unread field", "drops:a", "aws:map#b"),
    sync("folder", "drops:a", "inner:deep/x"),
    sync("field", "drops:a", "aws:map#a"),
    sync("roots", "drops:a", "aws:roots"),
  ]);
  expect(namesOf(all)).toEqual(["folder", "field", "roots", "reader", "unread field"]);
});

test("only the members of a cycle are refused", async () => {
  const ring = ["ab", "bc", "ca", "cd", "ee"].map((name) => sync(name, `aws:${name[0]}`, `aws:${name[1]}`));
  expect(refusedOf(await planned(ring)).sort()).toEqual(["ab", "bc", "ca"]);
});

test("a sync keeps its shard as the fleet grows, and writers of one secret share theirs", async () => {
  const names = Array.from({ length: 200 }, (_, index) => `in/${index}`);
  const shardsOf = (all) =>
    all.map((one) => [one.sync.name, [0, 1, 2, 3].filter((index) => isInShard(one, { index, count: 4 }))]);
  const pattern = sync("{name}", "aws:in/{name}", "aws:out/{name}");
  const whole = shardsOf(await planned(pattern, names));
  expect(whole.every(([, shards]) => shards.length === 1)).toBe(true);
  expect(whole).toEqual(expect.arrayContaining(shardsOf(await planned(pattern, names.slice(150)))));
  const shared = shardsOf(await planned(sync("{name}", "aws:in/{name}", "aws:all#{name}"), names));
  expect(new Set(shared.map(([, shards]) => `${shards}`)).size).toBe(1);
});
