import { type Reference, secretKey } from "../../config/references.ts";
import { referencesOf } from "../../config/sync.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import type { Snapshot, Store } from "../../stores/store.ts";

/** Enough to keep several batch calls in flight, and little enough to hold in memory. */
const BATCH_SIZE = 400;

interface Batch {
  names: string[];
  snapshots?: Promise<Map<string, Snapshot>>;
}

interface Entry {
  readersLeft: number;
  batch: Batch;
  shared?: Promise<Snapshot>;
}

/**
 * Makes an idle pass cheap: secrets are fetched in batches where the store can, and once where syncs share them.
 * What it gives may be stale, so it only finds the syncs that need a direct read.
 */
export class Prefetch {
  readonly #entries = new Map<string, Entry>();

  constructor(syncs: PlannedSync[], secretsOf = referencesOf) {
    const filling = new Map<string, Batch>();
    for (const { sync } of syncs) {
      const remote = secretsOf(sync).filter(({ store, name }) => !store.traits.hasFolders && !name.startsWith("*/"));
      for (const [key, { store, name }] of new Map(remote.map((reference) => [secretKey(reference), reference]))) {
        const entry = this.#entries.get(key);
        if (entry) {
          entry.readersLeft++;
          continue;
        }
        const open = filling.get(store.name);
        const batch = open && open.names.length < BATCH_SIZE ? open : { names: [] };
        batch.names.push(name);
        filling.set(store.name, batch);
        this.#entries.set(key, { readersLeft: 1, batch });
      }
    }
  }

  /** Undefined when a direct read is just as cheap. Each secret is let go when its last reader has taken it. */
  async take(reference: Reference, store: Store): Promise<Snapshot | undefined> {
    const entry = this.#entries.get(secretKey(reference));
    if (!entry) return undefined;
    const isLast = --entry.readersLeft === 0;
    if (isLast) this.forget(reference);
    const { batch } = entry;
    if (store.changes?.peek && batch.names.length > 1)
      batch.snapshots ??= store.changes?.peek(batch.names, { mayOmitContent: true });
    const peeked = (await batch.snapshots)?.get(reference.name);
    if (peeked || (isLast && !entry.shared)) return peeked;
    entry.shared ??= store.read(reference.name);
    return entry.shared;
  }

  forget(reference: Reference): void {
    this.#entries.delete(secretKey(reference));
  }
}
