import { isPartOfSet } from "../config/sync.ts";
import { backoffMs } from "../model/backoff.ts";
import { isFault } from "../model/fault.ts";
import { type Assessment, assess, isIdle } from "./assess.ts";
import { isWrite, type Write } from "./decide/decision.ts";
import { withTakeBacks } from "./decide/take-back.ts";
import { withKeysRecorded } from "./denied-certificates.ts";
import type { Run, RunOptions } from "./engine.ts";
import { replacedRenewalWarnings, withOverwrittenRenewal } from "./in-place/overwritten.ts";
import { withRestOfSecret } from "./in-place/whole-write.ts";
import { type Observation, observe } from "./read/observe.ts";
import { emptyResult, type RunResult } from "./result.ts";
import { wantedIn } from "./sources.ts";
import { withUpkeep } from "./upkeep.ts";
import { findUnfinishedInPlace, findUnfinishedRollback, withTornSet } from "./versions/unfinished.ts";
import { areInPlaceUnchanged, arePartsUnchanged, confirmFresh, isConsistent, showsBaseOf } from "./write/freshness.ts";
import { HeldLocks } from "./write/locks.ts";
import { resultOf } from "./write/outcome.ts";
import { sendWrites } from "./write/send.ts";
import { changesMaterial, WriteStates } from "./write/state.ts";

const MOST_RETRIES = 8;
/** Not every round is a retry: one may only take the locks, or check a split set. */
const MOST_ROUNDS = 3 * MOST_RETRIES;
const RETRY_BACKOFF = { firstMs: 125, longestMs: 2500 };

export function observeFor({ engine, planned, options }: Run, states?: WriteStates): Promise<Observation> {
  const { pending, rollback, force } = options;
  // What a prefetch gives may be stale, so it serves only the first look.
  const prefetch = states ? undefined : options.prefetch;
  const skipSources = Boolean(rollback);
  const soFar = { faults: states?.faults(), unmarked: states?.unmarked() };
  return observe(planned, engine.open, { prefetch, pending, force, skipSources, ...soFar });
}

/** One run of one sync: observe, decide, confirm that the observation is fresh, write, and repeat until nothing is left. */
export async function runSync(run: Run, first?: Observation): Promise<RunResult> {
  const { engine, planned, options } = run;
  const { sync } = planned;
  let observation = first ?? (await observeFor(run));
  if (isDeletedMatch(run, observation)) return { ...emptyResult(sync), isDeletedMatch: true };

  const states = new WriteStates();
  const locks = new HeldLocks(engine.lock);
  const assessments: Assessment[] = [];
  let rollback: RunOptions["rollback"];
  try {
    for (let retries = 0; ; observation = await observeFor(run, states)) {
      const assessment = await decideOn(run, observation, states, assessments.at(-1));
      assessments.push(assessment);
      const writes = states.pending(assessment.decisions);
      if (sync.paused && !options.rollback) break;
      // This comes before the writes, since they would undo the rollback's.
      rollback = states.hasBegun ? undefined : await findUnfinishedInPlace(run, assessment);
      if (rollback || retries === MOST_RETRIES || assessments.length === MOST_ROUNDS) break;

      const step = await nextStep(run, assessment, writes, states, locks);
      if (step === "stopped") return { ...emptyResult(sync), wasStopped: true };
      if (step === "done") break;
      if (step === "retry") {
        await locks.release();
        const retry = states.readsSinceUnconfirmed() ?? retries;
        retries++;
        await engine.clock.sleep(backoffMs(RETRY_BACKOFF, retry, engine.clock.random()));
      }
      if (!options.dryRun) await locks.acquire(states.pending(assessment.decisions), states);
    }
  } finally {
    await locks.release();
    engine.gate.leave(sync);
  }
  rollback ??= await findUnfinishedRollback(run, assessments.at(-1) as Assessment);
  if (rollback) {
    const finished = await runSync({ ...run, options: { ...options, rollback, prefetch: undefined } });
    return options.dryRun ? withTornSet(finished) : finished;
  }
  const result = await withUpkeep(run, assessments, resultOf(run, assessments, states));
  const [found] = assessments as [Assessment];
  if (found.decisions.every(isIdle) || options.dryRun || sync.paused) return result;
  // The writes are done, so a history that cannot be read fails nothing.
  const replaced = await replacedRenewalWarnings(run, found).catch(() => []);
  const warned = { ...result, warnings: [...result.warnings, ...replaced] };
  return sync.deniedKeys.size ? withKeysRecorded(run, found, warned) : warned;
}

