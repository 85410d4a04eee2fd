import { referencesOf } from "../config/sync.ts";
import { toFault } from "../model/fault.ts";
import type { PlannedSync } from "../plan/planned.ts";
import type { Engine, RunLane, RunListener, RunOptions } from "../sync/engine.ts";
import { emptyResult, faultyResult, type RunResult } from "../sync/result.ts";
import { forgetBundles } from "../sync/rotation/survey.ts";
import { observeFor, runSync } from "../sync/run.ts";
import { type Clock, endsWithin } from "../system/clock.ts";
import { Lane } from "./lane.ts";
import { Pacer } from "./pacer.ts";
import { type ResultCache, tokenOfObservation, tokenOfStamps } from "./result-cache.ts";

/** How long routine runs hold back for an urgent one. Past that it is waiting on a store, and not on us. */
const URGENT_HEAD_START_MS = 80;
/** A few milliseconds of work, after which the daemon's requests get a turn. */
const STAMP_CHECKS_A_TURN = 128;

/** What a process that lives on keeps for one sync. */
export interface SyncMemory {
  cache: ResultCache;
  /** Awaited before each run reads, so that no change falls between the read and a watch. */
  beforeRead(): Promise<void>;
}

export interface QueueOptions {
  /** How many syncs on the same stores run at once. */
  concurrency: number;
  listener: RunListener;
  /** Without it the process takes no requests, so runs start together, which is faster. */
  memoryOf?(sync: string): SyncMemory | undefined;
}

interface Job {
  planned: PlannedSync;
  options: RunOptions;
  result: Promise<RunResult>;
  finish(result: RunResult): void;
}

/** Runs syncs with bounded concurrency. A sync never runs twice at once, and requests that wait become one run. */
export class SyncQueue {
  readonly #engine: Engine;
  readonly #options: QueueOptions;
  readonly #lanes = new Map<string, Lane<Job>>();
  readonly #waiting = new Map<string, Job>();
  readonly #running = new Map<string, Promise<RunResult>>();
  readonly #routineStarts: Pacer;
  readonly #stampChecks = new Pacer(STAMP_CHECKS_A_TURN);
  #urgentHeadStart?: Promise<unknown>;

  constructor(engine: Engine, options: QueueOptions) {
    this.#engine = engine;
    this.#options = options;
    // Decoding blocks the event loop, so a request waits for every routine run that started in the same turn.
    this.#routineStarts = new Pacer(options.memoryOf ? 1 : Infinity, () => this.#urgentHeadStart);
  }

  get clock(): Clock {
    return this.#engine.clock;
  }

  /** Gives the result of a run that starts after this call. */
  request(planned: PlannedSync, options: RunOptions): Promise<RunResult> {
    const cache = options.prefetch && this.#options.memoryOf?.(planned.sync.name)?.cache;
    return cache?.hasStamps ? this.#runIfChanged(planned, options, cache) : this.#addJob(planned, options);
  }

