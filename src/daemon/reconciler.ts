import type { Config } from "../config/config.ts";
import type { Reference } from "../config/references.ts";
import { entryNameOf, type Sync } from "../config/sync.ts";
import { backoffMs } from "../model/backoff.ts";
import { SyncCatalog } from "../plan/catalog.ts";
import { needsListing } from "../plan/namespaces.ts";
import { patternSource } from "../plan/patterns.ts";
import { isInShard, type Shard } from "../plan/plan.ts";
import type { PlannedSync } from "../plan/planned.ts";
import { SyncIndex } from "../plan/sync-index.ts";
import type { Emit } from "../report/event.ts";
import { atMostOnceAMinute } from "../report/problem-tracker.ts";
import { changeEvent, emitResult } from "../report/run-events.ts";
import { Dispatcher, namesOf, type Trigger } from "../schedule/dispatcher.ts";
import { SyncQueue } from "../schedule/queue.ts";
import type { Engine, RunListener } from "../sync/engine.ts";
import { faultyResult, type RunResult } from "../sync/result.ts";
import { endsWithin } from "../system/clock.ts";
import type { RecordContext } from "./sync-record.ts";
import { SyncRecords } from "./sync-records.ts";

/** How long a pass waits for a pattern's store. New matches that come later get a pass of their own. */
const LISTING_GRACE_MS = 3000;
const POLL_BACKOFF = { firstMs: 250, longestMs: 4000 };

interface ReconcilerParts extends Pick<RunListener, "beforeWrite" | "owesCommand"> {
  config: Config;
  engine: Engine;
  emit: Emit;
  shard?: Shard;
}

/** Keeps up with which syncs there are, and runs them when a trigger asks. */
export class Reconciler {
  readonly #parts: ReconcilerParts;
  readonly #queue: SyncQueue;
  readonly #dispatcher: Dispatcher;
  /** Of the syncs that run. */
  readonly #records: SyncRecords;
  /** Of the config's entries that stand for what a listing finds: patterns, and syncs to every namespace. */
  readonly #templates: SyncRecords;
  #entries: Sync[];
  #catalog: SyncCatalog;
  #index = new SyncIndex([]);
  #indexedPlan?: PlannedSync[];