async function decideOn(run: Run, observation: Observation, states: WriteStates, earlier?: Assessment) {
  let wanted = await wantedIn(run, observation);
  // A source that breaks while a split set is half written must not leave it so. The set is finished as it was begun.
  // So too when a part cannot be read, since a stale source would then make the other parts look right as they are.
  const hasUnreadPart = observation.destinations.some(
    ({ destination, state }) => isPartOfSet(destination) && isFault(state),
  );
  if (earlier && (isFault(wanted) || hasUnreadPart) && states.hasSentParts()) wanted = earlier.wanted;
  const alone = (await assessHidden(run, observation)) ?? (await assess(run, observation, wanted));
  const assessment = await withOverwrittenRenewal(run, await withRestOfSecret(run, alone));
  const { destinations } = assessment.observation;
  states.confirmFrom(destinations, run);
  const decisions = withTakeBacks(assessment.decisions, destinations, states.made());
  states.noteDecisions(decisions);
  return { ...assessment, decisions };
}

/**
 * A hidden renewal is written at once, so that the mark never names the older version which hid it. Any other hidden
 * delivery waits until the current version, which may be a renewal of ours, has been marked.
 */
async function assessHidden(run: Run, observation: Observation): Promise<Assessment | undefined> {
  if (!observation.withHidden) return undefined;
  const withHidden = { ...observation, ...observation.withHidden };
  const assessment = await assess(run, withHidden, await wantedIn(run, withHidden));
  const isRenewal = assessment.decisions.some((one) => isWrite(one) && one.marking && changesMaterial(one));
  return isRenewal && !assessment.decisions.some(({ action }) => action === "refuse") ? assessment : undefined;
}

/** Makes the pending writes if the observation allows. `retry` means to look again after a pause. */
async function nextStep(
  run: Run,
  { observation }: Assessment,
  writes: Write[],
  states: WriteStates,
  locks: HeldLocks,
): Promise<"done" | "look again" | "retry" | "stopped"> {
  const { engine, planned, options, listener } = run;
  if (!writes.length) return (await isSettled(run, observation, states)) ? "done" : "retry";
  if (options.dryRun) return observation.reader.usedPrefetch ? "look again" : "done";
  if (observation.reader.usedPrefetch || !locks.cover(writes)) return "look again";
  if (!(await confirmFresh(run, observation, writes, states))) return "retry";

  // A run that has begun to write is let finish. Any other gives way to a shutdown or a reload.
  const isOutdated = listener.isCurrent?.(planned.sync) === false;
  if (!states.hasBegun && (isOutdated || !engine.gate.enter(planned.sync))) return "stopped";
  states.hasBegun = true;
  await sendWrites(run, writes, states, locks);
  if (writes.some((write) => states.isOpen(write))) return "retry";
  return writes.some((write) => needsAnotherLook(run, write, states)) ? "look again" : "done";
}

/** Another writer may have changed one part of a split set while we wrote the next. In place, a delivery may be waiting. */
function needsAnotherLook({ options }: Run, write: Write, states: WriteStates): boolean {
  const { destination, marking } = write;
  if (states.faultOf(destination)) return false;
  if (isPartOfSet(destination) && !write.isSilent) return true;
  if (!marking) return false;
  return Boolean(options.force || marking.mark.hidden) || marking.after.note.delivery === "pending";
}

/** A store that cannot tell has failed no write, so the run then ends as its writes did. */
async function isSettled({ engine, options }: Run, observation: Observation, states: WriteStates): Promise<boolean> {
  if (!isConsistent(observation) || states.unmarked().some((write) => showsBaseOf(write, observation))) return false;
  if (options.force && !(await areInPlaceUnchanged(observation, engine.open).catch(() => false))) return false;
  const made = states.made();
  return !made.length || arePartsUnchanged(observation, made, engine.open).catch(() => true);
}

/** A pattern's match whose source is deleted is no match, unless somebody asked for it by name. */
function isDeletedMatch({ planned: { sync }, options }: Run, { reader }: Observation): boolean {
  const [source] = sync.from;
  return Boolean(sync.pattern && !options.named?.includes(sync.name) && source && reader.foundDeleted(source));
}
