import type { Config } from "../config/config.ts";
import { patternSource } from "../config/patterns.ts";
import { isInShard, type PlannedSync, type Shard } from "../config/plan.ts";
import type { Reference } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { atMostOnceAMinute } from "../events/active-problems.ts";
import type { Emit } from "../events/event.ts";
import { changeEvent } from "../events/run-events.ts";
import type { Engine } from "../sync/engine.ts";
import type { RunResult } from "../sync/result.ts";
import { SyncCatalog } from "../sync/schedule/catalog.ts";
import { SyncQueue } from "../sync/schedule/queue.ts";
import { endsWithin } from "../system/clock.ts";
import { Dispatcher, namesOf, type Trigger } from "./dispatcher.ts";
import { SyncIndex } from "./sync-index.ts";
import { type RecordContext, SyncRecord } from "./sync-record.ts";

/** How long a pass waits for a pattern's store. New matches that come later get a pass of their own. */
const LISTING_GRACE_MS = 3000;
const FIRST_POLL_MS = 250;
const LONGEST_POLL_MS = 4000;

interface ReconcilerParts {
  config: Config;
  engine: Engine;
  emit: Emit;
  shard?: Shard;
}

/** Keeps up with which syncs there are, and runs them when a trigger asks. */
export class Reconciler {
  readonly #parts: ReconcilerParts;
  readonly #catalog: SyncCatalog;
  readonly #dispatcher: Dispatcher;
  readonly #recordContext: RecordContext;
  readonly #records = new Map<string, SyncRecord>();
  readonly #patterns = new Map<Sync, SyncRecord>();
  /** The syncs that have appeared since the last pass over all. */
  readonly #newcomers = new Set<string>();
  #index = new SyncIndex([]);
  #indexedPlan?: PlannedSync[];

  constructor(parts: ReconcilerParts) {
    const { config, engine, emit } = parts;
    this.#parts = parts;
    this.#catalog = new SyncCatalog(config.syncs, engine.open);
    const queue = new SyncQueue(engine, {
      concurrency: config.concurrency,
      beforeRun: async (name) => {
        const record = this.#records.get(name);
        this.#newcomers.delete(name);
        await record?.watch();
        return record?.cache;
      },
      onWritten: (sync, outcome, options) => emit(changeEvent(sync.name, outcome, options)),
      onFinished: (result, options) => this.#records.get(result.sync)?.noteResult(result, options),
    });
    this.#dispatcher = new Dispatcher({ queue, clock: engine.clock, emit, index: () => this.#index });
    const warnRarely = atMostOnceAMinute(emit, engine.clock);
    this.#recordContext = {
      engine,
      emit,
      revisit: (sync, trigger) => this.#revisit(sync, trigger),
      onWatchError: (message) => warnRarely({ type: "warning", code: "watch_failed", message }),
    };
    for (const pattern of config.syncs.filter(patternSource)) {
      this.#patterns.set(pattern, new SyncRecord(pattern, this.#recordContext));
    }
    this.#updateRecords();
  }

  /** This shard's syncs. */
  get syncs(): SyncIndex {
    return this.#index;
  }

  get patterns(): Sync[] {
    return [...this.#patterns.keys()];
  }

  get unresolved(): RunResult[] {
    return this.#catalog.unresolved;
  }

  /** A pass over every sync. */
  async runAll(trigger: "start" | "schedule"): Promise<void> {
    const startedAt = this.#parts.engine.clock.monotonic();
    await this.relist(trigger);
    this.#newcomers.clear();
    await this.#dispatcher.runAll(trigger, this.#reportPatterns(trigger), startedAt);
  }

  /** Lists patterns again, waiting only briefly for a slow store. */
  async relist(trigger: Trigger, patterns = this.patterns): Promise<void> {
    if (!patterns.length) return;
    const listings = patterns.map((pattern) => this.#list(pattern));
    if (await endsWithin(this.#parts.engine.clock, LISTING_GRACE_MS, Promise.all(listings))) return;
    for (const listing of listings) listing.then(() => this.#runNewcomers(trigger));
  }

  /** Lists patterns again, and waits for every store unless `isEnough` says sooner that the caller has what it needs. */
  relistFully(patterns: Sync[], isEnough: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const listings = patterns.map(async (pattern) => {
        await this.#list(pattern);
        if (isEnough()) resolve();
      });
      Promise.all(listings).then(() => resolve());
    });
  }

  /** Takes an event's word that a secret exists, since a store's listing can trail by minutes. */
  noteExists(secret: Reference): void {
    this.#catalog.noteExists(secret);
    this.#updateRecords();
  }

  /** Runs syncs for a webhook, again and again while no source of theirs has shown `version`. */
  async runUntilShown(
    syncs: PlannedSync[],
    version: string | undefined,
    patienceMs: number,
  ): Promise<{ results: RunResult[]; isShown: boolean }> {
    const { clock } = this.#parts.engine;
    const names = namesOf(syncs);
    const deadline = clock.monotonic() + patienceMs;
    for (let pause = FIRST_POLL_MS; ; pause = Math.min(2 * pause, LONGEST_POLL_MS)) {
      const results = await this.#dispatcher.run(names, "webhook");
      const isShown =
        results.length > 0 && (!version || names.some((name) => this.#records.get(name)?.hasShown(version)));
      if (isShown || clock.monotonic() + pause > deadline) return { results, isShown };
      await clock.sleep(pause);
    }
  }

  /** Ends every watch and retry, and settles when the runs that have begun to write are through. */
  async stop(): Promise<void> {
    await this.#parts.engine.gate.close();
    for (const record of [...this.#records.values(), ...this.#patterns.values()]) record.dispose();
  }

  async #list(pattern: Sync): Promise<void> {
    await this.#patterns.get(pattern)?.watch();
    await this.#catalog.list(pattern);
    this.#updateRecords();
  }

  async #revisit(sync: Sync, trigger: Trigger): Promise<void> {
    if (!this.#patterns.has(sync)) {
      await this.#dispatcher.run([sync.name], trigger);
      return;
    }
    await this.relist(trigger, [sync]);
    this.#runNewcomers(trigger);
  }

  #runNewcomers(trigger: Trigger): void {
    this.#reportPatterns(trigger);
    this.#dispatcher.run([...this.#newcomers], trigger);
    this.#newcomers.clear();
  }

  #reportPatterns(trigger: Trigger): RunResult[] {
    const { unresolved } = this.#catalog;
    for (const [{ name }, record] of this.#patterns) {
      const result = unresolved.find(({ sync }) => sync === name);
      if (result) {
        record.noteResult(result, { trigger });
      } else {
        record.clearProblems();
        this.#parts.emit({ type: "resolved", sync: name });
      }
    }
    return unresolved;
  }

  /** Gives each sync of the catalog's plan a record, and disposes of the records of those that are gone. */
  #updateRecords(): void {
    const { shard, emit } = this.#parts;
    const { planned } = this.#catalog;
    if (planned === this.#indexedPlan) return;
    this.#indexedPlan = planned;
    this.#index = new SyncIndex(planned.filter((one) => !shard || isInShard(one, shard)));
    const gone = new Map(this.#records);
    for (const { sync } of this.#index.all) {
      gone.delete(sync.name);
      if (this.#records.has(sync.name)) continue;
      this.#records.set(sync.name, new SyncRecord(sync, this.#recordContext));
      this.#newcomers.add(sync.name);
    }
    for (const [name, record] of gone) {
      record.clearProblems();
      record.dispose();
      this.#records.delete(name);
      emit({ type: "removed", sync: name });
    }
  }
}
