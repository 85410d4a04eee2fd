import { DAY } from "../../model/text.ts";
import { idOf, type Notice, type NoticeData, summaryData } from "../notice.ts";
import type { Route } from "../route.ts";
import type { Owed } from "./document.ts";
import { isOpen } from "./fit.ts";

/**
 * What the outbox says that receivers are owed. This process replaces its own entries at each save. Another's it
 * delivers where they stand, and strikes out once they are taken.
 */
export class Debts {
  readonly #routes: Route[];
  readonly #self: string;
  /** The ids that each receiver has taken, for as long as the outbox may still hold them. */
  readonly #taken: Map<Route, Set<string>>;
  /** The ids of other processes' entries that each receiver has been offered. */
  #offered = new Map<Route, Set<string>>();

  constructor(routes: Route[], self: string) {
    this.#routes = routes;
    this.#self = self;
    this.#taken = new Map(routes.map((route) => [route, new Set()]));
  }

  /** A key changes when its receiver's options are corrected. What it was owed then goes to those of its type. */
  routesFor(key: string, data: NoticeData): Route[] {
    const same = this.#routes.filter((route) => route.key === key);
    return same.length ? same : this.#routes.filter((route) => key.startsWith(`${route.type}-`) && route.wants(data));
  }

  noteTaken(route: Route, notices: Notice[]): void {
    for (const { id } of notices) this.#taken.get(route)?.add(id);
  }

  hasTaken(route: Route, id: string): boolean {
    return this.#taken.get(route)?.has(id) ?? false;
  }

  /** Offers the entries of other processes that `isDue` chooses, and withdraws those that somebody has delivered. */
  offer(stored: Owed[], now: number, isDue: (entry: Owed) => boolean): void {
    const offered = new Map(this.#routes.map((route) => [route, new Set<string>()]));
    for (const entry of stored.filter((one) => one.by !== this.#self && isDue(one))) {
      const id = isOpen(entry, now) ? earlyId(entry) : entry.id;
      const keys = entry.to.filter((key) => !isOpen(entry, now) || !entry.toldEarly?.includes(key));
      for (const route of keys.flatMap((key) => this.routesFor(key, entry.data))) {
        offered.get(route)?.add(id);
        if (!this.hasTaken(route, id)) route.offer({ id, at: entry.at, data: entry.data });
      }
    }
    for (const [route, ids] of this.#offered) {
      for (const id of ids) if (!offered.get(route)?.has(id)) route.withdraw(id);
    }
    this.#offered = offered;
  }

  /** The entries of other processes, less what has been taken. */
  others(stored: Owed[], now: number): Owed[] {
    const others = stored.filter(({ by }) => by !== this.#self).map((entry) => this.#strikeOut(entry, now));
    return others.filter(({ to }) => to.length);
  }

  /** This process's entries. A receiver that is owed more than `most` writes gets a summary of them. */
  own(open: Map<Route, Owed>, most: number): Owed[] {
    const by = this.#self;
    const entries = new Map([...open.values()].map((entry) => [entry.id, entry]));
    for (const { key, owed } of this.#routes.filter((route) => !open.has(route))) {
      const [first] = owed.values();
      if (first && owed.size > most) {
        const id = idOf(by, key, first.id, owed.size);
        entries.set(id, { id, at: first.at, by, to: [key], data: summaryData(owed.size) });
        continue;
      }
      for (const { id, at, data } of owed.values()) {
        entries.set(id, { id, at, by, to: [...(entries.get(id)?.to ?? []), key], data });
      }
    }
    return [...entries.values()];
  }

  /** Forgets the ids that the outbox does not hold. */
  noteStored(stored: Owed[]): void {
    const held = new Set(stored.flatMap((entry) => (entry.until ? [entry.id, earlyId(entry)] : entry.id)));
    for (const ids of this.#taken.values()) {
      for (const id of ids) if (!held.has(id)) ids.delete(id);
    }
  }

  #strikeOut(entry: Owed, now: number): Owed {
    const isTaken = (key: string, id: string) => {
      const routes = this.routesFor(key, entry.data);
      // During a rollout, another replica may have a receiver that this config lacks.
      return routes.length ? routes.every((route) => this.hasTaken(route, id)) : now - entry.at > DAY;
    };
    if (!isOpen(entry, now)) return { ...entry, to: entry.to.filter((key) => !isTaken(key, entry.id)) };
    // Its process may be alive and writing, so an open summary stays, and is told again when its time is up.
    const toldEarly = entry.to.filter((key) => entry.toldEarly?.includes(key) || isTaken(key, earlyId(entry)));
    return toldEarly.length ? { ...entry, toldEarly } : entry;
  }
}

const earlyId = ({ id }: Owed): string => idOf(id, "early");
