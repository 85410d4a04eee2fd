import type { Reference } from "../../config/references.ts";
import { StoreError } from "../../model/errors.ts";
import type { Content } from "../../model/fields.ts";
import { MIB } from "../../model/limits.ts";
import type { Absent, Present, Store } from "../../stores/store.ts";
import type { Engine } from "../../sync/engine.ts";
import { EMPTY, notAnOutbox, type OutboxDocument, parse, serialize } from "./document.ts";

/** Where a store holds fields, the one that is the outbox. */
const FIELD = "outbox";
const MOST_ATTEMPTS = 30;
const LONGEST_PAUSE_MS = 400;
const KEPT_VERSIONS = 3;
const PRUNE_EVERY = 16;
const HOUR = 3_600_000;

type Change = (document: OutboxDocument) => OutboxDocument;

/** The secret that is the outbox. */
export class OutboxStorage {
  /** Some stores count the value as escaped JSON, together with its metadata. */
  readonly maxBytes: number;
  readonly #reference: Reference;
  readonly #engine: Engine;
  /** Spares parsing what this process has just written. */
  #known?: { bytes: Buffer; document: OutboxDocument };
  #unpruned = 0;
  #pruning: Promise<void> = Promise.resolve();

  constructor(reference: Reference, engine: Engine) {
    this.#reference = reference;
    this.#engine = engine;
    this.maxBytes = 0.75 * Math.min(reference.store.traits.maxBytes, MIB);
  }

  async read(): Promise<OutboxDocument> {
    return (await this.#read(await this.#open())).document;
  }

  /** Applies `change`, again after each lost race, and gives what is then stored. No change is no write. */
  update(change: Change): Promise<OutboxDocument> {
    const { lock } = this.#engine;
    const { name, traits } = this.#reference.store;
    if (!lock || traits.hasCompareAndSwap) return this.#update(change);
    // Not the store's own lock: the runs that wait for this update may hold that one.
    return lock.hold(`${name}-outbox`, (lost) => this.#update(change, lost));
  }

  /** How much of the versions that the store takes in a day the outbox has used, from 0 to 1. */
  quotaUsed({ saves }: OutboxDocument): number {
    const { versionsPerDay = Number.POSITIVE_INFINITY } = this.#reference.store.traits;
    return Object.values(this.#lastDay(saves)).reduce((sum, count) => sum + count, 0) / versionsPerDay;
  }

  /** Destroys the outbox's earlier versions, where the store can and allows it. They are of no use to anybody. */
  prune(): Promise<void> {
    if (!this.#unpruned || this.#reference.store.traits.removal !== "destroyed") return this.#pruning;
    this.#unpruned = 0;
    this.#pruning = this.#pruning.then(() => this.#removeEarlier()).catch(() => {});
    return this.#pruning;
  }

  async #removeEarlier(): Promise<void> {
    const { name } = this.#reference;
    const store = await this.#open();
    for (const { version, isCurrent, isRemovable } of (await store.versions?.list(name))?.slice(KEPT_VERSIONS) ?? []) {
      if (isRemovable && !isCurrent) await store.versions?.remove(name, version);
    }
  }

  async #update(change: Change, lost?: AbortSignal): Promise<OutboxDocument> {
    const { clock } = this.#engine;
    const store = await this.#open();
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      if (attempt) await clock.sleep(Math.min(10 * 2 ** attempt, LONGEST_PAUSE_MS) * clock.random());
      const { snapshot, document } = await this.#read(store);
      if (await this.#isStale(store, snapshot)) continue;
      const changed = change(document);
      if (serialize(changed) === serialize(document)) return document;
      if (lost?.aborted) throw new StoreError("its Lease could not be renewed. Check the API server.");
      const next = this.#countSave(changed, document);
      if (await this.#write(store, snapshot, next)) return next;
    }
    throw new StoreError("it changed before each attempt to write it. Give some of its writers another outbox.");
  }

  /** With compare-and-swap, the write itself finds that out. */
  async #isStale(store: Store, snapshot: Present | Absent): Promise<boolean> {
    if (this.#reference.store.traits.hasCompareAndSwap || snapshot.state === "absent") return false;
    return (await store.changes?.isSuperseded?.(this.#reference.name, snapshot)) ?? false;
  }

  async #write(store: Store, base: Present | Absent, document: OutboxDocument): Promise<boolean> {
    const { name, store: entry } = this.#reference;
    const bytes = Buffer.from(serialize(document));
    const content = entry.traits.holds === "bytes" ? bytes : new Map([[FIELD, { bytes }]]);
    const result = await store.write(name, { content, base, shared: false, contentType: "application/json" });
    if (result.outcome !== "written") return false;
    this.#known = { bytes, document };
    if (++this.#unpruned >= PRUNE_EVERY) this.prune();
    if (!result.overtaken?.length) return true;
    throw new StoreError("another process wrote it at the same time. Set `lock`, or give each an outbox of its own.");
  }

  /** The last of the day's versions are kept for clearing what is recorded. */
  #countSave(next: OutboxDocument, before: OutboxDocument): OutboxDocument {
    const { versionsPerDay } = this.#reference.store.traits;
    if (!versionsPerDay) return next;
    if (this.quotaUsed(before) >= (next.intents.length > before.intents.length ? 0.9 : 0.98)) {
      const cause = `it has nearly used the ${versionsPerDay} versions that its store takes in a day`;
      throw new StoreError(`${cause}. Run passes less often, or keep the outbox in another store.`);
    }
    const saves = this.#lastDay(before.saves);
    const hour = Math.floor(this.#engine.clock.now() / HOUR);
    return { ...next, saves: { ...saves, [hour]: (saves[hour] ?? 0) + 1 } };
  }

  #lastDay(saves: OutboxDocument["saves"] = {}): Record<string, number> {
    const firstHour = Math.floor(this.#engine.clock.now() / HOUR) - 24;
    return Object.fromEntries(Object.entries(saves).filter(([hour]) => Number(hour) >= firstHour));
  }

  async #read(store: Store): Promise<{ snapshot: Present | Absent; document: OutboxDocument }> {
    const snapshot = await store.read(this.#reference.name);
    if (snapshot.state === "blocked") throw new StoreError(`it ${snapshot.reason}`);
    if (snapshot.state === "absent") return { snapshot, document: EMPTY };
    const bytes = bytesOf(snapshot.content);
    if (!this.#known?.bytes.equals(bytes)) this.#known = { bytes, document: parse(bytes) };
    return { snapshot, document: this.#known.document };
  }

  #open(): Promise<Store> {
    return this.#engine.open(this.#reference.store);
  }
}

function bytesOf(content: Content): Buffer {
  if (Buffer.isBuffer(content)) return content;
  if ([...content.keys()].some((field) => field !== FIELD)) throw notAnOutbox();
  return content.get(FIELD)?.bytes ?? Buffer.alloc(0);
}
