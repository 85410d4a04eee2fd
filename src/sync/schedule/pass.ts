import type { PlannedSync } from "../../config/plan.ts";
import { secretKey } from "../../config/references.ts";
import { inputsOf } from "../../config/sync.ts";
import type { RunOptions } from "../engine.ts";
import { Prefetch } from "../read/prefetch.ts";
import type { RunResult } from "../result.ts";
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
  const options = { ...given };
  if (options.dryRun) {
    const inputs = syncs.flatMap(({ sync, after }) => (after.length ? inputsOf(sync) : []));
    options.assumed = new Map(inputs.map((input) => [secretKey(input), undefined]));
  }
  const runs = new Map<PlannedSync, Promise<RunResult>>();
  for (const planned of syncs) {
    const earlier = planned.after.flatMap((other) => runs.get(other) ?? []);
    const start = () => queue.request(planned, options);
    runs.set(planned, earlier.length ? Promise.all(earlier).then(start) : start());
  }
  return runs;
}
