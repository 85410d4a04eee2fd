import { setTimeout as realSleep } from "node:timers/promises";
import { backoffMs } from "../../model/backoff.ts";
import { Refusal, StoreError } from "../../model/errors.ts";
import type { Sleep, WriteResult } from "../store.ts";
import { Failure, instead, isFailure } from "./failure.ts";

/** At most `calls` in any `seconds`. Operations that name the same object share it. */
export interface Quota {
  calls: number;
  seconds: number;
}

export interface Operation {
  /** As the store's own documents call it. */
  name: string;
  /** Completes "grant …". */
  permission: string;
  quota?: Quota;
  /** It is sent again only if it cannot have landed. */
  writes?: boolean;
}

export type Call = <T>(operation: Operation, send: (deadline: AbortSignal) => Promise<T>) => Promise<T>;

interface Policy {
  timeoutSeconds: number;
  /** Explains whatever an SDK throws. */
  explain(error: unknown, operation: Operation): Error;
  sleep?: Sleep;
}

const ATTEMPTS: Partial<Record<Failure["kind"], number>> = { throttled: 7, unreachable: 4, interrupted: 4, timeout: 2 };
const BACKOFF = { firstMs: 100, longestMs: 10_000 };
/** Calls that leave evenly can arrive bunched, and others use the quota too. */
const QUOTA_SHARE = 0.9;

/** Gives every call to one store its turn within the quota, a deadline and a bounded number of retries. */
export function caller({ timeoutSeconds, explain, sleep = realSleep }: Policy): Call {
  const waitFor = pacer();
  let answers = 0;
  // Without this, each of a thousand syncs would sit through its own retries against a dead store.
  let outage: { failure: Failure; skipUntil: number } | undefined;

  function noteOutage(failure: Failure): void {
    const skipMs = failure.kind === "timeout" ? Math.min(timeoutSeconds * 250, 5000) : 0;
    outage = { failure, skipUntil: performance.now() + skipMs };
  }

  function noteAnswer(): void {
    answers++;
    outage = undefined;
  }

  return async (operation, send) => {
    if (outage && performance.now() < outage.skipUntil) throw new Failure("unreachable", outage.failure.message);
    const answersBefore = answers;
    for (let attempt = 1; ; attempt++) {
      const wait = operation.quota ? waitFor(operation.quota) : 0;
      if (wait > 0) await sleep(wait);
      try {
        const result = await withDeadline(operation, timeoutSeconds, send);
        noteAnswer();
        return result;
      } catch (thrown) {
        const error = thrown instanceof StoreError || thrown instanceof Refusal ? thrown : explain(thrown, operation);
        if (!(error instanceof Failure)) throw error;
        const silent = isFailure(error, "unreachable", "interrupted", "timeout");
        if (!silent) noteAnswer();
        if (operation.writes && isFailure(error, "interrupted", "timeout")) throw error;
        if (outage || attempt >= (ATTEMPTS[error.kind] ?? 1)) {
          if (silent && answers === answersBefore) noteOutage(error);
          throw error;
        }
        const backoff = backoffMs(BACKOFF, attempt - 1, Math.random());
        await sleep(Math.min(Math.max(backoff, error.retryAfterMs), BACKOFF.longestMs));
      }
    }
  };
}

/** The outcome of a call that writes, which may have lost a race or its reply. */
export const outcomeOf = (write: Promise<WriteResult>): Promise<WriteResult> =>
  write
    .catch(instead({ outcome: "conflict" }, "conflict"))
    .catch(instead({ outcome: "unknown" }, "interrupted", "timeout"));

/** Books the next free start within a quota, and gives the milliseconds until then. */
function pacer(): (quota: Quota) => number {
  const booked = new Map<Quota, number[]>();
  return (quota) => {
    const starts = booked.get(quota) ?? [];
    booked.set(quota, starts);
    const now = performance.now();
    const oldest = starts.length >= quota.calls * QUOTA_SHARE ? starts.shift() : undefined;
    const start = oldest === undefined ? now : Math.max(now, oldest + quota.seconds * 1000);
    starts.push(start);
    return start - now;
  };
}

/** Races as well as aborts, since credential lookups and stalled bodies can ignore the signal. */
function withDeadline<T>(operation: Operation, seconds: number, send: (deadline: AbortSignal) => Promise<T>) {
  const deadline = new AbortController();
  let timer: NodeJS.Timeout;
  return new Promise<T>((resolve, reject) => {
    timer = setTimeout(() => {
      const fix = "check the store and the network, or raise timeoutSeconds";
      reject(new Failure("timeout", `${operation.name} got no answer within ${seconds} s; ${fix}`));
      deadline.abort();
    }, seconds * 1000);
    send(deadline.signal).then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}
