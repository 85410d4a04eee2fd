import { groupBy } from "../model/group.ts";
import type { Outcome } from "../sync/result.ts";
import type { Clock } from "../system/clock.ts";
import type { Emit, Event, Sink } from "./event.ts";
import { type Check, type Problem, secretsOf } from "./problem.ts";
import { problemsOf, withLastKnown } from "./run-problems.ts";

const LOG_AGAIN_AFTER_MS = 3_600_000;

/** A problem at one destination. Destinations join and leave a problem, so each begins and ends by itself. */
interface Case {
  problem: Problem;
  secret?: string;
  since: number;
  /** On the monotonic clock. */
  loggedAt: number;
  /** Another refusal is now named for the destination. A run names only the first cause, so this one may still apply. */
  isCovered?: boolean;
}

type Cases = Map<string, Case>;

/**
 * The one record of what is wrong now. It takes `finished` and `checked` events, and emits a problem when it starts or
 * changes and hourly while it lasts, `cleared` when it ends, and `problems` after every check.
 */
export class ProblemTracker implements Sink {
  readonly #clock: Clock;
  readonly #emit: Emit;
  /** By check, then by sync. A sync with no problem has no entry. */
  readonly #cases = new Map<Check, Map<string, Cases>>();
  readonly #lastOutcomes = new Map<string, Outcome[]>();

  constructor(clock: Clock, emit: Emit) {
    this.#clock = clock;
    this.#emit = emit;
  }

  emit(event: Event): void {
    if (event.type === "checked") this.#update(event.check, event.sync, event.problems);
    if (event.type === "finished") {
      const { sync } = event.result;
      const destinations = withLastKnown(event.result.destinations, this.#lastOutcomes.get(sync));
      this.#lastOutcomes.set(sync, destinations);
      this.#update("run", sync, problemsOf({ ...event.result, destinations }, this.#clock.now()));
    }
    if (event.type === "forgotten" || event.type === "removed") {
      if (this.#lastOutcomes.delete(event.sync)) this.#update("run", event.sync, []);
    }
  }

  current(): Problem[] {
    return [...this.#cases.values()].flatMap((bySync) => [...bySync.values()].flatMap(problemsIn));
  }

  #update(check: Check, sync: string, found: Problem[]): void {
    const bySync = this.#cases.get(check) ?? new Map<string, Cases>();
    this.#cases.set(check, bySync);
    const earlier: Cases = bySync.get(sync) ?? new Map();
    const cases: Cases = new Map();
    const due = found.flatMap((problem) => this.#record(problem, earlier, cases) ?? []);
    const ended = carryOver(earlier, cases, found);
    if (cases.size) bySync.set(sync, cases);
    else bySync.delete(sync);

    for (const problem of due) this.#emit(problem);
    for (const alike of groupBy(ended, ({ problem }) => [keyOf(problem)]).values()) this.#emit(clearedEvent(alike));
    this.#emit({ type: "problems", check, sync, problems: problemsIn(cases), isComplete: !found.some(isFailure) });
  }

  /** Adds a problem's cases to `cases`. Gives the problem if it is time to log it. */
  #record(problem: Problem, earlier: Cases, cases: Cases): Problem | undefined {
    if (problem.isAboutOneWrite) return problem;
    const [now, monotonic] = [this.#clock.now(), this.#clock.monotonic()];
    const secrets = secretsOf(problem);
    const parts = (secrets.length ? secrets : [undefined]).map((secret) => {
      const key = keyOf(problem, secret);
      return { key, secret, known: earlier.get(key) };
    });
    const isDue = parts.some(
      ({ known }) =>
        !known ||
        known.isCovered ||
        known.problem.message !== problem.message ||
        monotonic - known.loggedAt >= LOG_AGAIN_AFTER_MS,
    );
    for (const { key, secret, known } of parts) {
      const loggedAt = known && !isDue ? known.loggedAt : monotonic;
      cases.set(key, { problem, secret, since: known?.since ?? now, loggedAt });
    }
    return isDue ? { ...problem, since: parts[0]?.known?.since } : undefined;
  }
}

const isFailure = ({ type }: Problem): boolean => type === "failed";

/** A warning that names nothing is told apart from others of its code by its message alone. */
const namesNothing = (problem: Problem): boolean =>
  !secretsOf(problem).length && !problem.endpoint && !problem.receiver;

function keyOf(problem: Problem, secret?: string): string {
  const { type, code, certificate, endpoint, receiver, message } = problem;
  const subject = namesNothing(problem) ? message : [secret, endpoint?.address, endpoint?.serverName, receiver];
  return JSON.stringify([type, code, certificate?.sha256, subject]);
}

/** Keeps in `cases` the earlier ones that this check could not see, and gives those that have ended. */
function carryOver(earlier: Cases, cases: Cases, found: Problem[]): Case[] {
  const secretsWith = (type: Problem["type"]) => new Set(found.filter((one) => one.type === type).flatMap(secretsOf));
  const [refused, failed] = [secretsWith("refused"), secretsWith("failed")];
  const hasFailure = found.some(isFailure);

  function isUnseen({ problem: { type, code, certificate }, secret }: Case): boolean {
    // Expiry is judged from the last known certificate, and a pause from the config, also while a store is down.
    if (type === "failed" || certificate || code === "paused") return false;
    if (code === "newer_leaf_ignored" && refused.size) return true;
    return secret ? failed.has(secret) : hasFailure;
  }

  const ended: Case[] = [];
  for (const [key, one] of earlier) {
    const { problem, secret = "" } = one;
    const isReworded = namesNothing(problem) && found.some(({ code }) => code === problem.code);
    if (cases.has(key) || isReworded) continue;
    if (problem.type === "refused" && refused.has(secret)) cases.set(key, { ...one, isCovered: true });
    else if (isUnseen(one)) cases.set(key, one);
    else if (!hasExpired(problem, found)) ended.push(one);
  }
  return ended;
}

/** `expiring` that has turned into `expired` has not cleared. */
const hasExpired = ({ code, certificate }: Problem, found: Problem[]): boolean =>
  code === "expiring" && found.some((one) => one.code === "expired" && one.certificate?.sha256 === certificate?.sha256);

/** Puts cases together again: one problem for each cause, with the destinations that still have it. */
function problemsIn(cases: Cases): Problem[] {
  const shown = [...cases.values()].filter(({ isCovered }) => !isCovered);
  return [...groupBy(shown, ({ problem }) => [keyOf(problem) + problem.message]).values()].map(merge);
}

function merge(alike: Case[]): Problem & { since: number } {
  const [{ problem, since }] = alike as [Case];
  return { ...problem, since, secrets: alike.flatMap(({ secret }) => secret ?? []) };
}

function clearedEvent(alike: Case[]): Event {
  const problem = merge(alike);
  return { type: "cleared", problem, since: problem.since };
}

/** For problems that outsiders or a whole fleet could repeat without end: one a minute for each code and webhook. */
export function atMostOnceAMinute(emit: Emit, clock: Clock): (problem: Problem) => void {
  const loggedAt = new Map<string, number>();
  return (problem) => {
    const key = `${problem.code} ${problem.webhook}`;
    if (clock.monotonic() - (loggedAt.get(key) ?? -Infinity) < 60_000) return;
    loggedAt.set(key, clock.monotonic());
    emit(problem);
  };
}
