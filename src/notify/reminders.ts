import type { NoticeEvent } from "../config/notify.ts";
import { DAY } from "../model/text.ts";
import { eventId, type Problem } from "../report/event.ts";
import { problemRecord } from "../report/log-record.ts";
import { problemsOf } from "../report/run-events.ts";
import type { RunResult } from "../sync/result.ts";
import { dataOf, idOf, type Notice } from "./notice.ts";
import type { Route } from "./route.ts";

const DAYS_LEFT_STEPS = [14, 7, 3, 1, 0];
const DAYS_OLD_STEPS = [1, 3];
/** Every lasting problem is told at least weekly, so an older record is of a sync or receiver that is gone. */
const FORGOTTEN_AFTER_MS = 35 * DAY;

/** That one receiver knows of one problem: since when the problem stands, and when it was last told. */
export interface Told {
  sync: string;
  since: number;
  at: number;
}

export type ToldByKey = Record<string, Told>;

interface Standing {
  problem: Problem;
  since: number;
}

export function noticeEventOf({ type, code }: Problem): NoticeEvent | undefined {
  if (type === "refused" || type === "expiring") return type;
  return code === "not_served" ? "not_served" : undefined;
}

/**
 * Tells of a problem when it begins, and at steps while it lasts. A problem is found again on every pass, so all that
 * needs remembering is what each receiver has taken.
 */
export class Reminders {
  readonly #routes: Route[];
  /** By sync, then by the problem's id. */
  readonly #standing = new Map<string, Map<string, Standing>>();
  /** The syncs that have run since the last `remind`, and whether the run could see every problem. */
  readonly #judged = new Map<string, boolean>();
  readonly #told = new Map<string, Told>();
  readonly #forgotten = new Set<string>();
  readonly #underWay = new Map<string, { route: Route; id: string; told: Told }>();

  constructor(routes: Route[]) {
    this.#routes = routes;
  }

  noteResult(result: RunResult, now: number): void {
    const { sync, destinations } = result;
    // A run that could not read says nothing on whether an earlier problem has ended.
    const isConclusive = !destinations.some(({ outcome }) => outcome === "failed");
    const found = problemsOf(result, now).filter(noticeEventOf);
    const ids = found.map(eventId);
    for (const [id, { problem }] of this.#standing.get(sync) ?? []) {
      if (isConclusive && problem.type !== "warning" && !ids.includes(id)) this.noteCleared(problem);
    }
    for (const problem of found) this.noteProblem(problem, now);
    this.#judged.set(sync, isConclusive);
  }

  noteProblem(problem: Problem, now: number): void {
    const [sync, id] = [problem.sync ?? "", eventId(problem)];
    const ofSync = this.#standing.get(sync) ?? new Map<string, Standing>();
    this.#standing.set(sync, ofSync.set(id, { problem, since: ofSync.get(id)?.since ?? now }));
    if (!this.#judged.has(sync)) this.#judged.set(sync, false);
  }

  noteCleared(problem: Problem): void {
    const [sync, id] = [problem.sync ?? "", eventId(problem)];
    const ofSync = this.#standing.get(sync);
    if (!ofSync?.delete(id)) return;
    if (!ofSync.size) this.#standing.delete(sync);
    for (const route of this.#routes) this.#forget(keyOf(id, route));
  }

  /** Sends what is due. Gives the number of problems left untold because no more than `room` can be remembered. */
  remind(stored: ToldByKey, now: number, room = Number.POSITIVE_INFINITY): number {
    for (const [key, { sync }] of Object.entries(stored)) {
      if (this.#judged.get(sync) && !this.#keysOf(sync).includes(key)) this.#forget(key);
    }
    let free = room - Object.keys(this.merge(stored, now)).length;
    let untold = 0;
    for (const sync of this.#judged.keys()) {
      for (const [id, standing] of this.#standing.get(sync) ?? []) {
        const event = noticeEventOf(standing.problem) as NoticeEvent;
        for (const route of this.#routes.filter((one) => one.wants({ event, sync }))) {
          const told = this.#lastTold(keyOf(id, route), stored);
          if (!told && free-- <= 0) untold++;
          else this.#sendIfDue(route, standing, told, now);
        }
      }
    }
    this.#judged.clear();
    return untold;
  }

  noteTaken(route: Route, notices: Notice[]): void {
    for (const { data, id } of notices) {
      if (data.event === "written") continue;
      for (const [key, sent] of this.#underWay) {
        if (sent.route !== route || sent.id !== id) continue;
        this.#underWay.delete(key);
        this.#forgotten.delete(key);
        this.#told.set(key, sent.told);
        break;
      }
    }
  }

  /** What the outbox is to hold, given what it does. */
  merge(stored: ToldByKey, now: number): ToldByKey {
    const merged: ToldByKey = {};
    for (const key of new Set([...Object.keys(stored), ...this.#told.keys()])) {
      const told = this.#lastTold(key, stored);
      if (told && now - told.at < FORGOTTEN_AFTER_MS) merged[key] = told;
    }
    return merged;
  }

  /** What the outbox no longer holds need not be kept from it. */
  noteStored(stored: ToldByKey): void {
    for (const key of this.#forgotten) if (!stored[key]) this.#forgotten.delete(key);
  }

  #lastTold(key: string, stored: ToldByKey): Told | undefined {
    const own = this.#told.get(key);
    const others = this.#forgotten.has(key) ? undefined : stored[key];
    return own && (!others || own.at >= others.at) ? own : others;
  }

  #sendIfDue(route: Route, { problem, since: firstSeen }: Standing, told: Told | undefined, now: number): void {
    const key = keyOf(eventId(problem), route);
    const since = told?.since ?? firstSeen;
    const step = stepOf(problem, since, now);
    if (this.#underWay.has(key) || (told && step <= stepOf(problem, since, told.at))) return;
    // A refusal that comes back is another event, while a certificate ends only once.
    const id = idOf(eventId(problem), step, problem.type === "expiring" ? 0 : since);
    const record = problemRecord({ ...problem, since: told?.since });
    this.#underWay.set(key, { route, id, told: { sync: problem.sync ?? "", since, at: now } });
    route.offer({ id, at: now, data: dataOf(record, noticeEventOf(problem) as NoticeEvent) });
  }

  #keysOf(sync: string): string[] {
    const ids = [...(this.#standing.get(sync)?.keys() ?? [])];
    return ids.flatMap((id) => this.#routes.map((route) => keyOf(id, route)));
  }

  #forget(key: string): void {
    const sent = this.#underWay.get(key);
    sent?.route.withdraw(sent.id);
    this.#underWay.delete(key);
    this.#told.delete(key);
    this.#forgotten.add(key);
  }
}

const keyOf = (problemId: string, route: Route): string => idOf(problemId, route.key).slice(0, 16);

/** A number that grows each time that the problem is worth telling again. */
function stepOf(problem: Problem, since: number, time: number): number {
  if (problem.type === "expiring") {
    const daysLeft = (problem.certificate.notAfter - time) / DAY;
    return DAYS_LEFT_STEPS.filter((days) => daysLeft <= days).length + Math.max(Math.floor(-daysLeft / 7), 0);
  }
  const daysOld = (time - since) / DAY;
  return DAYS_OLD_STEPS.filter((days) => daysOld >= days).length + Math.floor(daysOld / 7);
}
