import { isFault } from "../model/fault.ts";
import type { PlannedSync } from "../plan/planned.ts";
import type { SyncIndex } from "../plan/sync-index.ts";
import type { Emit } from "../report/event.ts";
import type { Engine } from "../sync/engine.ts";
import { Prefetch } from "../sync/read/prefetch.ts";
import { type Counts, countOutcomes, type RunResult } from "../sync/result.ts";
import { runPass, startRuns } from "./pass.ts";
import type { SyncQueue } from "./queue.ts";

/** Requests that come this close together are one pass. */
const BATCH_MS = 10;
/** More syncs than this at once are routine work, whoever asked. */
const MOST_URGENT = 64;

export type Trigger = "start" | "schedule" | "watch" | "webhook" | "retry" | "upstream" | "reload";

const ROUTINE: Trigger[] = ["start", "schedule", "reload"];

type Runs = Map<string, Promise<RunResult>>;

interface DispatcherParts {
  queue: SyncQueue;
  engine: Pick<Engine, "clock" | "gate">;
  emit: Emit;
  /** The syncs as they are now. */
  index(): SyncIndex;
}

/** Turns requests for syncs into passes on the queue, and reports each pass. */
export class Dispatcher {
  readonly #parts: DispatcherParts;
  readonly #batches = new Map<Trigger, { names: Set<string>; runs: Promise<Runs> }>();
  readonly #waiting = { bundles: new Set<string>(), leaves: new Set<string>() };
  readonly #counted = new WeakSet<RunResult>();

  constructor(parts: DispatcherParts) {
    this.#parts = parts;
  }

  /** A pass over every sync. It counts `unresolved` too, and the time since `startedAt`. */
  async runAll(trigger: Trigger, unresolved: RunResult[], startedAt: number): Promise<void> {
    const { queue, index } = this.#parts;
    const results = await runPass(queue, index().all, { trigger });
    this.#reportPass([...unresolved, ...results], trigger, startedAt);
  }

  /** Gives the results of runs that start after this call. A sync that no longer exists by then has none. */
  async run(names: string[], trigger: Trigger): Promise<RunResult[]> {
    if (!names.length) return [];
    const batch = this.#batches.get(trigger) ?? { names: new Set<string>(), runs: this.#startBatch(trigger) };
    this.#batches.set(trigger, batch);
    for (const name of names) batch.names.add(name);
    const runs = await batch.runs;
    const results = await Promise.all(names.flatMap((name) => runs.get(name) ?? []));
    const stopped = results.filter(({ wasStopped }) => wasStopped).map(({ sync }) => sync);
    if (!stopped.length || this.#parts.engine.gate.isClosed) return results;
    // These gave way to a reload, and run again as the new config has them.
    return [...results.filter(({ wasStopped }) => !wasStopped), ...(await this.run(stopped, trigger))];
  }

  async #startBatch(trigger: Trigger): Promise<Runs> {
    const { queue, index } = this.#parts;
    const { clock } = this.#parts.engine;
    await clock.sleep(BATCH_MS);
    const startedAt = clock.monotonic();
    const syncs = index().named(this.#batches.get(trigger)?.names ?? []);
    this.#batches.delete(trigger);

    const urgent = trigger !== "retry" && syncs.length <= MOST_URGENT;
    // A prefetch may be stale, so it serves only where no change has been reported that it could miss.
    const prefetch = !urgent && ROUTINE.includes(trigger) ? new Prefetch(syncs) : undefined;
    const runs: Runs = new Map();
    for (const [{ sync }, run] of startRuns(queue, syncs, { trigger, urgent, prefetch })) {
      runs.set(sync.name, run);
      run.then((result) => this.#runDependents(result, runs));
    }
    if (runs.size) Promise.all(runs.values()).then((results) => this.#reportPass(results, trigger, startedAt));
    return runs;
  }

  /** A bundle's write may be what a leaf was waiting for, and the other way round. */
  noteFinished(result: RunResult): void {
    const [planned] = this.#parts.index().named([result.sync]);
    if (!planned) return;
    const { bundles, leaves } = this.#waiting;
    const [own, others] = planned.sync.kind === "bundle" ? [bundles, leaves] : [leaves, bundles];
    const isWaiting = isWaitingForRotation(result);
    // The bundle's source may have the new CA already, in a store that reports no changes.
    if (isWaiting && own === leaves && !leaves.has(result.sync)) this.run(namesOf(planned.peers.bundles), "upstream");
    if (isWaiting) own.add(result.sync);
    else own.delete(result.sync);
    if (hasWritten(result)) this.run([...others], "upstream");
  }

  #runDependents(result: RunResult, sameBatch: Runs): void {
    if (!hasWritten(result)) return;
    const names = namesOf(this.#parts.index().dependentsOf(result.sync)).filter((name) => !sameBatch.has(name));
    this.run(names, "upstream");
  }

  #reportPass(results: RunResult[], trigger: Trigger, startedAt: number): void {
    const { clock, gate } = this.#parts.engine;
    const finished = results.filter(({ wasStopped }) => !wasStopped);
    if (gate.isClosed && finished.length < results.length) return;
    this.#parts.emit({
      type: "pass",
      counts: this.#countWritesOnce(finished),
      ms: Math.round(clock.monotonic() - startedAt),
      trigger,
    });
  }

  /** Passes that overlap share runs. The first to end counts a write, and to the others that destination is unchanged. */
  #countWritesOnce(results: RunResult[]): Counts {
    const counts = countOutcomes(results);
    const writers = results.filter(hasWritten);
    const { written: repeated } = countOutcomes(writers.filter((result) => this.#counted.has(result)));
    for (const result of writers) this.#counted.add(result);
    return { ...counts, written: counts.written - repeated, unchanged: counts.unchanged + repeated };
  }
}

const hasWritten = ({ destinations }: RunResult): boolean => destinations.some(({ outcome }) => outcome === "written");

const isWaitingForRotation = ({ rotation, destinations }: RunResult): boolean =>
  rotation !== undefined ||
  destinations.some((one) => isFault(one) && (one.code === "not_yet_trusted" || one.code === "ca_in_use"));

export const namesOf = (syncs: PlannedSync[]): string[] => syncs.map(({ sync }) => sync.name);
