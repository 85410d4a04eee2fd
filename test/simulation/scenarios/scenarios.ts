// Every kind of scenario. A scenario is a config, the state that it starts from, and what outsiders do meanwhile.

import { announcedFleet, announcedRenewals } from "./announcements.ts";
import { appends } from "./appends.ts";
import { heldRollbacks } from "./holds.ts";
import { acmImports, certificateManagerImports, keyVaultImports } from "./imports.ts";
import * as inPlace from "./in-place.ts";
import { everyNamespace } from "./namespaces.ts";
import { laggingSplitSets, prunedRenewals, renewals } from "./renewals.ts";
import { requests } from "./requests.ts";
import { rotationByJob, rotationWithOverlap } from "./rotations.ts";

/**
 * `build(random, world)` fills the stores, and gives:
 *
 *   config        the keys of a config file, without `stores`
 *   source        a `Source`
 *   destinations  as `destinationOf` makes them
 *   events        what outsiders do, in order, each `{ label, act }`.
 *                 One may wait for `isReady(simulation)`, and have `take(simulation)` in place of `act`
 *   isCanonical(part)        whether a part (see `partsOf`) contains delivered material in its canonical form
 *   goesBack(part, before)   whether it lacks something newer that the part before it had
 *   includes(part, mark)     whether it is as new as the delivery with this mark
 *   describe(part)           a few words on it, for the trace
 *   isSame(part, other)      optional: whether two parts mean the same, where their bytes may differ
 *   renewalsOf(part)         for certificates: the renewals that it is part of
 *
 * and, for the steps and invariants that need them, `outbox`, `extraPasses`, `lastWaitMs`, `isRotation`, `isSharded`, `hasNamespaces` and `rollback`.
 */
const SCENARIOS = [
  { build: renewals, weight: 4 },
  { build: laggingSplitSets, weight: 2 },
  { build: prunedRenewals, weight: 1 },
  { build: acmImports, weight: 1 },
  { build: keyVaultImports, weight: 0.5 },
  { build: certificateManagerImports, weight: 0.5 },
  { build: announcedRenewals, weight: 1 },
  { build: announcedFleet, weight: 0.5 },
  { build: inPlace.certificateInPlace, weight: 2 },
  { build: inPlace.bundleInPlace, weight: 0.7 },
  { build: inPlace.twoSyncsInPlace, weight: 0.7 },
  { build: inPlace.earlyRenewalInPlace, weight: 0.5 },
  { build: inPlace.forcedInPlace, weight: 0.5 },
  { build: inPlace.rollbackInPlace, weight: 0.5 },
  { build: rotationByJob, weight: 0.6 },
  { build: rotationWithOverlap, weight: 0.6 },
  { build: heldRollbacks, weight: 1 },
  { build: everyNamespace, weight: 0.7 },
  { build: appends, weight: 2 },
  { build: requests, weight: 1 },
];

const LEASE_RATE = 0.2;

/** With `only`, a seed of any other scenario gives undefined. */
export function scenarioOf(random, world, only = undefined) {
  const { build } = random.weighted(SCENARIOS);
  if (only && !only.test(build.name)) return undefined;
  const scenario = { ...build(random, world), name: build.name, watchesKubernetes: random.chance(0.6) };
  if (random.chance(LEASE_RATE)) {
    const { endpoint } = world.servers.kubernetes.config;
    scenario.config.lock = { type: "kubernetes", endpoint, leaseSeconds: 3 };
  }
  return withStores(scenario);
}

/** Adds `stores`: the names of those that its config refers to. */
export function withStores(scenario) {
  const stores = JSON.stringify([scenario.config.syncs, scenario.config.outbox]).match(/(?<=")[a-z]+(?=:)/g);
  return { ...scenario, stores: [...new Set(stores)].filter((store) => store !== "env") };
}
