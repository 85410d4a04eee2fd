import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../model/backoff.ts";
import { describeUnexpected, StoreError } from "../../model/errors.ts";
import { isFailure } from "../transport/failure.ts";
import type { Collection, Metadata, Query, WatchEvent } from "./api.ts";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;
/** A denial lasts until somebody acts, and each try costs a listing. */
const DENIED_PAUSE_MS = 30_000;

export interface ListWatchParts {
  objects: Pick<Collection, "metadataPages" | "watch">;
  query: Query;
  nameOf(metadata: Metadata): string;
  /** Whether a listing for a pattern would show the object. */
  matches(metadata: Metadata): boolean;
  onChange(name: string, cameOrWent: boolean): void;
  /** The watch was broken, and works again. Only the names that pass `isSame` are known not to have changed. */
  onGap(isSame: (name: string) => boolean): void;
  onError(message: string): void;
}

interface Known {
  version: string | undefined;
  matches: boolean;
}

/** Lists a collection, then follows its changes until it is stopped. It keeps names and versions, and no value. */
export class ListWatch {
  /** Every change after this settles is reported, if only by `onGap`. */
  readonly started: Promise<void>;
  readonly #parts: ListWatchParts;
  readonly #stop = new AbortController();
  #known = new Map<string, Known>();
  #failures = 0;
  #isWorking = false;

  /** With `isLate`, changes may have been missed before it. */
  constructor(parts: ListWatchParts, isLate = false) {
    this.#parts = parts;
    this.started = new Promise((resolve) => this.#run(resolve, isLate));
  }

  has(name: string): boolean {
    return this.#known.has(name);
  }

  /** The names that match. Undefined while the watch is known to be broken. */
  matching(): string[] | undefined {
    if (!this.#isWorking) return undefined;
    return [...this.#known].filter(([, { matches }]) => matches).map(([name]) => name);
  }

  stop(): void {
    this.#stop.abort();
  }

  async #run(onStarted: () => void, isLate: boolean): Promise<void> {
    const { signal } = this.#stop;
    let hasGap = isLate;
    while (!signal.aborted) {
      try {
        const before = this.#known;
        const version = await this.#list();
        this.#isWorking = true;
        if (hasGap) this.#parts.onGap((name) => this.has(name) && before.get(name)?.version === this.#versionOf(name));
        onStarted();
        await this.#follow(version);
      } catch (error) {
        this.#isWorking = false;
        onStarted();
        // After any failure it lists again. That also covers a server that was restored to an earlier version.
        hasGap = true;
        if (!signal.aborted) await this.#reportAndPause(error);
      }
    }
  }

  #versionOf(name: string): string | undefined {
    return this.#known.get(name)?.version;
  }

  async #list(): Promise<string> {
    const { objects, query, nameOf, matches } = this.#parts;
    const known = new Map<string, Known>();
    let version = "";
    for await (const page of objects.metadataPages(query)) {
      this.#stop.signal.throwIfAborted();
      for (const { metadata } of page.items ?? []) {
        known.set(nameOf(metadata), { version: metadata.resourceVersion, matches: matches(metadata) });
      }
      version = page.metadata?.resourceVersion ?? "";
    }
    this.#known = known;
    return version;
  }

  /** Each watch that the server ends in good order is followed by another, from the last version seen. */
  async #follow(listedVersion: string): Promise<void> {
    const { objects, query } = this.#parts;
    const { signal } = this.#stop;
    let version = listedVersion;
    while (!signal.aborted) {
      const startedAt = performance.now();
      for await (const event of objects.watch(query, version, signal)) {
        version = event.object.metadata.resourceVersion ?? version;
        this.#failures = 0;
        if (event.type !== "BOOKMARK") this.#apply(event);
      }
      // A proxy that ends each watch at once must not cause a busy loop.
      if (performance.now() - startedAt < FIRST_PAUSE_MS) await sleep(FIRST_PAUSE_MS, undefined, { signal });
    }
  }

  #apply({ type, object: { metadata } }: WatchEvent): void {
    const name = this.#parts.nameOf(metadata);
    const didMatch = this.#known.get(name)?.matches ?? false;
    const matches = type !== "DELETED" && this.#parts.matches(metadata);
    if (type === "DELETED") this.#known.delete(name);
    else this.#known.set(name, { version: metadata.resourceVersion, matches });
    this.#parts.onChange(name, matches !== didMatch);
  }

  async #reportAndPause(error: unknown): Promise<void> {
    // 410 Gone is routine: the server no longer has the history, and the next listing makes up for it.
    if (!isFailure(error, "conflict")) {
      this.#parts.onError(error instanceof StoreError ? error.message : describeUnexpected(error));
    }
    const longestMs = isFailure(error, "denied") ? DENIED_PAUSE_MS : LONGEST_PAUSE_MS;
    const pause = backoffMs({ firstMs: FIRST_PAUSE_MS, longestMs }, this.#failures++, Math.random());
    await sleep(pause, undefined, { signal: this.#stop.signal }).catch(() => {});
  }
}
