// The short run of the simulation. scripts/simulate.js is the long one, and prints any seed step by step.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { buildSimulation } from "./launch.js";
import SAVED_SEEDS from "./sabotage/seeds.json" with { type: "json" };
import { SERVICES, STORES } from "./stores.ts";

const SEEDS = 200;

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
  ...each("written to", [...SERVICES, "cluster"]),
  ...each("announced", ["rotated"]),
  ...each("logged", ["held", "rolled_back", "reloaded", "outbox_failed"]),
  "written because: restored",
  ...each("accepted on", STORES),
  ...each("logged", ["different_names", "would_shrink", "not_yet_valid"]),
  ...each("logged", ["pruned", "name_collision"]),
  "schedules in which a Lease changed hands",
];

describe(`${SEEDS} schedules`, () => {
  let run = { counts: {}, violations: [], traces: {} };
  beforeAll(async () => {
    run = (await simulation.run("seeds", { first: 1, count: SEEDS, traced: [SEEDS] })).result;
  }, 600_000);

  test("every invariant holds", () => {
    expect(run.violations).toEqual([]);
  });

  test("they meet every kind of fault, destination and trigger", () => {
    expect(MUST_BE_MET.filter((name) => !run.counts[name])).toEqual([]);
  });

  test("a seed gives the same steps alone as after the others", async () => {
    const stepsOf = ({ traces }) => traces[SEEDS].match(/^\d+\. .*/gm);
    const { result: alone } = await simulation.run("seeds", { seeds: [SEEDS], traced: [SEEDS] });
    expect(stepsOf(alone).length).toBeGreaterThan(10);
    expect(stepsOf(alone)).toEqual(stepsOf(run));
  });
});

test("every invariant holds in the schedules that are written out", async () => {
  const { result } = await simulation.run("directed");
  expect(result.length).toBeGreaterThanOrEqual(STORES.length);
  for (const { name, violations, trace } of result) expect.soft(violations, `${name}\n${trace}\n`).toEqual([]);
});

describe("a flaw from sabotage/ is caught", () => {
  let catches = [];
  beforeAll(async () => {
    catches = (await simulation.run("sabotage")).result;
  }, 600_000);

  test("each has a saved seed, from `npm run simulate -- --sabotage`", () => {
    expect(Object.keys(SAVED_SEEDS)).toEqual(catches.map(({ flaw }) => flaw));
  });

  test.each(Object.keys(SAVED_SEEDS))("%s", (name) => {
    const { seed, withoutFlaw } = catches.find(({ flaw }) => flaw === name);
    expect(seed, "a seed that breaks the flaw's invariant").toBeTypeOf("number");
    expect(withoutFlaw, `what seed ${seed} breaks without the flaw`).toEqual([]);
  });
});
