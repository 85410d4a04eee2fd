import type { Config } from "../../config/config.ts";
import { type OutboxPlace, placesOf } from "../../config/outbox.ts";
import type { Reference } from "../../config/references.ts";
import { backoffMs } from "../../model/backoff.ts";
import { toFault } from "../../model/fault.ts";
import type { Emit } from "../../report/event.ts";
import type { Engine } from "../../sync/engine.ts";
import { type Clock, endsWithin } from "../../system/clock.ts";
import { GRACE_MS, type NotificationQueue } from "../queue.ts";
import { RepeatFilter, Timer } from "../timer.ts";
import { type Entries, type Entry, type Owners, serialize } from "./document.ts";
import { type Fitted, fit } from "./fit.ts";
import { Owner } from "./owner.ts";
import { describeFailure, inSomePlace, LONGEST_WAIT_MS, NO_ANSWER, type Work } from "./spare-places.ts";
import { OutboxStorage } from "./storage.ts";

const RETRY = { firstMs: 1000, longestMs: 60_000 };
/** Runs that are about to write wait this long for others, so that one save serves many. */
const BATCH_MS = 25;
/** What can wait is saved when the process has nothing else under way, or else at these intervals. */
const SAVE_MS = { quiet: 100, busy: 5000, busyWithQuota: 60_000 };
/** How many entries are stored whole. Runs wait for a save before a write, so that one is kept small. */
const MOST_WHOLE = { quick: 100, full: 2000 };
/** Its hashes alone take this much, however well the rest is compressed. */
const LEAST_ENTRY_BYTES = 100;
const MOST_STAND_INS = 32;
/** Forgetting a digest only means that a repair is announced. */
const MOST_ANNOUNCED = 200;

interface OutboxParts {
  place: OutboxPlace;
  config: Config;
  engine: Engine;
  emit: Emit;
  queue: NotificationQueue;
  /** Whether a pass or deliveries are under way, and so more changes are about to come. */
  isBusy(): boolean;
}

/** Stores the queue, and loads what other processes stored. While that fails, the queue goes on working in memory. */
export class Outbox {
  /** Where it is now. That is a spare place once the usual one has failed. */
  place: Reference;
  storage: OutboxStorage;
  /** Whether it has ever been read, and whether it has ever failed. */
  wasRead = false;
  hasFailed = false;
  /** Whether earlier processes had recorded a write or a problem for this config. */
  hadEntries = false;
  readonly #parts: OutboxParts;
  readonly #clock: Clock;
  #owner: Owner;
  readonly #saveTimer: Timer;
  readonly #batchTimer: Timer;
  readonly #warnings: RepeatFilter;
  /** As last read or written. */
  #stored: Entries = new Map();
  /** The keys whose entries this process has changed or deleted since. */
  readonly #unsaved = new Set<string>();
  /** The keys of the stored entries that stand for those of the queue that had no room. */
  #standIns = new Set<string>();
  /** When the oldest change was made that no save has tried to store. */
  #changedAt?: number;
  readonly #batch: (() => void)[] = [];
  #lastTurn: Promise<void> = Promise.resolve();
  /** A read and a save that have not begun, and so serve all who ask by then. */
  #nextRead?: Promise<void>;
  #nextSave?: Promise<void>;
  #failures = 0;
  #isPlaceRead = false;

  constructor(parts: OutboxParts) {
    const { place, config, engine, queue } = parts;
    this.place = place;
    this.#parts = parts;
    this.#clock = engine.clock;
    this.#owner = new Owner(config);
    this.storage = new OutboxStorage(place, engine);
    this.#saveTimer = new Timer(this.#clock, () => this.#saveIfDue());
    this.#batchTimer = new Timer(this.#clock, () => this.#saveBatch());
    this.#warnings = new RepeatFilter(this.#clock);
    queue.onChange = (key) => this.#noteChange(key);
  }

  get isFailing(): boolean {
    return this.#failures > 0;
  }

