import { isFault } from "../model/fault.ts";
import { DAY } from "../model/text.ts";
import type { RunResult } from "../sync/result.ts";
import type { Notice } from "./notice.ts";
import type { Receiver } from "./receiver.ts";

/**
 * Keeps the notices of writes from a receiver until it is safe to act on them: until their sync's run has ended, and
 * for some receivers until it has ended well, or until the pass has.
 */
export class Holding {
  readonly #receiver: Receiver;
  /** Summaries are under undefined. */
  readonly #bySync = new Map<string | undefined, Notice[]>();
  readonly #byTrigger = new Map<unknown, Notice[]>();
  readonly #writing = new Set<string>();
  /** How each sync's last run ended. It is kept only for a receiver that needs whole syncs. */
  readonly #endings = new Map<string, "whole" | "refused" | "failed">();

  constructor(receiver: Receiver) {
    this.#receiver = receiver;
  }

  hold(notice: Notice): void {
    append(this.#bySync, notice.data.sync, notice);
  }

  noteWriting(sync: string): void {
    this.#writing.add(sync);
  }

  /** Gives what may now be sent. */
  runEnded({ sync, destinations }: RunResult): Notice[] {
    this.#writing.delete(sync);
    if (this.#receiver.needsWholeSync) {
      const faults = destinations.filter(isFault).map(({ outcome }) => outcome);
      this.#endings.set(sync, faults.length ? "refused" : "whole");
      if (faults.includes("failed")) this.#endings.set(sync, "failed");
      if (faults.length) return [];
    }
    const notices = take(this.#bySync, sync);
    if (this.#receiver.takes !== "pass") return notices;
    for (const notice of notices) append(this.#byTrigger, notice.data.trigger, notice);
    return [];
  }

  forget(sync: string): void {
    this.#endings.delete(sync);
  }

  /** Gives what may now be sent: the writes of the passes with these triggers, and those that no run here made. */
  passEnded(isOfPass: (trigger: unknown) => boolean, now: number): Notice[] {
    const triggers = [...this.#byTrigger.keys()].filter(isOfPass);
    const syncs = [...this.#bySync].filter(([sync, [first]]) => this.#isAtRest(sync, now - (first as Notice).at));
    return [
      ...syncs.flatMap(([sync]) => take(this.#bySync, sync)),
      ...triggers.flatMap((trigger) => take(this.#byTrigger, trigger)),
    ];
  }

  get count(): number {
    return [...this.#bySync.values()].flat().length;
  }

  #isAtRest(sync: string | undefined, ageMs: number): boolean {
    if (sync !== undefined && this.#writing.has(sync)) return false;
    if (!this.#receiver.needsWholeSync) return true;
    // A summary may stand for any sync, and a store's failure can leave one half written.
    if (sync === undefined) return !this.#writing.size && ![...this.#endings.values()].includes("failed");
    // A sync that has not run here is another shard's or, after a day, no longer in the config.
    const ending = this.#endings.get(sync);
    return ending ? ending === "whole" : ageMs > DAY;
  }
}

function append<Key>(lists: Map<Key, Notice[]>, key: Key, notice: Notice): void {
  const list = lists.get(key) ?? [];
  lists.set(key, list);
  list.push(notice);
}

function take<Key>(lists: Map<Key, Notice[]>, key: Key): Notice[] {
  const list = lists.get(key) ?? [];
  lists.delete(key);
  return list;
}
