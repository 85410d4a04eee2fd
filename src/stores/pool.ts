import type { StoreEntry } from "./registry.ts";
import type { Store } from "./store.ts";

export type OpenStore = (entry: StoreEntry) => Promise<Store>;

/** Opens each store when it is first used, and keeps it open until it is closed here. */
export class StorePool {
  readonly #connect: OpenStore;
  readonly #stores = new Map<StoreEntry, Promise<Store>>();

  constructor(connect: OpenStore) {
    this.#connect = connect;
  }

  readonly open: OpenStore = (entry) => {
    const known = this.#stores.get(entry);
    if (known) return known;
    const store = this.#connect(entry);
    this.#stores.set(entry, store);
    // What kept it from opening, such as a missing CA file, may be cured before the next use.
    store.catch(() => this.#stores.delete(entry));
    return store;
  };

  /** Closes every store but those to keep. One that fails to close has nothing left to lose. */
  async close(keep: ReadonlySet<StoreEntry> = new Set()): Promise<void> {
    const closing = [...this.#stores].filter(([entry]) => !keep.has(entry));
    await Promise.allSettled(closing.map(async ([, store]) => (await store).close?.()));
    for (const [entry] of closing) this.#stores.delete(entry);
  }
}