  constructor(parts: ReconcilerParts) {
    const { config, engine, emit } = parts;
    this.#parts = parts;
    const warnRarely = atMostOnceAMinute(emit, engine.clock);
    const context: RecordContext = {
      engine,
      emit,
      revisit: (sync, trigger) => this.#revisit(sync, trigger),
      onWatchError: (message) => warnRarely({ type: "warning", code: "watch_failed", message }),
    };
    this.#records = new SyncRecords(context);
    this.#templates = new SyncRecords(context);
    this.#queue = new SyncQueue(engine, {
      concurrency: config.concurrency,
      memoryOf: (name) => this.#records.get(name),
      listener: {
        isCurrent: (sync) => this.#records.isCurrent(sync),
        beforeWrite: parts.beforeWrite,
        owesCommand: parts.owesCommand,
        onWritten: (sync, outcome, options) => emit(changeEvent(sync.name, outcome, options)),
        onFinished: (result, options) => {
          this.#dispatcher.noteFinished(result);
          const record = this.#records.get(result.sync);
          if (record) record.noteResult(result, options);
          // The sync was removed while it wrote, and its notifications wait for the end of the run.
          else if (result.destinations.some(({ outcome }) => outcome !== "unchanged")) {
            emitResult(result, options, emit);
            emit({ type: "forgotten", sync: result.sync });
          }
        },
      },
    });
    this.#dispatcher = new Dispatcher({ queue: this.#queue, engine, emit, index: () => this.#index });
    this.#entries = config.syncs;
    this.#catalog = new SyncCatalog(config.syncs, engine.open);
    this.#updateRecords();
  }

  /** This shard's syncs. */
  get syncs(): SyncIndex {
    return this.#index;
  }

  /** The syncs of every shard, but for those whose source this one found deleted. Undefined until all is listed. */
  get liveSyncs(): Sync[] | undefined {
    if (!this.#catalog.isListed) return undefined;
    return this.#catalog.planned.map(({ sync }) => sync).filter(({ name }) => !this.#records.get(name)?.isDeletedMatch);
  }

  get templates(): Sync[] {
    return this.#entries.filter(needsListing);
  }

  get unresolved(): RunResult[] {
    return this.#catalog.unresolved.map(faultyResult);
  }

  /** A pass over every sync. */
  async runAll(trigger: "start" | "schedule"): Promise<void> {
    const startedAt = this.#parts.engine.clock.monotonic();
    await this.relist(trigger);
    // The pass reads many secrets ahead of their syncs' runs, and a change after that read must not go unseen.
    await Promise.all(this.#records.all().map((record) => record.watchBeforePrefetch()));
    this.#records.takeDue();
    await this.#dispatcher.runAll(trigger, this.#reportPatterns(trigger), startedAt);
  }

  /** Lists again, waiting only briefly for a slow store. */
  async relist(trigger: Trigger, templates = this.templates): Promise<void> {
    if (!templates.length) return;
    const listings = templates.map((template) => this.#list(template, trigger));
    if (await endsWithin(this.#parts.engine.clock, LISTING_GRACE_MS, Promise.all(listings))) return;
    for (const listing of listings) listing.then(() => this.#runDue(trigger));
  }

  /** Lists again, and waits for every store unless `isEnough` says sooner that the caller has what it needs. */
  relistFully(templates: Sync[], isEnough: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const listings = templates.map(async (template) => {
        await this.#list(template, "webhook");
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
    for (let poll = 0; ; poll++) {
      const pause = backoffMs(POLL_BACKOFF, poll);
      const results = await this.#dispatcher.run(names, "webhook");
      const isShown =
        results.length > 0 && (!version || names.some((name) => this.#records.get(name)?.hasShown(version)));
      if (isShown || clock.monotonic() + pause > deadline) return { results, isShown };
      await clock.sleep(pause);
    }
  }

  /** Takes up another config, as soon as no sync that it changes is in the middle of its writes. */
  async reconfigure({ syncs }: Config): Promise<void> {
    const { gate, open } = this.#parts.engine;
    const kept = new Set(syncs.map(({ settings }) => settings));
    const changed = new Set(this.#entries.filter(({ settings }) => !kept.has(settings)).map(({ name }) => name));
    await gate.whenNotWriting(
      (sync) => changed.has(entryNameOf(sync)),
      () => {
        this.#entries = syncs;
        this.#catalog = new SyncCatalog(syncs, open, this.#catalog);
        this.#updateRecords();
      },
    );
  }

  /** Runs what `reconfigure` added or changed, given by the names of the config's entries. */
  async runChanged(names: string[]): Promise<void> {
    await this.relist(
      "reload",
      this.templates.filter(({ name }) => names.includes(name)),
    );
    this.#runDue("reload");
  }

  /** Settles when the runs that are under way now have ended. */
  currentRuns(): Promise<unknown> {
    return this.#queue.currentRuns();
  }

  /** Settles when the runs that have begun to write are through, and every watch and retry is ended. */
  async stop(): Promise<void> {
    await this.#parts.engine.gate.close();
    this.#records.dispose();
    this.#templates.dispose();
  }

  async #list(template: Sync, trigger: Trigger): Promise<void> {
    await this.#templates.get(template.name)?.watch();
    const current = this.#entries.find(({ name }) => name === template.name);
    if (current) await this.#catalog.list(current, { mayBeStale: trigger === "watch" });
    this.#updateRecords();
  }

  async #revisit(sync: Sync, trigger: Trigger): Promise<void> {
    const isTemplate = needsListing(sync);
    if (!isTemplate && !sync.to.some(({ unresolved }) => unresolved)) {
      await this.#dispatcher.run([sync.name], trigger);
      return;
    }
    await this.relist(
      trigger,
      this.templates.filter(({ name }) => name === entryNameOf(sync)),
    );
    const record = this.#records.get(sync.name);
    if (record && !isTemplate) record.isDue = true;
    this.#runDue(trigger);
  }

  async #runDue(trigger: Trigger): Promise<void> {
    this.#reportPatterns(trigger);
    const due = this.#records.takeDue();
    await Promise.all(due.map((name) => this.#records.get(name)?.watchBeforePrefetch()));
    await this.#dispatcher.run(due, trigger);
  }

  #reportPatterns(trigger: Trigger): RunResult[] {
    const { unresolved } = this;
    for (const record of this.#templates.all().filter(({ sync }) => patternSource(sync))) {
      const { name } = record.sync;
      const result = unresolved.find(({ sync }) => sync === name);
      if (result) {
        record.noteResult(result, { trigger });
      } else {
        record.cancelRetry();
        this.#parts.emit({ type: "forgotten", sync: name });
      }
    }
    return unresolved;
  }

  #updateRecords(): void {
    const { shard, emit, engine } = this.#parts;
    const { planned } = this.#catalog;
    if (planned === this.#indexedPlan || engine.gate.isClosed) return;
    this.#indexedPlan = planned;
    this.#index = new SyncIndex(planned.filter((one) => !shard || isInShard(one, shard)));
    const templates = this.#templates.update(this.templates);
    const { gone } = this.#records.update(this.#index.all.map(({ sync }) => sync));

    const unchangedEntries = new Set(this.#entries.map(({ name }) => name));
    for (const { name } of templates.fresh) unchangedEntries.delete(name);
    for (const { name, pattern } of [...gone, ...templates.gone.filter(patternSource)]) {
      // A match that its store lost is worth a warning. One that a new config left out is not.
      emit({ type: pattern && unchangedEntries.has(pattern) ? "removed" : "forgotten", sync: name });
    }
  }
}
