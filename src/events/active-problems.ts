import type { Clock } from "../system/clock.ts";
import { type Emit, type Event, eventId, type Problem } from "./event.ts";

const REMINDER_MS = 3_600_000;

interface Active {
  problem: Problem;
  since: number;
  toldAt: number;
}

/** One sync's problems. Each is told when it starts or changes, hourly while it lasts, and when it clears. */
export class ActiveProblems {
  #active?: Map<string, Active>;

  /** Takes all that is wrong now, and gives what is to be told. */
  update(problems: Problem[], now: number): Event[] {
    if (!this.#active && !problems.length) return [];
    const events: Event[] = [];
    const active = new Map<string, Active>();
    for (const problem of problems) {
      const id = eventId(problem);
      const known = this.#active?.get(id);
      const isDue = !known || known.problem.message !== problem.message || now - known.toldAt >= REMINDER_MS;
      if (isDue) events.push({ ...problem, isNew: !known, since: known?.since });
      if (problem.type === "warning" && problem.isAboutOneWrite) continue;
      active.set(id, { problem, since: known?.since ?? now, toldAt: isDue ? now : known.toldAt });
    }
    for (const [id, earlier] of this.#active ?? []) {
      if (active.has(id)) continue;
      if (problems.some((problem) => hides(problem, earlier.problem))) active.set(id, earlier);
      else events.push({ type: "cleared", problem: earlier.problem, since: earlier.since });
    }
    this.#active = active.size ? active : undefined;
    return events;
  }
}

/** A run that could not read or decode says nothing on whether an earlier problem has ended. */
function hides(problem: Problem, earlier: Problem): boolean {
  if (problem.type === "failed") return earlier.type !== "failed";
  return problem.type === "refused" && earlier.code === "newer_leaf_ignored";
}

/** For problems that outsiders or a whole fleet could repeat without end: one a minute for each code and webhook. */
export function atMostOnceAMinute(emit: Emit, clock: Clock): (problem: Problem) => void {
  const toldAt = new Map<string, number>();
  return (problem) => {
    const key = problem.type === "warning" ? `${problem.code} ${problem.webhook}` : problem.code;
    if (clock.monotonic() - (toldAt.get(key) ?? -Infinity) < 60_000) return;
    toldAt.set(key, clock.monotonic());
    emit(problem);
  };
}
