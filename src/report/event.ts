import type { SyncChanges } from "../config/diff.ts";
import type { EndpointState } from "../model/endpoint-state.ts";
import { sha256 } from "../model/text.ts";
import type { RunListener } from "../sync/engine.ts";
import type { Change, Counts, Outcome, PruneStep, RunResult } from "../sync/result.ts";
import type { Orphan } from "./orphans.ts";
import { type Check, type Problem, secretsOf } from "./problem.ts";

/** A write that was made or, in a dry run, would be. */
export interface ChangeEvent {
  type: "written" | "would_write";
  sync: string;
  outcome: Outcome & Change;
  trigger: string;
  forced: boolean;
  isRollback: boolean;
}

export interface CheckedEndpoint {
  address: string;
  state: EndpointState;
  /** It is not current, and its grace has ended. */
  isOverdue: boolean;
}

/** All that certcanon reports. No event contains a key or a password. */
export type Event =
  | ChangeEvent
  | Problem
  | { type: "unchanged"; sync: string; secret: string; version?: string }
  /** For the tracker: all that a check finds wrong with a sync now. An empty list clears the earlier problems. */
  | { type: "checked"; check: Exclude<Check, "run">; sync: string; problems: Problem[] }
  /** From the tracker, after every check. It is not complete if a store failed, which can hide other problems. */
  | { type: "problems"; check: Check; sync: string; problems: Problem[]; isComplete: boolean }
  | { type: "cleared"; problem: Problem; since: number }
  /** A run has ended, so every one of its `writes` is made. */
  | { type: "finished"; result: RunResult; writes: ChangeEvent[] }
  /** Nothing is left to report under this name: the config no longer has it, or it is a pattern that is in order. */
  | { type: "forgotten"; sync: string }
  | ({ type: "reloaded" } & SyncChanges)
  /** A check of all of a sync's endpoints has ended. */
  | { type: "endpoints"; sync: string; endpoints: CheckedEndpoint[] }
  /** A search for orphans has ended. It is not complete if a store could not be listed or read. */
  | { type: "orphans"; orphans: Orphan[]; isComplete: boolean }
  | { type: "held"; sync: string; secrets: string[] }
  | { type: "pruned"; step: PruneStep & { result: "destroyed" | "disabled" | "unlabelled" }; dryRun?: boolean }
  | {
      type: "prune";
      counts: Record<"destroyed" | "disabled" | "unlabelled" | "passedOver" | "failed", number>;
      dryRun?: boolean;
    }
  /** A receiver has started a pipeline, or a command has run. */
  | { type: "notified"; receiver: string; sync?: string; message: string; output?: string }
  | { type: "reload_failed"; problems: string[] }
  /** A pattern no longer matches this sync's source. */
  | { type: "removed"; sync: string }
  | { type: "pass"; counts: Counts; ms: number; trigger: string; dryRun?: boolean }
  | { type: "started"; host: string; port: number; schedule: string }
  | { type: "stopping"; signal: string }
  | { type: "stopped"; signal: string; done: number; total: number };

export type Emit = (event: Event) => void;

/** Takes events: the log, the metrics, a notifier. `emit` must neither block nor throw. */
export interface Sink extends Pick<RunListener, "beforeWrite"> {
  emit: Emit;
  /** Finishes what is still under way, within a bounded time, before the process ends. */
  drain?(): Promise<void>;
}

/** The same for the same write or problem, in every process and on every pass. */
export function eventId(event: ChangeEvent | Problem): string {
  return sha256(JSON.stringify(identityOf(event))).slice(0, 32);
}

function identityOf(event: ChangeEvent | Problem): unknown[] {
  if ("outcome" in event) return [event.sync, event.outcome.secret, event.outcome.version];
  const { sync, code, endpoint, certificate, receiver, message } = event;
  if (endpoint) return [sync, code, endpoint.address, endpoint.serverName];
  // A warning that names no secret is told apart by its message.
  return [sync, code, secretsOf(event)[0] ?? receiver ?? message, certificate?.sha256];
}
