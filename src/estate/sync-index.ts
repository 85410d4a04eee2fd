import { folderKeys, type Reference, secretKey } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { groupBy } from "../model/group.ts";

/** Which of a config's syncs write and read each secret. */
export class SyncIndex {
  readonly syncs: Sync[];
  readonly #writers: Map<string, Sync[]>;
  readonly #readers: Map<string, Sync[]>;

  /** Takes plain syncs and the matches of patterns. */
  constructor(syncs: Sync[]) {
    this.syncs = syncs;
    this.#writers = groupBy(syncs, ({ to }) => to.map(({ secret }) => secretKey(secret)));
    this.#readers = groupBy(syncs, ({ from, trust }) => [...from, ...trust].map(secretKey));
  }

  writersOf(secret: Reference): Sync[] {
    return this.#writers.get(secretKey(secret)) ?? [];
  }

  /** Includes the syncs that read a folder around it. */
  readersOf(secret: Reference): Sync[] {
    return [secretKey(secret), ...folderKeys(secret)].flatMap((key) => this.#readers.get(key) ?? []);
  }
}
