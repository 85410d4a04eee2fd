import type { Config } from "../../config/config.ts";
import { label, type Reference } from "../../config/references.ts";
import { backoffMs } from "../../model/backoff.ts";
import { toFault } from "../../model/fault.ts";
import type { Emit } from "../../report/event.ts";
import type { Engine } from "../../sync/engine.ts";
import { type Clock, endsWithin } from "../../system/clock.ts";
import { isOfWrite } from "../notice.ts";
import { Timer } from "../timer.ts";
import { type Entries, type Entry, type Intent, type Owners, serialize } from "./document.ts";
import { type Fitted, fit } from "./fit.ts";
import { Owner } from "./owner.ts";
import { OutboxStorage } from "./storage.ts";

/** The longest that a write, a notification or the end of the process waits for the outbox. */
const PATIENCE_MS = 10_000;
const RETRY = { firstMs: 1000, longestMs: 60_000 };
const WARN_AGAIN_MS = 600_000;
/** Runs that are about to write wait this long for others, so that one save serves many. */
const BATCH_MS = 25;
/** What can wait is saved when the process has nothing else under way, or else at these intervals. */
const SAVE_MS = { quiet: 100, busy: 5000, busyWithQuota: 60_000 };
/** How many entries are stored whole. Runs wait for a save before a write, so that one is kept small. */
const MOST_WHOLE = { quick: 100, full: 2000 };
const MOST_STAND_INS = 32;

interface OutboxParts {
  config: Config;
  engine: Engine;
  emit: Emit;
  /** Whether writes or deliveries are under way, and so more changes are about to come. */
  isBusy(): boolean;
}

/**
 * This config's entries in the outbox, as a map. Changes show at once, and are merged into the stored outbox later.
 * With no place to store it, or while that fails, it goes on working in memory.
 */
export class Outbox {
  readonly storage?: OutboxStorage;
  /** Whether it has ever been read, and whether it has ever failed. */
  wasRead = false;
  hasFailed = false;
  /** Whether earlier processes had stored anything for this config. */
  hadEntries = false;
  readonly #parts: OutboxParts;
  readonly #clock: Clock;
  readonly #owner: Owner;
  readonly #saveTimer: Timer;
  readonly #batchTimer: Timer;
  #stored: Entries = new Map();
  /** What is not stored yet. Undefined deletes. */
  readonly #changes = new Map<string, Entry | undefined>();
  readonly #intentKeys = new Set<string>();
  /** The entries that had no room, and the keys of the stored ones that stand for them. */
  readonly #overflow: Entries = new Map();
  #standIns = new Set<string>();
  /** When the oldest change was made that no save has tried to store. */
  #changedAt?: number;
  readonly #batch: (() => void)[] = [];
  #lastTurn: Promise<void> = Promise.resolve();
  /** A read and a save that have not begun, and so serve all who ask by then. */
  #nextRead?: Promise<void>;
  #nextSave?: Promise<void>;
  #failures = 0;
  #warned?: { cause: string; at: number };

  constructor(parts: OutboxParts) {
    const { config, engine } = parts;
    this.#parts = parts;
    this.#clock = engine.clock;
    this.#owner = new Owner(config);
    this.storage = config.outbox && new OutboxStorage(config.outbox, engine);
    this.#saveTimer = new Timer(this.#clock, () => this.#saveIfDue());
    this.#batchTimer = new Timer(this.#clock, () => this.#saveBatch());
  }

  get isFailing(): boolean {
    return this.#failures > 0;
  }

  get<Kind extends Entry>(key: string): Kind | undefined {
    if (this.#changes.has(key)) return this.#changes.get(key) as Kind | undefined;
    return (this.#overflow.get(key) ?? this.#stored.get(key)) as Kind | undefined;
  }

  entries(): Entries {
    return this.#withChanges(this.#withOverflow(this.#stored));
  }

  intents(): Intent[] {
    return [...this.#intentKeys].flatMap((key) => this.get<Intent>(key) ?? []);
  }

  isStored(key: string): boolean {
    return this.#stored.has(key) && !this.#changes.has(key);
  }

  /** Whether any process has yet to notify a receiver of this type of a write of the sync. */
  owes(type: string, sync: string): boolean {
    const isOfType = (receiver: string) => receiver.startsWith(`${type}-`);
    return [...this.entries().values()].some((entry) => {
      if (entry.kind === "intent") return entry.data.sync === sync && entry.to.some(isOfType);
      if (entry.kind === "backlog") return entry.syncs.includes(sync) && isOfType(entry.receiver);
      if (entry.kind !== "delivery") return false;
      return isOfWrite(entry.notice) && (entry.notice.data.sync ?? sync) === sync && isOfType(entry.receiver);
    });
  }

  /** Undefined deletes. */
  set(key: string, entry: Entry | undefined): void {
    if (entry?.kind === "intent") this.#intentKeys.add(key);
    else this.#intentKeys.delete(key);
    // Deleted first, so that the map stays in the order of the last change.
    const target = this.storage ? this.#changes : this.#stored;
    target.delete(key);
    if (!this.storage) {
      if (entry) this.#stored.set(key, entry);
      return;
    }
    this.#changes.set(key, entry);
    this.#changedAt ??= this.#clock.monotonic();
    if (!this.isFailing) this.#saveTimer.within(SAVE_MS.quiet);
  }

  async read(): Promise<void> {
    const { storage } = this;
    if (!storage) return;
    this.#nextRead ??= this.#inTurn(async () => {
      this.#nextRead = undefined;
      this.#noteStored(await storage.read());
    });
    await this.#waitFor(this.#nextRead);
  }

  /** Resolves once the changes so far are stored, or that has failed. */
  async saveBeforeWrite(): Promise<void> {
    // Each of thousands of writes would otherwise wait for the same failure.
    if (!this.storage || this.isFailing) return;
    await new Promise<void>((resolve) => {
      if (this.#batch.push(resolve) >= 0.75 * this.#parts.config.concurrency) this.#saveBatch();
      else this.#batchTimer.within(BATCH_MS);
    });
  }

  /** Saves what is still owed, and leaves no timer behind. */
  async close(): Promise<void> {
    this.#saveTimer.close();
    const saved = this.#lastTurn.then(() =>
      this.#changes.size || this.#overflow.size ? this.#save("full") : undefined,
    );
    await this.#waitFor(saved.then(() => this.storage?.prune()));
  }

  async #saveBatch(): Promise<void> {
    this.#batchTimer.cancel();
    const waiting = this.#batch.splice(0);
    await this.#waitFor(this.#save("quick"));
    for (const resolve of waiting) resolve();
  }

