// What must hold after every schedule. Each exception in these files is one that docs/contributing/testing.md gives.

import { ANNOUNCEMENTS } from "./announcements.ts";
import { GOING_BACK } from "./going-back.ts";
import { HOLDS } from "./holds.ts";
import { IMPORTS } from "./imports.ts";
import { IN_PLACE } from "./in-place.ts";
import { LEASES } from "./leases.ts";
import { PRUNING } from "./pruning.ts";
import { RELOADS } from "./reloads.ts";
import { REPORTS } from "./reports.ts";
import { ROTATIONS } from "./rotations.ts";
import { SPLIT_SETS } from "./split-sets.ts";
import { TRIGGERS } from "./triggers.ts";
import { VALUES } from "./values.ts";

/** By its wording, each is a function that takes a history and gives the places where it does not hold. */
const INVARIANTS = {
  ...VALUES,
  ...GOING_BACK,
  ...IN_PLACE,
  ...SPLIT_SETS,
  ...ROTATIONS,
  ...LEASES,
  ...IMPORTS,
  ...PRUNING,
  ...ANNOUNCEMENTS,
  ...HOLDS,
  ...RELOADS,
  ...TRIGGERS,
  ...REPORTS,
};

export function violationsOf(history) {
  if (history.isUnfinished) return [{ invariant: "the product comes to rest", where: `step ${history.steps.length}` }];
  return Object.entries(INVARIANTS).flatMap(([invariant, find]) => {
    try {
      return find(history).map((where) => ({ invariant, where }));
    } catch (error) {
      // The other seeds of a long run are still played, and this one is named.
      return { invariant, where: `it cannot be judged: ${error.message}`, isError: true };
    }
  });
}
