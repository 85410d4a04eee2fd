import { folderKeys, type Reference, secretKey } from "../config/references.ts";
import { inputsOf } from "../config/sync.ts";
import { groupBy } from "../model/group.ts";
import type { PlannedSync } from "./planned.ts";

/** Finds syncs in one plan, in a time that does not grow with their number. */
export class SyncIndex {
  /** In dependency order. */
  readonly all: PlannedSync[];
  readonly #positions: Map<string, number>;
  readonly #dependents: Map<string, PlannedSync[]>;
  #readers?: Map<string, PlannedSync[]>;

  constructor(planned: PlannedSync[]) {
    this.all = planned;
    this.#positions = new Map(planned.map(({ sync }, position) => [sync.name, position]));
    this.#dependents = groupBy(planned, ({ after }) => after.map(({ sync }) => sync.name));
  }

  /** Those of these syncs that exist, in dependency order. */
  named(names: Iterable<string>): PlannedSync[] {
    const positions = [...names].flatMap((name) => this.#positions.get(name) ?? []);
    return positions.sort((a, b) => a - b).flatMap((position) => this.all[position] ?? []);
  }

  /** The syncs that read what this one writes. */
  dependentsOf(name: string): PlannedSync[] {
    return this.#dependents.get(name) ?? [];
  }

  /** The syncs that read a secret, or a folder that contains it. */
  readersOf(secret: Reference): PlannedSync[] {
    // Only cloud events ask, so a daemon that gets none never builds this.
    this.#readers ??= groupBy(this.all, ({ sync }) => inputsOf(sync).map(secretKey));
    const readers = this.#readers;
    return [secretKey(secret), ...folderKeys(secret)].flatMap((key) => readers.get(key) ?? []);
  }
}