  #saveIfDue(): void {
    if (this.#changedAt === undefined) return;
    const hasQuota = this.#parts.config.outbox?.store.traits.versionsPerDay;
    const isDue = this.#clock.monotonic() - this.#changedAt >= (hasQuota ? SAVE_MS.busyWithQuota : SAVE_MS.busy);
    if (isDue || !this.#parts.isBusy()) this.#save("full");
    else this.#saveTimer.within(SAVE_MS.quiet);
  }

  /** A quick save adds to the stand-ins for the overflow, where a full one makes them anew. */
  #save(wanted: "quick" | "full"): Promise<void> {
    this.#nextSave ??= this.#inTurn(async () => {
      this.#nextSave = undefined;
      let saved = new Map<string, Entry | undefined>();
      let fitted: Fitted | undefined;
      let isFull = false;
      const owners = await (this.storage as OutboxStorage).update((stored) => {
        this.#changedAt = undefined;
        saved = new Map(this.#changes);
        const isQuick = wanted === "quick" && this.#standIns.size < MOST_STAND_INS;
        const quick = isQuick ? this.#fit(stored, MOST_WHOLE.quick, false) : undefined;
        isFull = !quick || Boolean(quick.isSummary);
        fitted = isFull ? this.#fit(stored, MOST_WHOLE[wanted], true) : (quick as Fitted);
        return this.#owner.replace(stored, new Map([...fitted.kept, ...fitted.standIns]));
      });
      const { standIns, leftOut } = fitted as Fitted;
      if (isFull) this.#overflow.clear();
      this.#standIns = new Set([...(isFull ? [] : this.#standIns), ...standIns.keys()]);
      for (const [key, entry] of saved) {
        this.#overflow.delete(key);
        if (this.#changes.get(key) === entry) this.#changes.delete(key);
      }
      for (const [key, entry] of leftOut) this.#overflow.set(key, entry);
      this.#noteStored(owners);
    });
    return this.#nextSave;
  }

  #noteStored(owners: Owners): void {
    this.#stored = this.#owner.entriesIn(owners);
    if (!this.wasRead) this.hadEntries = this.#stored.size > 0;
    this.wasRead = true;
    for (const key of this.#intentKeys) if (!this.get(key)) this.#intentKeys.delete(key);
    for (const [key, { kind }] of this.#stored) if (kind === "intent") this.#intentKeys.add(key);
  }

  #fit(stored: Owners, mostWhole: number, withOverflow: boolean): Fitted {
    const { maxBytes } = this.storage as OutboxStorage;
    const own = this.#owner.entriesIn(stored);
    const isNew = (key: string) => this.#changes.get(key)?.kind === "intent" && !own.has(key);
    const most = [...this.#changes.keys()].filter(isNew).length + mostWhole;
    const fits = (entries: Entries) =>
      serialize({ revision: 0, owners: this.#owner.replace(stored, entries) }, maxBytes).length <= maxBytes;
    const entries = this.#withChanges(withOverflow ? this.#withOverflow(own) : own);
    return fit(entries, { most, now: this.#clock.now(), isNew }, fits);
  }

  #withOverflow(stored: Entries): Entries {
    return new Map([...[...stored].filter(([key]) => !this.#standIns.has(key)), ...this.#overflow]);
  }

  #withChanges(stored: Entries): Entries {
    const entries = new Map(stored);
    for (const [key, entry] of this.#changes) {
      if (!entry || entry.kind === "announced") entries.delete(key);
      if (entry) entries.set(key, entry);
    }
    return entries;
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#lastTurn = this.#lastTurn.then(work).then(
      () => {
        this.#failures = 0;
      },
      (error) => this.#fail(toFault(error).message),
    );
    return this.#lastTurn;
  }

  async #waitFor(work: Promise<unknown>): Promise<void> {
    if (await endsWithin(this.#clock, PATIENCE_MS, work)) return;
    this.#fail(`it did not answer within ${PATIENCE_MS / 1000} s. Check its store.`);
  }

  #fail(cause: string): void {
    const at = this.#clock.monotonic();
    this.hasFailed = true;
    this.#changedAt = Number.NEGATIVE_INFINITY;
    this.#saveTimer.cancel();
    this.#saveTimer.within(backoffMs(RETRY, this.#failures++));
    if (this.#warned?.cause === cause && at - this.#warned.at < WARN_AGAIN_MS) return;
    this.#warned = { cause, at };
    const message = describeFailure(this.#parts.config.outbox as Reference, cause);
    this.#parts.emit({ type: "warning", code: "outbox_failed", message });
  }
}

export const describeFailure = (outbox: Reference, cause: string): string =>
  `the outbox ${label(outbox)} failed: ${cause.replace(/\.?$/, ".")} Certificates are still written, but a ` +
  "notification could be lost. Fix that, or set `outbox` to another secret.";
