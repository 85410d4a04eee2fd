import { groupBy } from "../model/group.ts";
import { type Event, eventId, type Problem } from "./event.ts";
import { secretsOf as allSecretsOf } from "./problem.ts";

const REMINDER_MS = 3_600_000;

interface Active {
  problem: Problem;
  since: number;
  toldAt: number;
}

/** A problem as it concerns one destination, or the sync when it names none. */
interface Case {
  problem: Problem;
  secret?: string;
  since: number;
}

/** One sync's problems. Each is told when it starts or changes, hourly while it lasts, and when it clears. */
export class ActiveProblems {
  #active?: Map<string, Active>;
  /** A problem's id changes as destinations join and leave it, so what has ended is judged case by case. */
  #cases?: Map<string, Case>;

  /** Takes all that is wrong now, and gives what is to be told. */
  update(problems: Problem[], now: number): Event[] {
    if (!this.#cases && !problems.length) return [];
    return [...this.#dueProblems(problems, now), ...this.#endedProblems(problems, now)];
  }

  #dueProblems(problems: Problem[], now: number): Event[] {
    const events: Event[] = [];
    const active = new Map<string, Active>();
    for (const problem of problems) {
      const id = eventId(problem);
      const known = this.#active?.get(id);
      const isDue = !known || known.problem.message !== problem.message || now - known.toldAt >= REMINDER_MS;
      if (isDue) events.push({ ...problem, isNew: !known, since: known?.since });
      if (lasts(problem)) active.set(id, { problem, since: known?.since ?? now, toldAt: isDue ? now : known.toldAt });
    }
    for (const [id, earlier] of this.#active ?? []) {
      if (!active.has(id) && problems.some((problem) => hides(problem, earlier.problem))) active.set(id, earlier);
    }
    this.#active = active.size ? active : undefined;
    return events;
  }

  #endedProblems(problems: Problem[], now: number): Event[] {
    const cases = new Map<string, Case>();
    for (const problem of problems.filter(lasts)) {
      for (const secret of secretsOf(problem)) {
        const key = caseKey(problem, secret);
        cases.set(key, { problem, secret, since: this.#cases?.get(key)?.since ?? now });
      }
    }
    // A refusal names only its first cause, so an earlier one may still stand behind it.
    const refused = new Set(problems.filter(({ type }) => type === "refused").flatMap(secretsOf));
    const ended: Case[] = [];
    for (const [key, earlier] of this.#cases ?? []) {
      if (cases.has(key)) continue;
      const isCovered = earlier.problem.type === "refused" && refused.has(earlier.secret);
      if (isCovered || problems.some((problem) => hides(problem, earlier.problem))) cases.set(key, earlier);
      else ended.push(earlier);
    }
    this.#cases = cases.size ? cases : undefined;
    return [...groupBy(ended, ({ problem }) => [eventId(problem)]).values()].map(clearedEvent);
  }
}

const lasts = (problem: Problem): boolean => problem.type !== "warning" || !problem.isAboutOneWrite;

const secretsOf = (problem: Problem): (string | undefined)[] =>
  allSecretsOf(problem).length ? allSecretsOf(problem) : [undefined];

const caseKey = (problem: Problem, secret?: string): string =>
  eventId(problem.type === "warning" ? { ...problem, message: "" } : { ...problem, secrets: [secret ?? ""] });

function clearedEvent(ended: Case[]): Event {
  const [{ problem, since }] = ended as [Case];
  const secrets = ended.flatMap(({ secret }) => secret ?? []);
  return { type: "cleared", problem: problem.type === "warning" ? problem : { ...problem, secrets }, since };
}

/** A run that could not read or decode says nothing on whether an earlier problem has ended. */
function hides(problem: Problem, earlier: Problem): boolean {
  if (problem.type === "failed") return earlier.type !== "failed";
  return problem.type === "refused" && earlier.code === "newer_leaf_ignored";
}

export { atMostOnceAMinute } from "./problem-tracker.ts";
