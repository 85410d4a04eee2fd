import type { Config } from "../../config/config.ts";
import type { Reference } from "../../config/references.ts";
import type { Engine } from "../../sync/engine.ts";
import { idOf, type Notice } from "../notice.ts";
import type { Reminders } from "../reminders.ts";
import type { Route } from "../route.ts";
import { Burst } from "./burst.ts";
import { Debts } from "./debts.ts";
import { EMPTY, type OutboxDocument, serialize } from "./document.ts";
import { fit, isOpen } from "./fit.ts";
import { Intents } from "./intents.ts";
import { OutboxStorage } from "./storage.ts";

/** While runs wait for saves, a longer backlog is saved as its count, so that the saves stay quick. */
const MOST_OWED_WHILE_WRITING = 100;
const LEAST_ENTRY_BYTES = 300;
/** Room for the count of saves, which is added last. */
const SAVES_BYTES = 400;
/** A process that ran beside this one has this long to deliver what it recorded. */
export const GRACE_MS = 30_000;
/** From this share of the day's versions on, they are spent sparingly. */
const THRIFTY_FROM = 0.4;

export interface LedgerParts {
  config: Config;
  reference: Reference;
  engine: Engine;
  routes: Route[];
  reminders: Reminders;
  warn(cause: string): void;
}

/** Brings what this process knows and what the outbox holds together. Its calls must take turns. */
export class Ledger {
  readonly storage: OutboxStorage;
  readonly intents: Intents;
  readonly debts: Debts;
  burst: Burst;
  /** As it was last read or written. */
  document = EMPTY;
  readonly #parts: LedgerParts;
  readonly #self: string;
  readonly #startedAt: number;

  constructor(parts: LedgerParts) {
    const { config, reference, engine, routes } = parts;
    const { clock } = engine;
    this.#parts = parts;
    this.#startedAt = clock.now();
    this.#self = idOf(clock.now(), clock.random(), clock.random()).slice(0, 12);
    this.storage = new OutboxStorage(reference, engine);
    this.debts = new Debts(routes, this.#self);
    this.burst = new Burst(reference.store.traits);
    this.intents = new Intents({ engine, stores: config.stores, onLanded: (notice, to) => this.#owe(notice, to) });
  }

  get isThrifty(): boolean {
    return this.storage.quotaUsed(this.document) >= THRIFTY_FROM;
  }

  /** Whether a save would write, as far as this process knows. */
  get isChanged(): boolean {
    return serialize(this.#merge(this.document).next) !== serialize(this.document);
  }

  /** Whether the outbox holds something that is too recent to act on. */
  get hasRecentEntries(): boolean {
    const now = this.#parts.engine.clock.now();
    const others = this.document.owed.filter(({ by }) => by !== this.#self);
    return [...this.document.intents, ...others].some(({ at }) => now - at < 2 * GRACE_MS);
  }

  endBurst(): void {
    this.burst = new Burst(this.#parts.reference.store.traits);
  }

  async read(): Promise<void> {
    this.document = await this.storage.read();
  }

  /** Takes over what other processes left, as far as the last read shows it. */
  async recover(): Promise<void> {
    const now = this.#parts.engine.clock.now();
    const isFromBefore = ({ at }: { at: number }) => at <= this.#startedAt;
    const isLeft = (entry: { at: number }) => isFromBefore(entry) || now - entry.at >= GRACE_MS;
    const { owed, intents } = this.document;
    this.debts.offer(owed, now, (entry) => (isOpen(entry, now) ? isFromBefore(entry) : isLeft(entry)));
    await this.intents.settle(intents, isLeft);
  }

  async save(): Promise<void> {
    let onSaved = () => {};
    this.document = await this.storage.update((stored) => {
      const merged = this.#merge(stored);
      onSaved = merged.onSaved;
      return merged.next;
    });
    onSaved();
    this.debts.noteStored(this.document.owed);
    this.#parts.reminders.noteStored(this.document.told);
  }

  #merge(stored: OutboxDocument): { next: OutboxDocument; onSaved(): void } {
    const { engine, reminders, warn } = this.#parts;
    const now = engine.clock.now();
    const maxBytes = this.storage.maxBytes - SAVES_BYTES;
    // First, since it can turn an intent into a debt.
    const { intents, onSaved: onIntentsSaved } = this.intents.merge(stored.intents, now);
    const open = this.burst.summaries(this.#self, now, this.isThrifty);
    const most = Math.min(maxBytes / LEAST_ENTRY_BYTES, this.intents.isWriting ? MOST_OWED_WHILE_WRITING : Infinity);
    const owed = [...this.debts.others(stored.owed, now), ...this.debts.own(open.entries, most)];
    const next = fit({ intents, owed, told: reminders.merge(stored.told, now), saves: stored.saves }, maxBytes, now);
    function onSaved(): void {
      onIntentsSaved();
      open.onSaved();
      if (next.intents.length === intents.length) return;
      warn("it has no room for all unconfirmed writes. Cure the failed ones, or lower `concurrency`.");
    }
    return { next, onSaved };
  }

  #owe(notice: Notice, to: string[]): void {
    for (const route of to.flatMap((key) => this.debts.routesFor(key, notice.data))) {
      if (!this.debts.hasTaken(route, notice.id)) route.owe(notice);
    }
  }
}
