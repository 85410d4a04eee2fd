import type { SyncChanges } from "../config/diff.ts";
import type { WarningCode } from "../model/codes.ts";
import type { EndpointState } from "../model/endpoint-state.ts";
import type { Fault } from "../model/fault.ts";
import { sha256 } from "../model/text.ts";
import type { RunListener } from "../sync/engine.ts";
import type { Change, Counts, Outcome, PruneStep, RunResult, Summary } from "../sync/result.ts";

/** A write that was made or, in a dry run, would be. */
export interface ChangeEvent {
  type: "written" | "would_write";
  sync: string;
  outcome: Outcome & Change;
  trigger: string;
  forced: boolean;
  isRollback: boolean;
}

interface ProblemBase {
  sync?: string;
  message: string;
  /** Set where a process remembers its problems: true the first time that it tells of this one. */
  isNew?: boolean;
  /** When a problem that is told again began. */
  since?: number;
}

/** Something that needs an operator. */
export type Problem = ProblemBase &
  (
    | { type: Fault["outcome"]; code: Fault["code"]; secrets: string[] }
    | {
        type: "warning";
        code: WarningCode;
        webhook?: string;
        secret?: string;
        version?: string;
        endpoint?: { address: string; serverName?: string; state: EndpointState };
        isAboutOneWrite?: boolean;
      }
    | { type: "expiring"; code: "expiring"; certificate: Summary; secrets: string[]; daysLeft: number }
  );

export interface CheckedEndpoint {
  address: string;
  state: EndpointState;
  /** It is not current, and its grace has ended. */
  isOverdue: boolean;
}

/** All that certcanon tells the outside. No event holds a key or a password. */
export type Event =
  | ChangeEvent
  | Problem
  | { type: "unchanged"; sync: string; secret: string; version?: string }
  | { type: "cleared"; problem: Problem; since: number }
  /** A run has ended, so every one of its `writes` is made. */
  | { type: "finished"; result: RunResult; writes: ChangeEvent[] }
  /** Nothing is left to tell under this name: the config no longer has it, or it is a pattern that is in order. */
  | { type: "forgotten"; sync: string }
  | ({ type: "reloaded" } & SyncChanges)
  /** A check of all of a sync's endpoints has ended. */
  | { type: "endpoints"; sync: string; endpoints: CheckedEndpoint[] }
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

export const firstSecretOf = (problem: Problem): string | undefined =>
  problem.type === "warning" ? problem.secret : problem.secrets[0];

/** The same for the same write or problem, in every process and on every pass. */
export function eventId(event: ChangeEvent | Problem): string {
  return sha256(JSON.stringify(identityOf(event))).slice(0, 32);
}

function identityOf(event: ChangeEvent | Problem): unknown[] {
  if ("outcome" in event) return [event.outcome.secret, event.outcome.version];
  if (event.type === "warning" && event.endpoint) {
    return [event.sync, event.code, event.endpoint.address, event.endpoint.serverName];
  }
  const certificate = event.type === "expiring" ? event.certificate.sha256 : undefined;
  // A warning that names no secret is told apart by its message.
  return [event.sync, event.code, firstSecretOf(event) ?? event.message, certificate];
}