  isStored(key: string): boolean {
    return this.#stored.has(key) && !this.#unsaved.has(key);
  }

  read(): Promise<void> {
    this.#nextRead ??= this.#inTurn(async (isGivenUp) => {
      this.#nextRead = undefined;
      const owners = await this.storage.read();
      if (!isGivenUp()) this.#load(owners);
    });
    return this.#waitFor(this.#nextRead);
  }

  /** Resolves once the changes so far are stored, or that has failed. */
  save(): Promise<void> {
    return this.#waitFor(this.#save("full"));
  }

  /** As `save`, but shared with up to `batchSize` runs that are about to write. */
  async saveBeforeWrite(batchSize: number): Promise<void> {
    // Each of thousands of writes would otherwise wait for the same failure.
    if (this.isFailing) return;
    await new Promise<void>((resolve) => {
      if (this.#batch.push(resolve) >= batchSize) this.#saveBatch();
      else this.#batchTimer.within(BATCH_MS);
    });
  }

  /** Saves what is still owed, and leaves no timer behind. */
  async close(): Promise<void> {
    this.#saveTimer.close();
    const saved = this.#lastTurn.then(() =>
      this.#unsaved.size || this.#standIns.size ? this.#save("full") : undefined,
    );
    await this.#waitFor(saved.then(() => this.storage.prune()));
  }

  #noteChange(key: string): void {
    this.#unsaved.add(key);
    this.#changedAt ??= this.#clock.monotonic();
    if (!this.isFailing) this.#saveTimer.within(SAVE_MS.quiet);
  }

  async #saveBatch(): Promise<void> {
    this.#batchTimer.cancel();
    const waiting = this.#batch.splice(0);
    await this.#waitFor(this.#save("quick"));
    for (const resolve of waiting) resolve();
  }

  #saveIfDue(): void {
    if (this.#changedAt === undefined) return;
    const hasQuota = this.place.store.traits.versionsPerDay;
    const isDue = this.#clock.monotonic() - this.#changedAt >= (hasQuota ? SAVE_MS.busyWithQuota : SAVE_MS.busy);
    if (isDue || !this.#parts.isBusy()) this.#save("full");
    else this.#saveTimer.within(SAVE_MS.quiet);
  }

  /** A quick save adds the changes to what is stored, stand-ins included. A full one stores the whole queue anew. */
  #save(wanted: "quick" | "full"): Promise<void> {
    const { queue } = this.#parts;
    this.#nextSave ??= this.#inTurn(async (isGivenUp) => {
      this.#nextSave = undefined;
      let changes: [string, Entry | undefined][] = [];
      let fitted: Fitted | undefined;
      const owners = await this.storage.update((stored) => {
        if (isGivenUp()) return stored;
        this.#load(stored);
        this.#forgetOldestAnnounced();
        this.#changedAt = undefined;
        changes = [...this.#unsaved].map((key) => [key, queue.get(key)]);
        const isQuick = wanted === "quick" && this.#standIns.size < MOST_STAND_INS;
        fitted = isQuick ? this.#fit(this.#storedWithChanges(), MOST_WHOLE.quick, stored) : undefined;
        if (!fitted || fitted.isSummary) fitted = this.#fit(queue.entries, MOST_WHOLE[wanted], stored);
        return this.#owner.replace(stored, new Map([...fitted.kept, ...fitted.standIns]));
      });
      if (isGivenUp()) return;
      const { kept, standIns } = fitted as Fitted;
      for (const [key, entry] of changes) {
        if (queue.get(key) === entry && (entry?.kind !== "announced" || kept.has(key))) this.#unsaved.delete(key);
      }
      this.#standIns = new Set([...[...this.#standIns].filter((key) => kept.has(key)), ...standIns.keys()]);
      this.#stored = kept;
      this.#load(owners);
    });
    return this.#nextSave;
  }

  /** Gives the queue what others have changed since the last read. A change of our own that is not saved yet wins. */
  #load(owners: Owners): void {
    const earlier = this.#stored;
    this.#stored = this.#owner.entriesIn(owners);
    // What the first read finds is of a process that has most likely ended.
    const graceMs = this.#isPlaceRead ? GRACE_MS : 0;
    const load = (key: string, entry?: Entry) => {
      if (!this.#unsaved.has(key) && !this.#standIns.has(key)) this.#parts.queue.load(key, entry, graceMs);
    };
    for (const key of earlier.keys()) if (!this.#stored.has(key)) load(key, undefined);
    for (const [key, entry] of this.#stored) if (entry !== earlier.get(key)) load(key, entry);
    if (!this.#isPlaceRead) this.hadEntries ||= [...this.#stored.values()].some(({ kind }) => kind !== "search");
    this.#isPlaceRead = true;
    this.wasRead = true;
  }

  #forgetOldestAnnounced(): void {
    const { queue } = this.#parts;
    const announced = [...queue.entries.keys()].filter((key) => queue.get(key)?.kind === "announced");
    for (const key of announced.slice(0, -MOST_ANNOUNCED)) queue.delete(key);
  }

  #storedWithChanges(): Entries {
    const entries = new Map(this.#stored);
    for (const key of this.#unsaved) {
      const entry = this.#parts.queue.get(key);
      entries.delete(key);
      // In a large pass, new digests would make up most of each save. They can wait for a full one.
      if (entry && entry.kind !== "announced") entries.set(key, entry);
    }
    return entries;
  }

  #fit(entries: ReadonlyMap<string, Entry>, mostWhole: number, stored: Owners): Fitted {
    const { maxBytes } = this.storage;
    const isNew = (key: string) =>
      this.#unsaved.has(key) && entries.get(key)?.kind === "intent" && !this.#stored.has(key);
    const most =
      [...this.#unsaved].filter(isNew).length + Math.min(mostWhole, Math.floor(maxBytes / LEAST_ENTRY_BYTES));
    const fits = (some: Entries) =>
      serialize({ revision: 0, owners: this.#owner.replace(stored, some) }, maxBytes).length <= maxBytes;
    return fit(entries, { most, now: this.#clock.now(), isNew }, fits);
  }

  #inTurn(work: Work): Promise<void> {
    this.#lastTurn = this.#lastTurn
      .then(() => this.#inSomePlace(work))
      .then(
        () => {
          this.#failures = 0;
        },
        (error) => this.#fail(toFault(error).message),
      );
    return this.#lastTurn;
  }

  async #inSomePlace(work: Work): Promise<void> {
    const usual = this.place;
    const spares = placesOf(this.#parts.place).filter((place) => place !== usual);
    const message = await inSomePlace(work, { usual, spares, moveTo: (place) => this.#moveTo(place) }, this.#clock);
    if (message === undefined) return;
    this.hasFailed = true;
    this.#parts.emit({ type: "warning", code: "outbox_failed", message });
  }

  #moveTo(place: Reference): void {
    this.place = place;
    this.storage = new OutboxStorage(place, this.#parts.engine);
    this.#owner = new Owner(this.#parts.config, { place });
    this.#isPlaceRead = false;
    this.#stored = new Map();
    this.#standIns = new Set();
    for (const key of this.#parts.queue.entries.keys()) this.#noteChange(key);
  }

  async #waitFor(work: Promise<unknown>): Promise<void> {
    const longestMs = this.#parts.place.spares?.length ? 2 * LONGEST_WAIT_MS : LONGEST_WAIT_MS;
    if (!(await endsWithin(this.#clock, longestMs, work))) this.#fail(NO_ANSWER);
  }

  #fail(cause: string): void {
    this.hasFailed = true;
    this.#changedAt = Number.NEGATIVE_INFINITY;
    this.#saveTimer.cancel();
    this.#saveTimer.within(backoffMs(RETRY, this.#failures++));
    if (this.#warnings.isRepeat(cause)) return;
    this.#parts.emit({ type: "warning", code: "outbox_failed", message: describeFailure(this.place, cause) });
  }
}
