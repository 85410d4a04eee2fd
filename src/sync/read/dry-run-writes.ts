import { folderKeys, type Reference, secretKey } from "../../config/references.ts";
import { inputsOf } from "../../config/sync.ts";
import type { Content } from "../../model/fields.ts";
import type { SourceFile } from "../../model/material.ts";
import type { PlannedSync } from "../../plan/planned.ts";

/** In a dry run, what earlier syncs would have written, so that later ones read what they would in a real run. */
export class DryRunWrites {
  /** The secrets and folders that some sync reads after another has run. No other write is kept. */
  readonly #read: Set<string>;
  readonly #contents = new Map<string, Content>();

  constructor(syncs: PlannedSync[]) {
    this.#read = new Set(syncs.flatMap(({ sync, after }) => (after.length ? inputsOf(sync).map(secretKey) : [])));
    // The guards of a CA rotation compare bundles with leaves.
    const { bundles = [], leaves = [] } = syncs[0]?.peers ?? {};
    for (const { sync } of leaves.length ? bundles : []) {
      for (const { secret } of sync.to) this.#read.add(secretKey(secret));
    }
  }

  add(secret: Reference, content: Content): void {
    const key = secretKey(secret);
    if ([key, ...folderKeys(secret)].some((one) => this.#read.has(one))) this.#contents.set(key, content);
  }

  contentOf(secret: Reference): Content | undefined {
    return this.#contents.get(secretKey(secret));
  }

  /** The files within a folder, named by their paths in it. */
  filesIn(folder: Reference): SourceFile[] {
    const start = `${secretKey(folder)}/`;
    return [...this.#contents].flatMap(([key, bytes]) =>
      key.startsWith(start) && Buffer.isBuffer(bytes) ? { name: key.slice(start.length), bytes } : [],
    );
  }
}
