import type { Traits } from "../../stores/traits.ts";
import { idOf, summaryData } from "../notice.ts";
import type { Route } from "../route.ts";
import type { Owed } from "./document.ts";

const OPEN_MS = 600_000;
const THRIFTY_OPEN_MS = 3 * 3_600_000;

/**
 * A stretch of writing: usually one pass. To record each batch of thousands of writes would use up a store's versions,
 * so past a number of saves each receiver gets one open summary, which stands for all the writes that follow. One is
 * opened only after a write was made, so it never announces what did not happen.
 */
export class Burst {
  /** How many times writes have waited for a save. */
  saves = 0;
  /** The receivers that a write was made for. */
  readonly heard = new Set<Route>();
  readonly #mostSaves: number;
  #term?: { at: number; renewAt: number; until: number };
  /** Until when each receiver's stored summary may be relied on. */
  readonly #covered = new Map<Route, number>();

  constructor({ isLocal, versionsPerDay }: Traits) {
    this.#mostSaves = versionsPerDay ? 8 : 64;
    if (isLocal) this.#mostSaves = Number.POSITIVE_INFINITY;
  }

  covers(route: Route, now: number): boolean {
    return now < (this.#covered.get(route) ?? 0);
  }

  isCovering(now: number): boolean {
    return this.heard.size > 0 && [...this.heard].every((route) => this.covers(route, now));
  }

  /** The open summaries that the next save is to hold. `onSaved` is for when it is made. */
  summaries(by: string, now: number, isThrifty: boolean): { entries: Map<Route, Owed>; onSaved(): void } {
    const entries = new Map<Route, Owed>();
    if (!this.#term && this.saves < this.#mostSaves && !isThrifty) return { entries, onSaved() {} };
    // Half of its time is a margin for slow writes and for clocks that differ.
    const ms = isThrifty ? THRIFTY_OPEN_MS : OPEN_MS;
    if (!this.#term || now >= this.#term.renewAt) this.#term = { at: now, renewAt: now + ms / 2, until: now + ms };
    const { at, renewAt, until } = this.#term;
    for (const route of this.heard) {
      const data = summaryData(Math.max(route.owed.size, 1), true);
      entries.set(route, { id: idOf(by, route.key, until), at, by, to: [route.key], until, data });
    }
    const onSaved = () => {
      for (const route of entries.keys()) this.#covered.set(route, renewAt);
    };
    return { entries, onSaved };
  }
}
