import type { Config } from "../config/config.ts";
import type { PlannedSync } from "../config/plan.ts";
import { changeEvent, emitResult, problemsOf } from "../events/run-events.ts";
import type { Log } from "../events/sinks/log.ts";
import { openSinks } from "../events/sinks/sinks.ts";
import type { Connection } from "../sync/connect.ts";
import type { RunOptions } from "../sync/engine.ts";
import { type Counts, countOutcomes, type RunResult } from "../sync/result.ts";
import { runPass } from "../sync/schedule/pass.ts";
import { SyncQueue } from "../sync/schedule/queue.ts";
import { withStopSignal } from "./signals.ts";

interface Pass {
  config: Config;
  connection: Connection;
  log: Log;
  syncs: PlannedSync[];
  /** The results of syncs that could not start. */
  unresolved: RunResult[];
  options: RunOptions;
}

/** Runs and reports the single pass of a command. A signal lets the writes in flight finish, and gives undefined. */
export async function runOnePass(pass: Pass): Promise<Counts | undefined> {
  const { config, connection, log, syncs, unresolved, options } = pass;
  const { emit, beforeWrite, drain } = await openSinks(config, connection, [log]);
  let done = 0;

  function report(result: RunResult): void {
    emitResult(result, options, emit);
    for (const problem of problemsOf(result, connection.clock.now())) emit(problem);
  }
  const queue = new SyncQueue(connection, {
    concurrency: config.concurrency,
    beforeWrite,
    onWritten: (sync, outcome) => emit(changeEvent(sync.name, outcome, options)),
    onFinished(result) {
      report(result);
      log.progress(++done, syncs.length);
    },
  });
  for (const result of unresolved) report(result);

  const counts = await withStopSignal(async (stop) => {
    const ending = await Promise.race([runPass(queue, syncs, options), stop]);
    if (typeof ending !== "string") return countOutcomes([...unresolved, ...ending]);
    await connection.gate.close();
    emit({ type: "stopped", signal: ending, done, total: syncs.length });
    return undefined;
  });
  const { trigger, dryRun } = options;
  if (counts) emit({ type: "pass", counts, ms: Math.round(performance.now()), trigger, dryRun });
  await drain();
  await connection.stores.close();
  return counts;
}
