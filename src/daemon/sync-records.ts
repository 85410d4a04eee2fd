import type { Sync } from "../config/sync.ts";
import { type RecordContext, SyncRecord } from "./sync-record.ts";

/** One record for each sync of a changing list. */
export class SyncRecords {
  readonly #context: RecordContext;
  readonly #byName = new Map<string, SyncRecord>();

  constructor(context: RecordContext) {
    this.#context = context;
  }

  get(name: string): SyncRecord | undefined {
    return this.#byName.get(name);
  }

  all(): SyncRecord[] {
    return [...this.#byName.values()];
  }

  /** The names of the syncs that are due, which the caller is about to run. */
  takeDue(): string[] {
    const due = this.all().filter(({ isDue }) => isDue);
    for (const record of due) record.isDue = false;
    return due.map(({ sync }) => sync.name);
  }

  /** Whether a sync is still in the list, with the settings that it had. */
  isCurrent({ name, settings }: Sync): boolean {
    return this.#byName.get(name)?.sync.settings === settings;
  }

  /** Gives the syncs that are new or have other settings, and those that are gone. */
  update(syncs: Sync[]): { fresh: Sync[]; gone: Sync[] } {
    // Two syncs of one name are both refused, and share the record of the last.
    const wanted = new Map(syncs.map((sync) => [sync.name, sync]));
    const fresh = [...wanted.values()].filter((sync) => !this.isCurrent(sync) || this.#hasOtherSource(sync));
    for (const sync of fresh) {
      this.#byName.get(sync.name)?.dispose();
      this.#byName.set(sync.name, new SyncRecord(sync, this.#context));
    }
    const gone = this.all().filter(({ sync }) => !wanted.has(sync.name));
    for (const record of gone) {
      record.dispose();
      this.#byName.delete(record.sync.name);
    }
    return { fresh, gone: gone.map(({ sync }) => sync) };
  }

  /** One match of a pattern can take the place of another that gave the same name. */
  #hasOtherSource({ name, from }: Sync): boolean {
    return this.#byName.get(name)?.sync.from[0]?.name !== from[0]?.name;
  }

  dispose(): void {
    for (const record of this.#byName.values()) record.dispose();
  }
}
