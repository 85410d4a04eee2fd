// What a run does for its destinations besides writing them. None of it can fail a sync: each step only warns.
import { label } from "../config/references.ts";
import type { Destination, Sync } from "../config/sync.ts";
import type { WarningCode } from "../model/codes.ts";
import { isFault, toFault } from "../model/fault.ts";
import { callStore } from "../stores/pool.ts";
import type { Store } from "../stores/store.ts";
import type { Assessment } from "./assess.ts";
import { isWrite } from "./decide/decision.ts";
import type { Engine, RunOptions } from "./engine.ts";
import { type PruneOptions, pruneDestinations } from "./prune/prune.ts";
import type { RunResult, Warning } from "./result.ts";

interface FinishedRun {
  sync: Sync;
  assessment: Assessment;
  result: RunResult;
  options: RunOptions;
  engine: Engine;
}

/** Whether any step could have something to do. Most syncs have none, and an idle pass should not pay for them. */
export const needsUpkeep = ({ to }: Sync, { marked }: Assessment): boolean =>
  marked.length > 0 || to.some(({ pin, access, keepVersions }) => pin || access || keepVersions);

export async function withUpkeep(run: FinishedRun): Promise<RunResult> {
  const { result, options } = run;
  const warnings = [...result.warnings, ...(await fixAccess(run))];
  if (options.dryRun) return { ...result, warnings, pruned: await keepVersions(run) };
  warnings.push(...(await retainPinned(run)));
  await clearHolds(run);
  return { ...result, warnings, pruned: await keepVersions(run) };
}

const outcomeOf = ({ sync, result }: FinishedRun, destination: Destination) =>
  result.destinations[sync.to.indexOf(destination)];

/** Makes one call for each destination, and gives the warnings that it returns, or that its failure becomes. */
async function forEach(
  { engine }: FinishedRun,
  destinations: Destination[],
  failure: { code: WarningCode; consequence: string },
  call: (store: Store, destination: Destination) => Promise<Warning | undefined>,
): Promise<Warning[]> {
  const warnings = destinations.map(async (destination) => {
    try {
      return (await callStore(engine.open, destination.secret, (store) => call(store, destination))) ?? [];
    } catch (error) {
      return { code: failure.code, message: `${toFault(error).message.replace(/\.?$/, ".")} ${failure.consequence}` };
    }
  });
  return (await Promise.all(warnings)).flat();
}

function fixAccess(run: FinishedRun): Promise<Warning[]> {
  const { dryRun } = run.options;
  const kept = run.sync.to.filter((one) => one.access && outcomeOf(run, one)?.outcome === "unchanged");
  const failure = { code: "wrong_access", consequence: "The file keeps its mode and owner." } as const;
  return forEach(run, kept, failure, async (store, { secret, access = {} }) => {
    if (!(await store.files?.fixAccess?.(secret.name, access, { dryRun }))) return undefined;
    const message = `${label(secret)} had another mode or owner than the config gives, which ${dryRun ? "a pass will put" : "was put"} right.`;
    return { code: "wrong_access", message, isAboutOneWrite: true };
  });
}

/** Some stores drop old versions by themselves, and a job's next re-exports would take the pinned one with them. */
function retainPinned(run: FinishedRun): Promise<Warning[]> {
  const pinned = run.sync.to.filter((destination) => run.assessment.pinned?.get(destination));
  const failure = { code: "pin_unprotected", consequence: "The store may drop the pinned version." } as const;
  return forEach(run, pinned, failure, async (store, { secret, pin }) => {
    if (pin) await store.versions?.retain?.(secret.name, pin.version);
    return undefined;
  });
}

/** A hold that stays keeps out only the material that was taken back, so a sync without the permission says nothing. */
async function clearHolds(run: FinishedRun): Promise<void> {
  const rotated = run.assessment.marked.filter((destination) => {
    const outcome = outcomeOf(run, destination);
    return outcome?.outcome === "written" && outcome.reason === "rotated";
  });
  await Promise.allSettled(
    rotated.map(({ secret }) =>
      callStore(run.engine.open, secret, async (store) => store.marks?.writeHold(secret.name, undefined)),
    ),
  );
}

/** Only once every destination is written: until then, an earlier version may be all that matches the others. */
async function keepVersions(run: FinishedRun): Promise<RunResult["pruned"]> {
  const { sync, result, engine, assessment } = run;
  const { dryRun } = run.options;
  const hasWrite = result.destinations.some(({ outcome }) => outcome === "written" || outcome === "would_write");
  if (result.destinations.some(isFault) || !hasWrite) return undefined;
  const wanted = assessment.destinations.filter(({ destination }) => destination.keepVersions);
  const unwritten = dryRun ? assessment.decisions.filter(isWrite) : [];
  const options: PruneOptions = {
    passwords: assessment.inputs.passwords,
    keep: ({ keepVersions }) => keepVersions,
    dryRun,
    wouldWrite: (destination) => unwritten.find((write) => write.destination === destination)?.request.content,
  };
  return pruneDestinations(sync, wanted, options, engine);
}
