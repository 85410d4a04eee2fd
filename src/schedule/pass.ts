import type { PlannedSync } from "../plan/planned.ts";
import type { RunOptions } from "../sync/engine.ts";
import { DryRunWrites } from "../sync/read/dry-run-writes.ts";
import { Prefetch } from "../sync/read/prefetch.ts";
import type { RunResult } from "../sync/result.ts";
import { endsWithin } from "../system/clock.ts";
import type { SyncQueue } from "./queue.ts";

/** A routine pass over syncs in dependency order, made cheap by a prefetch. */
export function runPass(queue: SyncQueue, syncs: PlannedSync[], options: RunOptions): Promise<RunResult[]> {
  return Promise.all(startRuns(queue, syncs, { ...options, prefetch: new Prefetch(syncs) }).values());
}

/** A bundle on a store that hangs must not hold back every renewal. One that needs it is refused as `not_yet_trusted`. */
const BUNDLES_HEAD_START_MS = 10_000;

/** Starts syncs, given in dependency order, each after those among them that it reads. Bundles go before leaves. */
export function startRuns(
  queue: SyncQueue,
  syncs: PlannedSync[],
  given: RunOptions,
): Map<PlannedSync, Promise<RunResult>> {
  const options = given.dryRun ? { ...given, pending: new DryRunWrites(syncs) } : given;
  const runs = new Map<PlannedSync, Promise<RunResult>>();
  function startAfter(planned: PlannedSync, bundles?: Promise<unknown>): void {
    const earlier = [...planned.after.flatMap((other) => runs.get(other) ?? []), ...(bundles ? [bundles] : [])];
    const start = () => queue.request(planned, options);
    runs.set(planned, earlier.length ? Promise.all(earlier).then(start) : start());
  }

  const first = bundlesAndTheirInputs(syncs);
  for (const planned of syncs) if (first.has(planned)) startAfter(planned);
  const hasBoth = first.size > 0 && first.size < syncs.length;
  const bundles = hasBoth ? endsWithin(queue.clock, BUNDLES_HEAD_START_MS, Promise.all(runs.values())) : undefined;
  for (const planned of syncs) if (!first.has(planned)) startAfter(planned, bundles);
  return new Map(syncs.map((planned) => [planned, runs.get(planned) as Promise<RunResult>]));
}

function bundlesAndTheirInputs(syncs: PlannedSync[]): Set<PlannedSync> {
  const found = new Set(syncs.filter(({ sync, leavesBeside }) => sync.kind === "bundle" && !leavesBeside));
  for (const planned of found) for (const input of planned.after) found.add(input);
  return found;
}
