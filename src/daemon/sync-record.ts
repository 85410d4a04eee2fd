import type { Sync } from "../config/sync.ts";
import { isFault } from "../model/fault.ts";
import type { Emit } from "../report/event.ts";
import { emitResult } from "../report/run-events.ts";
import { ResultCache } from "../schedule/result-cache.ts";
import { Retry } from "../schedule/retry.ts";
import type { WatchListener } from "../stores/store.ts";
import type { Engine, RunOptions } from "../sync/engine.ts";
import type { RunResult } from "../sync/result.ts";
import { watchesOf } from "./watches.ts";

const MOST_EARLIER_VERSIONS = 16;

/** What the records of one daemon share. */
export interface RecordContext {
  engine: Engine;
  emit: Emit;
  /** Asks for the sync to be run again, or for the pattern to be listed again. */
  revisit(sync: Sync, trigger: "watch" | "retry"): void;
  onWatchError(message: string): void;
}

/** All that the daemon keeps for one sync or pattern. Disposing of it leaves nothing behind. */
export class SyncRecord implements WatchListener {
  readonly sync: Sync;
  readonly cache = new ResultCache();
  /** It is new or changed, and has not run since. */
  isDue = true;
  /** Its last run found that it is a pattern's match whose source is deleted. */
  isDeletedMatch = false;
  readonly #context: RecordContext;
  readonly #retry: Retry;
  #endWatches?: ((() => void) | undefined)[];
  /** The source versions whose material has lately been stored, newest first. One that we repaired is no longer current. */
  #storedVersions: string[] = [];
  /** Those that the last run ended on, well or not. */
  #lastVersions: string[] = [];
  #hasSource = false;
  #isDisposed = false;

  constructor(sync: Sync, context: RecordContext) {
    this.sync = sync;
    this.#context = context;
    this.#retry = new Retry(context.engine.clock, () => context.revisit(sync, "retry"));
  }

  beforeRead(): Promise<void> {
    this.isDue = false;
    return this.watch();
  }

  /** Call it before each read, so that no change falls between the read and the watch. */
  async watch(): Promise<void> {
    if (this.#endWatches) return;
    const { engine } = this.#context;
    const targets = watchesOf(this.sync);
    // A store that cannot be opened is reported by the read, and watched from the first read that it allows.
    const stores = await Promise.all(targets.map(({ store }) => engine.open(store))).catch(() => undefined);
    if (!stores || this.#endWatches || this.#isDisposed) return;
    this.#endWatches = targets.map(({ target }, index) => stores[index]?.changes?.watch?.(target, this));
  }

  onChange(): void {
    this.#context.revisit(this.sync, "watch");
  }

  onError(message: string): void {
    this.#context.onWatchError(message);
  }

  /** Local files are never prefetched, and their watches are dear enough to be left to each sync's own run. */
  async watchBeforePrefetch(): Promise<void> {
    if (!this.#endWatches && watchesOf(this.sync).some(({ store }) => !store.traits.isLocal)) await this.watch();
  }

  noteResult(result: RunResult, options: RunOptions): void {
    const { emit } = this.#context;
    const isRemoved = result.isDeletedMatch && this.#hasSource;
    this.#hasSource = !result.isDeletedMatch;
    this.isDeletedMatch = !this.#hasSource;
    if (isRemoved) emit({ type: "removed", sync: result.sync });
    if (this.#hasSource) emitResult(result, options, emit);
    this.#retry.after(result);
    this.#lastVersions = result.sourceVersions;
    if (!result.destinations.some(isFault)) {
      const versions = [...new Set([...result.sourceVersions, ...this.#storedVersions])];
      this.#storedVersions = versions.slice(0, result.sourceVersions.length + MOST_EARLIER_VERSIONS);
    }
  }

  cancelRetry(): void {
    this.#retry.cancel();
  }

  hasShown(version: string): boolean {
    const shown = [...this.#lastVersions, ...this.#storedVersions];
    if (shown.includes(version)) return true;
    // Where versions count up, a later one includes it. With several sources it could be another's number.
    const [source, another] = this.sync.from;
    const countsUp = !another && source?.store.traits.sourceVersions === "ascending";
    return countsUp && /^\d+$/.test(version) && Number(shown[0]) > Number(version);
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#retry.cancel();
    for (const endWatch of this.#endWatches ?? []) endWatch?.();
  }
}
