// A rollback places its hold, and then writes the destinations. If it dies among the writes, a pass would leave a leaf
// with the wrong key: the source is on hold, and so cannot mend it. The pass finishes the rollback instead.
import { areOfOneSet, hasPart, isPartOfSet } from "../../config/sync.ts";
import { Refusal } from "../../model/errors.ts";
import { isFault } from "../../model/fault.ts";
import type { Assessment } from "../assess.ts";
import type { Decision } from "../decide/decision.ts";
import { materialId } from "../destinations/identity.ts";
import type { Run, RunOptions } from "../engine.ts";
import { type Lineage, traceLineages } from "./lineage.ts";
import { findUnheld, LIFTED_BY_ROLLBACK } from "./rollback.ts";
import { heldIn, readTimelines } from "./timelines.ts";

/** The rollback that is left to do, if the last assessment of a run shows one. */
export async function findUnfinishedRollback(
  { engine, planned, options }: Run,
  assessment: Assessment,
): Promise<RunOptions["rollback"]> {
  const { sync } = planned;
  const { wanted, decisions, observation } = assessment;
  if (options.rollback || options.dryRun || sync.paused || isFault(wanted)) return undefined;
  const onHold = decisions.filter((one) => one.action === "refuse" && one.fault.code === "rolled_back");
  if (!onHold.length) return undefined;

  // Only a hold on every destination is a rollback's that has begun to write. In place, the mark says what is unfinished.
  const id = materialId(wanted.canonical);
  const isEveryHeld = observation.destinations.every(
    ({ state, hold }) => !isFault(state) && !state.mark && (!hold || (hold.state === "held" && hold.ids.includes(id))),
  );
  const key = wanted.canonical.kind === "certificate" ? wanted.canonical.leaf.spkiSha256 : undefined;
  const hasOtherKey = onHold.some(({ stored }) => stored.some(({ leaf }) => leaf && leaf.spkiSha256 !== key));
  const isLeftBehind = ({ action, destination }: Decision) =>
    action === "keep" && (!key || hasPart(destination, "leaf") || (hasPart(destination, "key") && hasOtherKey));
  // A hold on some of them is enough to keep a key from following its leaf, and then only going back mends the set.
  const isHeldKey = ({ destination: to }: Decision) => isPartOfSet(to) && hasPart(to, "key") && !hasPart(to, "leaf");
  const hasStuckKey = decisions.some(
    ({ action, destination }) =>
      action === "keep" &&
      hasPart(destination, "leaf") &&
      onHold.some((one) => isHeldKey(one) && areOfOneSet(one.destination, destination)),
  );
  const areAllPlain = observation.destinations.every(({ state }) => !isFault(state) && !state.mark);
  if (!(isEveryHeld || (hasStuckKey && areAllPlain)) || !decisions.some(isLeftBehind)) return undefined;

  const lineages = traceLineages(sync, await readTimelines(observation, engine), id);
  if (lineages.some((lineage) => lineage.fault || isForcedBack(lineage))) return undefined;
  try {
    return { material: findUnheld(sync, lineages), allowed: LIFTED_BY_ROLLBACK };
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

/** Held material that was written again after it was taken back is a `sync --force` under way, which must not be undone. */
function isForcedBack(lineage: Lineage): boolean {
  const ids = lineage.versions.flatMap(({ id, isStaged }) => (id && !isStaged ? id : []));
  const [current = ""] = ids;
  const firstOther = ids.findIndex((id) => id !== current);
  return heldIn(lineage).includes(current) && firstOther > 0 && ids.includes(current, firstOther);
}
