// A rollback places its hold, and then writes the destinations. If it dies among the writes, a pass would leave a leaf
// with the wrong key: the source is on hold, and so cannot mend it. The pass finishes the rollback instead.
import { areOfOneSet, hasPart, isPartOfSet } from "../../config/sync.ts";
import { Refusal } from "../../model/errors.ts";
import { isFault } from "../../model/fault.ts";
import type { Material } from "../../model/material.ts";
import { listed } from "../../model/text.ts";
import type { Assessment } from "../assess.ts";
import type { Decision } from "../decide/decision.ts";
import { materialId } from "../destinations/identity.ts";
import type { Run, RunOptions } from "../engine.ts";
import { type InPlace, isAcceptedCurrent, isMarkable } from "../in-place/delivery.ts";
import type { RunResult } from "../result.ts";
import { type Lineage, linksOf, traceLineages } from "./lineage.ts";
import { completeSet, findUnheld, LIFTED_BY_ROLLBACK } from "./rollback.ts";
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

  // Only a hold on every destination is a rollback's that has begun to write.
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
  return rollbackTo(() => findUnheld(sync, lineages));
}

/** Some parts of a set in place have gone back, and the others still have their accepted material, which is on hold. */
export async function findUnfinishedInPlace({ engine, planned, options }: Run, { wanted, observation }: Assessment) {
  const { sync } = planned;
  if (options.rollback || !isFault(wanted) || wanted.code !== "key_mismatch") return undefined;
  const parts = observation.destinations.map(({ state }) => state).filter(isMarkable);
  const idOf = ({ mark: { note } }: InPlace) => (note.forced?.isRollback ? note.forced.id : note.accepted);
  const ids = new Set(parts.flatMap((part) => [idOf(part), part.mark.note.accepted]));
  if (parts.length < 2 || ids.size !== 2) return undefined;

  const lineages = traceLineages(sync, await readTimelines(observation, engine));
  const held = lineages.flatMap(heldIn);
  const [id, another] = [...ids].filter((one) => !held.includes(one ?? ""));
  const target = lineages.flatMap(({ versions }) => versions).find((version) => version.leaf && version.id === id);
  if (!id || another || !target || lineages.some(({ fault }) => fault)) return undefined;
  // Any other value is a job's, which has the last word.
  const isOurs = (part: InPlace) => {
    const { versions = [] } = lineages.find(({ destination }) => destination === part.destination) ?? {};
    const current = versions.find(({ isCurrent }) => isCurrent);
    const isBack = current && idOf(part) === id && linksOf(current).some((link) => linksOf(target).includes(link));
    return isAcceptedCurrent(part) || (isBack && (!current.leaf || current.id === id));
  };
  return parts.every(isOurs) ? rollbackTo(() => completeSet(target, lineages, sync)) : undefined;
}

/** A dry run shows what finishing the rollback would write, and must also say what is wrong until then. */
export function withTornSet(result: RunResult): RunResult {
  const secrets = result.destinations.map(({ secret }) => secret);
  const message = `a rollback stopped between its writes to ${listed(secrets)}, so the certificate and key do not match. Run \`sync\` to finish it.`;
  return { ...result, warnings: [...result.warnings, { code: "key_mismatch", message, secrets }] };
}

function rollbackTo(findMaterial: () => Material): RunOptions["rollback"] {
  try {
    return { material: findMaterial(), allowed: LIFTED_BY_ROLLBACK };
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
