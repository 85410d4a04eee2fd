import { Refusal, StoreError } from "../model/errors.ts";
import type { StoreEntry } from "./registry.ts";
import type { Store } from "./store.ts";

export type OpenStore = (entry: StoreEntry) => Promise<Store>;

/** Calls a secret's store, and puts the secret's name before any error message. */
export async function callStore<T>(
  open: OpenStore,
  { store, name }: { store: StoreEntry; name: string },
  call: (store: Store) => Promise<T>,
): Promise<T> {
  try {
    return await call(await open(store));
  } catch (error) {
    const secret = `${store.name}:${name || "."}`;
    if (error instanceof Refusal) throw new Refusal(error.code, `${secret}: ${error.message}`);
    throw error instanceof StoreError ? new StoreError(`${secret}: ${error.message}`) : error;
  }
}

/** Opens each store when it is first used, and keeps it open until it is closed here. */
export class StorePool {
  readonly #connect: OpenStore;
  readonly #stores = new Map<StoreEntry, Promise<Store>>();
  #inUse?: ReadonlySet<StoreEntry>;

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

  /**
   * Makes the stores that stay in use read their credentials again, mostly by opening them anew at their next use.
   * Gives the function that closes the old ones, for when the calls that are under way have ended.
   */
  async reload(inUse: ReadonlySet<StoreEntry>): Promise<() => Promise<void>> {
    this.#inUse = inUse;
    const replaced: Promise<Store>[] = [];
    for (const [entry, opening] of [...this.#stores].filter(([entry]) => inUse.has(entry))) {
      const store = await opening.catch(() => undefined);
      if (store?.reload || store?.changes?.watch) {
        // Credentials that have become unreadable leave the old ones in force, until the store rejects those.
        await store.reload?.().catch(() => {});
      } else {
        this.#stores.delete(entry);
        replaced.push(opening);
      }
    }
    return () => closeAll([...replaced, ...this.#takeOut((entry) => !this.#inUse?.has(entry))]);
  }

  close(): Promise<void> {
    return closeAll(this.#takeOut(() => true));
  }

  #takeOut(isWanted: (entry: StoreEntry) => boolean): Promise<Store>[] {
    const taken = [...this.#stores].filter(([entry]) => isWanted(entry));
    for (const [entry] of taken) this.#stores.delete(entry);
    return taken.map(([, store]) => store);
  }
}

/** A store that fails to close has nothing left to lose. */
async function closeAll(stores: Promise<Store>[]): Promise<void> {
  await Promise.allSettled(stores.map(async (store) => (await store).close?.()));
}
