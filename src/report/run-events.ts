// The events that a run's result gives rise to.
import type { RunOptions } from "../sync/engine.ts";
import type { Change, Outcome, PruneStep, RunResult } from "../sync/result.ts";
import type { ChangeEvent, Emit, Event } from "./event.ts";

export function changeEvent(sync: string, outcome: Outcome & Change, options: RunOptions): ChangeEvent {
  const { trigger, force, rollback } = options;
  return { type: outcome.outcome, sync, outcome, trigger, forced: Boolean(force), isRollback: Boolean(rollback) };
}

/** Emits a run's events. Each write had its event when it was made, and the tracker takes the problems from `finished`. */
export function emitResult(result: RunResult, options: RunOptions, emit: Emit): void {
  const { sync } = result;
  const writes: ChangeEvent[] = [];
  for (const outcome of result.destinations) {
    const { secret, version } = outcome;
    if (outcome.outcome === "written") writes.push(changeEvent(sync, outcome, options));
    if (outcome.outcome === "would_write") emit(changeEvent(sync, outcome, options));
    if (outcome.outcome === "unchanged") emit({ type: "unchanged", sync, secret, version });
  }
  for (const step of result.pruned ?? []) emit(pruneEvent(step, { dryRun: options.dryRun, isAfterWrite: true }));
  emit({ type: "finished", result, writes });
}

/** After a write, a failure to prune is only a warning: the certificate is where it should be. */
export function pruneEvent(
  step: PruneStep,
  { dryRun, isAfterWrite }: { dryRun?: boolean; isAfterWrite?: boolean },
): Event {
  const { sync, secret } = step;
  if (step.result === "passed_over") {
    const { version, reason } = step;
    const message = `version ${version} of ${secret} stays: ${reason}.`;
    return { type: "warning", code: "prune_skipped", sync, secrets: [secret], version, message };
  }
  if (step.result !== "failed") return { type: "pruned", step, dryRun };
  const { outcome, code, message } = step.fault;
  if (isAfterWrite) return { type: "warning", code: "prune_failed", sync, secrets: [secret], message };
  return { type: outcome, code, sync, message, secrets: [secret] };
}
