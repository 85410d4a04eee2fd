import { Refusal, StoreError } from "../model/errors.ts";
import type { StoreEntry } from "./registry.ts";
import type { Store } from "./store.ts";

export type OpenStore = (entry: StoreEntry) => Promise<Store>;
type Connect = (entry: StoreEntry, memory: Map<string, unknown>) => Promise<Store>;

/** What `callStore` has under way on each store. A set of the calls would keep their results until a full collection. */
const callsUnderWay = new WeakMap<Store, { count: number; onIdle: (() => void)[] }>();

/** Calls a secret's store, and puts the secret's name before any error message. */
export async function callStore<T>(
  open: OpenStore,
  { store, name }: { store: StoreEntry; name: string },
  call: (store: Store) => Promise<T>,
): Promise<T> {
  try {
    return await tracked(await open(store), call);
  } catch (error) {
    const secret = `${store.name}:${name || "."}`;
    if (error instanceof Refusal) throw new Refusal(error.code, `${secret}: ${error.message}`);
    throw error instanceof StoreError ? new StoreError(`${secret}: ${error.message}`) : error;
  }
}

async function tracked<T>(store: Store, call: (store: Store) => Promise<T>): Promise<T> {
  const calls = callsUnderWay.get(store) ?? { count: 0, onIdle: [] };
  callsUnderWay.set(store, calls);
  calls.count++;
  try {
    return await call(store);
  } finally {
    if (--calls.count === 0) for (const resolve of calls.onIdle.splice(0)) resolve();
  }
}

/** Opens each store when it is first used, and keeps it open until it is closed here. */
export class StorePool {
  readonly #connect: Connect;
  /** By backend. */
  readonly #memories = new Map<string, Map<string, unknown>>();
  readonly #stores = new Map<StoreEntry, Promise<Store>>();
  #inUse?: ReadonlySet<StoreEntry>;

  constructor(connect: Connect) {
    this.#connect = connect;
  }

  readonly open: OpenStore = (entry) => {
    const known = this.#stores.get(entry);
    if (known) return known;
    const memory = this.#memories.get(entry.backend) ?? new Map();
    this.#memories.set(entry.backend, memory);
    const store = this.#connect(entry, memory);
    this.#stores.set(entry, store);
    // What kept it from opening, such as a missing CA file, may be fixed before the next use.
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
    return () => closeAll([...replaced, ...this.#takeOut((entry) => !this.#inUse?.has(entry))].map(whenIdle));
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

/** A run of the old config may have begun since the reload. It opens the store anew for its next call. */
async function whenIdle(opening: Promise<Store>): Promise<Store> {
  const store = await opening;
  const calls = callsUnderWay.get(store);
  while (calls?.count) await new Promise<void>((resolve) => calls.onIdle.push(resolve));
  return store;
}

/** A store that fails to close has nothing left to lose. */
async function closeAll(stores: Promise<Store>[]): Promise<void> {
  await Promise.allSettled(stores.map(async (store) => (await store).close?.()));
}
