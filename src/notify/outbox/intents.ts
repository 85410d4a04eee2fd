import PQueue from "p-queue";
import type { ChangeEvent } from "../../report/event.ts";
import type { StoreEntry } from "../../stores/registry.ts";
import type { Present } from "../../stores/store.ts";
import type { Write } from "../../sync/decide/decision.ts";
import type { Engine } from "../../sync/engine.ts";
import type { RunResult } from "../../sync/result.ts";
import type { Notice } from "../notice.ts";
import type { Intent } from "./document.ts";
import { hasLandedAs, lookFor, noticeOf } from "./intent.ts";

/** How long a write whose destination has not changed is still looked for. It is renewed at half of that. */
const WAITING_MS = 6 * 3_600_000;
const UNCLEAR_MS = 900_000;

interface Parts {
  engine: Engine;
  stores: ReadonlyMap<string, StoreEntry>;
  /** A write that no run of this process confirmed has turned out to be made. */
  onLanded(notice: Notice, to: string[]): void;
}

/**
 * This process's changes to the outbox's intents. They belong to no process, since a replica that decides on the same
 * write relies on the same intent. So one goes only when its write is known to be made, or can no longer be.
 */
export class Intents {
  readonly #parts: Parts;
  readonly #unsaved = new Map<string, Intent>();
  readonly #settled = new Set<string>();
  /** Those of the runs that are under way, by sync. */
  readonly #running = new Map<string, Intent[]>();
  /** What the writes that wait for the next save are about to replace. */
  #replaced: Write[] = [];
  /** The version that each destination showed, since the last `settle`. */
  readonly #shown = new Map<string, string | undefined>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  get isWriting(): boolean {
    return this.#running.size > 0;
  }

  add(sync: string, intents: Intent[]): void {
    this.#running.set(sync, [...(this.#running.get(sync) ?? []), ...intents]);
    for (const intent of intents) {
      this.#unsaved.set(intent.id, intent);
      this.#settled.delete(intent.id);
    }
  }

  /** A store with no history forgets a write once the next one lands, so the next one's save must settle it. */
  noteReplacing(writes: Write[]): void {
    this.#replaced.push(...writes);
  }

  noteWritten({ sync, outcome }: ChangeEvent): void {
    const ofSecret = (this.#running.get(sync) ?? []).filter(({ data }) => data.secret === outcome.secret);
    const fitting = ofSecret.filter(({ base, id }) => base === outcome.previousVersion && !this.#settled.has(id));
    const digests = new Set(fitting.map(({ digest }) => digest));
    // If it could be either of two values, `settle` reads which.
    if (digests.size !== 1) return;
    for (const intent of ofSecret) if (digests.has(intent.digest)) this.#remove(intent);
  }

  noteResult({ sync, destinations }: RunResult): void {
    this.#running.delete(sync);
    for (const { secret, version } of destinations) if (version !== undefined) this.#shown.set(secret, version);
  }

  /** What the outbox is to hold, given what it does. `onSaved` is for when it holds that. */
  merge(stored: Intent[], now: number): { intents: Intent[]; onSaved(): void } {
    const merged = new Map(stored.map((intent) => [intent.id, intent]));
    for (const intent of this.#unsaved.values()) {
      const known = merged.get(intent.id);
      // A write that fails on every pass must not cost a version of the outbox on every pass.
      const isRecorded = known && now - known.at < WAITING_MS / 2 && intent.to.every((key) => known.to.includes(key));
      if (!isRecorded) merged.set(intent.id, intent);
    }
    const replaced = this.#replaced;
    for (const { destination, request } of replaced) {
      if (request.base.state !== "present") continue;
      const { store, name } = destination.secret;
      for (const intent of merged.values()) {
        if (intent.store !== store.name || intent.name !== name) continue;
        if (hasLandedAs(intent, request.base, store.traits)) this.#noteLanded(intent, request.base);
      }
    }
    const [added, removed, checked] = [[...this.#unsaved.values()], [...this.#settled], replaced.length];
    return {
      intents: [...merged.values()].filter(({ id }) => !this.#settled.has(id)),
      onSaved: () => {
        for (const intent of added) if (this.#unsaved.get(intent.id) === intent) this.#unsaved.delete(intent.id);
        for (const id of removed) this.#settled.delete(id);
        this.#replaced = this.#replaced.slice(checked);
      },
    };
  }

  /** Reads the destinations of the intents that `isDue` chooses, but not of those whose run is under way here. */
  async settle(stored: Intent[], isDue: (intent: Intent) => boolean): Promise<void> {
    const due = [...stored.filter(isDue), ...this.#unsaved.values()].filter(
      ({ id, data }) => !this.#settled.has(id) && !this.#running.has(data.sync ?? ""),
    );
    const shown = new Map(due.map(({ id, data }) => [id, this.#shown.get(data.secret as string)]));
    this.#shown.clear();
    const queue = new PQueue({ concurrency: 8 });
    // A destination that cannot be read is reported by its sync, and its intent stays.
    await queue.addAll(due.map((intent) => () => this.#settleOne(intent, shown.get(intent.id)).catch(() => {})));
  }

  async #settleOne(intent: Intent, shownVersion: string | undefined): Promise<void> {
    const { engine, stores } = this.#parts;
    const entry = stores.get(intent.store);
    const ageMs = engine.clock.now() - intent.at;
    const isAtBase = shownVersion !== undefined && shownVersion === intent.base;
    if (ageMs < WAITING_MS && (isAtBase || !entry)) return;

    const finding = entry ? await lookFor(intent, await engine.open(entry), entry.traits) : "passed";
    // A run that began meanwhile may rely on this very intent.
    if (this.#running.has(intent.data.sync ?? "")) return;
    if (typeof finding !== "string") this.#noteLanded(intent, finding);
    else if (ageMs >= { waiting: WAITING_MS, unclear: UNCLEAR_MS, passed: Number.NEGATIVE_INFINITY }[finding]) {
      this.#remove(intent);
    }
  }

  #noteLanded(intent: Intent, version: Present): void {
    if (this.#settled.has(intent.id)) return;
    this.#remove(intent);
    this.#parts.onLanded(noticeOf(intent, version), intent.to);
  }

  #remove({ id }: Intent): void {
    this.#unsaved.delete(id);
    this.#settled.add(id);
  }
}