  /** Most syncs of a routine pass are as they were. Their stamps show that, and they take no place in a lane. */
  async #runIfChanged(planned: PlannedSync, options: RunOptions, cache: ResultCache): Promise<RunResult> {
    const { sync } = planned;
    await this.#stampChecks.wait();
    const result = cache.get(await tokenOfStamps(sync, this.#engine.open), this.#engine.clock.now());
    const isBusy = this.#running.has(sync.name) || this.#waiting.has(sync.name);
    if (!result || isBusy || this.#options.listener.isCurrent?.(sync) === false) return this.#addJob(planned, options);
    this.#options.listener.onFinished(result, options);
    return result;
  }

  #addJob(planned: PlannedSync, options: RunOptions): Promise<RunResult> {
    const waiting = this.#waiting.get(planned.sync.name);
    if (!waiting) {
      const job = newJob(planned, options);
      this.#waiting.set(planned.sync.name, job);
      this.#enqueue(job);
      return job.result;
    }
    const turnsUrgent = options.urgent && !waiting.options.urgent;
    // The prefetch of the waiting run may be older than the cause of this request.
    const losesPrefetch = waiting.options.prefetch && !options.prefetch;
    // A pass that began before a reload still asks for syncs as they were then.
    if (this.#options.listener.isCurrent?.(planned.sync) !== false) waiting.planned = planned;
    if (turnsUrgent || losesPrefetch) waiting.options = options;
    if (turnsUrgent) this.#enqueue(waiting);
    return waiting.result;
  }

  /** Settles when the runs that are under way now have ended. */
  currentRuns(): Promise<unknown> {
    return Promise.all(this.#running.values());
  }

  /** A job that turns urgent is enqueued a second time, and whichever entry comes up first runs it. */
  #enqueue(job: Job): void {
    if (!this.#running.has(job.planned.sync.name)) this.#laneOf(job.planned).add(job, job.options.urgent);
  }

  async #start(job: Job, lane: RunLane): Promise<void> {
    const { name } = job.planned.sync;
    if (!job.options.urgent) await this.#routineStarts.wait();
    if (this.#waiting.get(name) !== job || this.#running.has(name)) return;
    if (job.options.urgent) this.#urgentHeadStart = endsWithin(this.#engine.clock, URGENT_HEAD_START_MS, job.result);
    await this.#runJob(job, lane);
  }

  async #runJob({ planned, options, result: promised, finish }: Job, lane: RunLane): Promise<void> {
    const { name } = planned.sync;
    this.#waiting.delete(name);
    this.#running.set(name, promised);
    const result = await this.#run(planned, options, lane).catch((error) =>
      faultyResult({ sync: planned.sync, fault: toFault(error) }),
    );
    this.#running.delete(name);
    if (planned.sync.kind === "bundle") forgetBundles(planned.peers);
    if (!result.wasStopped) this.#options.listener.onFinished(result, options);
    finish(result);
    const next = this.#waiting.get(name);
    if (next) this.#enqueue(next);
  }

  async #run(planned: PlannedSync, options: RunOptions, lane: RunLane): Promise<RunResult> {
    const { sync } = planned;
    if (this.#options.listener.isCurrent?.(sync) === false) return { ...emptyResult(sync), wasStopped: true };
    const { listener, memoryOf } = this.#options;
    const run = { engine: this.#engine, planned, options, listener, lane };
    const memory = memoryOf?.(sync.name);
    if (!memory) return runSync(run);

    const { open, clock } = this.#engine;
    const { cache } = memory;
    await memory.beforeRead();
    const stamps = await tokenOfStamps(sync, open);
    const unchanged = cache.get(stamps, clock.now());
    if (unchanged) return unchanged;
    const first = await observeFor(run);
    const observation = tokenOfObservation(sync, first);
    const result = cache.get(observation, clock.now()) ?? (await runSync(run, first));
    cache.set(sync, result, { stamps, observation });
    return result;
  }

  /** Syncs on the same stores share a lane, so those stuck on a hung store use up no other store's places. */
  #laneOf({ sync, turn }: PlannedSync): Lane<Job> {
    const stores = [...new Set(referencesOf(sync).map(({ store }) => store))];
    const key = turn
      ? `turn ${turn}`
      : stores
          .map(({ name }) => name)
          .sort()
          .join();
    const known = this.#lanes.get(key);
    if (known) return known;
    const concurrency = turn ? 1 : this.#options.concurrency;
    // A daemon keeps to fixed places, since each run that is under way takes memory that it would not give back.
    const addsPlaces = concurrency > 1 && !this.#options.memoryOf && stores.every(({ traits }) => traits.isLocal);
    // Stores and syncs come and go in a daemon, so a lane lasts only while it has work.
    const onIdle = () => this.#lanes.delete(key);
    const lane: Lane<Job> = new Lane({ concurrency, addsPlaces, onIdle, run: (job) => this.#start(job, lane) });
    this.#lanes.set(key, lane);
    return lane;
  }
}

function newJob(planned: PlannedSync, options: RunOptions): Job {
  let finish: Job["finish"] = () => {};
  const result = new Promise<RunResult>((resolve) => {
    finish = resolve;
  });
  return { planned, options, result, finish };
}
