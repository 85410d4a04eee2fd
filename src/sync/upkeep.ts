// What a run does for its destinations besides writing them.
import { label } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { isFault, toFault } from "../model/fault.ts";
import { callStore } from "../stores/pool.ts";
import type { Store } from "../stores/store.ts";
import { ignoreStoreError } from "../stores/transport/failure.ts";
import type { Assessment } from "./assess.ts";
import { isWrite, writeOf } from "./decide/decision.ts";
import { materialId, nextHold } from "./destinations/identity.ts";
import type { Run } from "./engine.ts";
import { moveOtherMarks, moveSharedMark } from "./in-place/shared-mark.ts";
import { type PruneOptions, pruneSync } from "./prune/prune.ts";
import type { Outcome, RunResult, Warning } from "./result.ts";

interface FinishedRun extends Run {
  sync: Sync;
  assessment: Assessment;
  result: RunResult;
}

export async function withUpkeep(ended: Run, assessments: Assessment[], result: RunResult): Promise<RunResult> {
  const { sync, sharers } = ended.planned;
  const hasUpkeep = sharers || sync.to.some(({ access, keepVersions }) => access || keepVersions);
  const withHold = assessments.findLast(({ observation }) =>
    observation.destinations.some(({ hold }) => hold?.state === "held"),
  );
  if ((sync.paused && !ended.options.rollback) || !(hasUpkeep || withHold)) return result;

  const run = { ...ended, sync, assessment: assessments.at(-1) as Assessment, result };
  const warnings = [...result.warnings, ...(await fixAccess(run))];
  if (run.options.dryRun) return { ...result, warnings, pruned: await keepVersions(run) };
  const destinations = await moveSharedMarks(run, assessments);
  if (withHold) await clearHolds(run, withHold);
  return { ...result, destinations, warnings, pruned: await keepVersions(run) };
}

async function fixAccess({ sync, result, options: { dryRun }, engine }: FinishedRun): Promise<Warning[]> {
  const warnings = sync.to.map(async ({ secret, access }, index): Promise<Warning[]> => {
    if (!access || result.destinations[index]?.outcome !== "unchanged") return [];
    try {
      const fix = async (store: Store) => store.files?.fixAccess?.(secret.name, access, { dryRun });
      if (!(await callStore(engine.open, secret, fix))) return [];
      const message = `${label(secret)} had another mode or owner than the config gives, which ${dryRun ? "a pass will correct" : "was corrected"}.`;
      return [{ code: "wrong_access", message, isAboutOneWrite: true }];
    } catch (error) {
      const message = `${toFault(error).message.replace(/\.?$/, ".")} The file keeps its mode and owner.`;
      return [{ code: "wrong_access", message }];
    }
  });
  return (await Promise.all(warnings)).flat();
}

/** Terraform would go on reading the old version, so a failure here is the destination's. */
function moveSharedMarks(
  { sync, planned, result, engine }: FinishedRun,
  assessments: Assessment[],
): Promise<Outcome[]> {
  const writes = assessments.flatMap(({ decisions }) => decisions.flatMap((one) => writeOf(one) ?? []));
  const outcomes = sync.to.map(async (destination, index) => {
    const outcome = result.destinations[index] as Outcome;
    const sharers = planned.sharers?.get(destination);
    if (!sharers || outcome.outcome === "failed") return outcome;
    if (outcome.version && writes.some((write) => write.destination === destination && !write.isStored)) {
      // Should this fail, each of those syncs moves its own mark later.
      await moveOtherMarks(destination, sharers, outcome.version, engine.open).catch(ignoreStoreError);
    }
    return moveSharedMark(destination, sharers, engine.open).then(
      () => outcome,
      (error) => ({ secret: outcome.secret, version: outcome.version, stored: outcome.stored, ...toFault(error) }),
    );
  });
  return Promise.all(outcomes);
}

/** A renewal ends a hold. One that stays keeps out only what was rolled back, so a failure is not reported. */
async function clearHolds(
  { result, options, engine }: FinishedRun,
  { wanted, observation }: Assessment,
): Promise<void> {
  if (isFault(wanted)) return;
  const renewed = observation.destinations.filter(({ hold }, index) => {
    if (hold?.state !== "held") return false;
    const outcome = result.destinations[index];
    const isRenewed = outcome?.outcome === "written" && outcome.reason === "rotated";
    // A hold on the wanted material itself may have been placed since this run wrote it, and only force ends that.
    if (!hold.ids.includes(materialId(wanted.canonical))) return isRenewed;
    return options.force && (isRenewed || outcome?.outcome === "unchanged");
  });
  await Promise.allSettled(
    renewed.map(({ destination: { secret }, hold }) =>
      callStore(engine.open, secret, async (store) => store.marks?.writeHold(secret.name, nextHold(hold))),
    ),
  );
}

/** Only once every destination is written: until then, an earlier version may be all that matches the others. */
async function keepVersions(run: FinishedRun): Promise<RunResult["pruned"]> {
  const { planned, result, engine, assessment } = run;
  const { dryRun } = run.options;
  const hasWrite = result.destinations.some(({ outcome }) => outcome === "written" || outcome === "would_write");
  const isLimited = planned.sync.to.some(({ keepVersions }) => keepVersions);
  if (!isLimited || !hasWrite || result.destinations.some(isFault)) return undefined;
  const unwritten = dryRun ? assessment.decisions.filter(isWrite) : [];
  const options: PruneOptions = {
    keep: ({ keepVersions }) => keepVersions,
    dryRun,
    wouldWrite: (destination) => unwritten.find((write) => write.destination === destination)?.request.content,
  };
  return pruneSync(planned, options, engine);
}
