// The short run of the simulation. scripts/simulate.js is the long one, and prints any seed step by step.
import { afterAll, expect, test } from "vitest";
import { buildSimulation } from "./launch.js";
import { STORES } from "./world.ts";

const SEEDS = 300;

const simulation = await buildSimulation();
afterAll(simulation.close);

const each = (kind, names) => names.map((name) => `${kind}: ${name}`);
const faultsOn = (store, faults) => faults.map((fault) => `fault: ${store} ${fault}`);

const MUST_BE_MET = [
  ...STORES.flatMap((store) => each("written to", [store, `${store}, split`])),
  ...each("written as", ["json", "combined", "pfx", "fields", "chain", "private_key", "bundle", "csr"]),
  ...["aws", "gcp", "azure"].flatMap((store) => faultsOn(store, ["stale"])),
  ...["aws", "gcp", "azure", "vault", "kubernetes", "lease"].flatMap((store) =>
    faultsOn(store, ["throttle", "down", "deny", "lose"]),
  ),
  ...each("fault", ["crash", "missed deadline"]),
  ...each("pass", ["start", "schedule", "webhook", "watch", "retry"]),
  ...each("logged", ["malformed", "key_mismatch", "chain_incomplete", "would_lose_key", "older_than_stored"]),
  ...each("logged", ["overtook", "no longer match", "unchanged"]),
  ...each("reply", ["200", "200 to a version", "422"]),
  "schedules in which a Lease changed hands",
];

test(`every invariant holds in ${SEEDS} schedules, which meet every kind of fault`, async () => {
  const { result } = await simulation.run("seeds", { first: 1, count: SEEDS });
  expect(result.violations).toEqual([]);
  expect(MUST_BE_MET.filter((name) => !result.counts[name])).toEqual([]);
}, 600_000);

test("a seed gives the same schedule alone as after others", async () => {
  const countsOf = async (first, count) => (await simulation.run("seeds", { first, count })).result.counts;
  const both = await countsOf(1, 20);
  const sum = await countsOf(1, 10);
  for (const [name, times] of Object.entries(await countsOf(11, 10))) sum[name] = (sum[name] ?? 0) + times;
  expect(sum).toEqual(both);
});

test("every invariant holds in the schedules that are written out", async () => {
  const { result } = await simulation.run("directed");
  expect(result.length).toBeGreaterThanOrEqual(STORES.length);
  for (const { name, violations, trace } of result) expect.soft(violations, `${name}\n${trace}\n`).toEqual([]);
});
