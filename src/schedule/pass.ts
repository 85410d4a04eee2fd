import type { PlannedSync } from "../plan/plan.ts";
import type { RunOptions } from "../sync/engine.ts";
import { PendingWrites } from "../sync/read/pending-writes.ts";
import { Prefetch } from "../sync/read/prefetch.ts";
import type { RunResult } from "../sync/result.ts";
import type { SyncQueue } from "./queue.ts";

/** A routine pass over syncs in dependency order, made cheap by a prefetch. */
export function runPass(queue: SyncQueue, syncs: PlannedSync[], options: RunOptions): Promise<RunResult[]> {
  return Promise.all(startRuns(queue, syncs, { ...options, prefetch: new Prefetch(syncs) }).values());
}

/** Starts syncs, given in dependency order, each after those among them that it reads. */
export function startRuns(
  queue: SyncQueue,
  syncs: PlannedSync[],
  given: RunOptions,
): Map<PlannedSync, Promise<RunResult>> {
  const options = given.dryRun ? { ...given, pending: new PendingWrites(syncs) } : given;
  const runs = new Map<PlannedSync, Promise<RunResult>>();
  for (const planned of syncs) {
    const earlier = planned.after.flatMap((other) => runs.get(other) ?? []);
    const start = () => queue.request(planned, options);
    runs.set(planned, earlier.length ? Promise.all(earlier).then(start) : start());
  }
  return runs;
}
