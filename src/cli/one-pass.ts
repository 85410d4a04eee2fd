import { setImmediate as nextTurn } from "node:timers/promises";
import type { Config } from "../config/config.ts";
import { openSinks } from "../notify/sinks.ts";
import type { PlannedSync } from "../plan/planned.ts";
import type { Log } from "../report/log.ts";
import { ProblemTracker } from "../report/problem-tracker.ts";
import { changeEvent, emitResult } from "../report/run-events.ts";
import { runPass } from "../schedule/pass.ts";
import { SyncQueue } from "../schedule/queue.ts";
import type { Connection } from "../sync/connect.ts";
import type { RunListener, RunOptions } from "../sync/engine.ts";
import { type Counts, countOutcomes, type RunResult } from "../sync/result.ts";
import type { Selection } from "./select.ts";
import { withStopSignal } from "./signals.ts";

interface Pass extends Selection {
  config: Config;
  connection: Connection;
  log: Log;
  options: RunOptions;
}

/** Runs and reports the single pass of a command. A signal lets the writes in flight finish, and gives undefined. */
export async function runOnePass(pass: Pass): Promise<Counts | undefined> {
  const { config, connection, log, syncs, unresolved, options } = pass;
  const problems: ProblemTracker = new ProblemTracker(connection.clock, (event) => emit(event));
  const { emit, beforeWrite, owesCommand, drain, hasFailed } = await openSinks(config, connection, [log, problems]);
  let done = 0;

  const report = (result: RunResult) => emitResult(result, options, emit);
  const queue = new SyncQueue(connection, {
    concurrency: config.concurrency,
    listener: {
      beforeWrite,
      owesCommand: (sync, question) => owesCommand(sync, { ...question, dryRun: options.dryRun }),
      onWritten: (sync, outcome) => emit(changeEvent(sync.name, outcome, options)),
      onFinished(result) {
        report(result);
        log.progress(++done, syncs.length);
      },
    },
  });
  for (const result of unresolved) report(result);

  return withStopSignal(async (stop) => {
    const ending = await Promise.race([runPass(queue, syncs, options), stop]);
    let counts: Counts | undefined;
    if (typeof ending === "string") {
      await connection.gate.close();
      // The last run has left the gate, and is about to report its result.
      await nextTurn();
      emit({ type: "stopped", signal: ending, done, total: syncs.length });
    } else {
      const unmatched = pass.unresolvedAfter?.(ending) ?? [];
      for (const result of unmatched) report(result);
      counts = countOutcomes([...unresolved, ...unmatched, ...ending]);
      const { trigger, dryRun } = options;
      emit({ type: "pass", counts, ms: Math.round(performance.now()), trigger, dryRun });
      // Notifications may take a while yet, and a signal tells their senders to wind up.
      stop.then((signal) => emit({ type: "stopping", signal }));
    }
    await drain();
    if (counts && hasFailed()) counts.failed++;
    await connection.stores.close();
    return counts;
  });
}

/** A pass that writes and reports nothing. */
export function dryRunOf(
  syncs: PlannedSync[],
  connection: Connection,
  { concurrency, owesCommand, ...options }: RunOptions & Pick<RunListener, "owesCommand"> & { concurrency: number },
): Promise<RunResult[]> {
  const queue = new SyncQueue(connection, { concurrency, listener: { owesCommand, onWritten() {}, onFinished() {} } });
  return runPass(queue, syncs, { ...options, dryRun: true });
}
