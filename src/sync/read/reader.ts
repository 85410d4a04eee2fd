import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import {
  isStored,
  label,
  type Reference,
  type SecretReference,
  secretKey,
  secretLabel,
} from "../../config/references.ts";
import { Refusal, StoreError } from "../../model/errors.ts";
import { type Content, entriesOf, fieldsOf } from "../../model/fields.ts";
import { groupBy } from "../../model/group.ts";
import type { SourceFile } from "../../model/material.ts";
import { findField } from "../../model/pointer.ts";
import { listed, shownName } from "../../model/text.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { Absent, Drop, Present, Snapshot, Store } from "../../stores/store.ts";
import type { DryRunWrites } from "./dry-run-writes.ts";
import type { Prefetch } from "./prefetch.ts";

type Skip = ((path: string) => boolean) | undefined;

export interface ReaderOptions {
  prefetch?: Prefetch;
  pending?: DryRunWrites;
}

/** Reads for one decision. Each secret is read once, so that all who ask for it see the same version. */
export class Reader {
  /** Something came from the prefetch, and so may be stale. */
  usedPrefetch = false;
  readonly open: OpenStore;
  readonly #prefetch?: Prefetch;
  readonly #pending?: DryRunWrites;
  readonly #deleted = new Set<string>();
  readonly #snapshots = new Map<string, Promise<Present | Absent>>();

  constructor(open: OpenStore, { prefetch, pending }: ReaderOptions = {}) {
    this.open = open;
    this.#prefetch = prefetch;
    this.#pending = pending;
  }

  async snapshot(reference: Reference): Promise<Present | Absent> {
    return this.complete(reference, await this.partialSnapshot(reference));
  }

  /** Reads the content that a prefetch left out, unless it is among the `known` certificates. */
  complete(reference: Reference, snapshot: Present | Absent, known: Buffer[] = []) {
    const complete = snapshot.state === "present" && snapshot.complete;
    // Only a dry run has pending writes.
    const mayRecord = !this.#pending;
    return complete ? callStore(this.open, reference, () => complete(known, mayRecord)) : snapshot;
  }

  /** Its content must not be used before `complete`. */
  partialSnapshot(reference: Reference): Promise<Present | Absent> {
    const key = secretKey(reference);
    const snapshot = this.#snapshots.get(key) ?? this.#read(reference);
    this.#snapshots.set(key, snapshot);
    return snapshot;
  }

  /** Reads the copies of a fan-out with one listing, where that is cheaper. Such stores have compare-and-swap. */
  async readTogether(copies: Reference[]): Promise<void> {
    if (this.#prefetch) return;
    for (const [first, ...others] of groupBy(copies, ({ store }) => [store.name]).values()) {
      if (!first) continue;
      const all = [first, ...others];
      // What the listing leaves out is read by itself, and that read reports any error.
      const peek = async (store: Store) => store.changes?.peek?.(all.map(({ name }) => name));
      const found = await callStore(this.open, first, peek).catch(() => undefined);
      for (const copy of all) {
        const snapshot = found?.get(copy.name);
        if (snapshot?.state === "present") this.#snapshots.set(secretKey(copy), Promise.resolve(snapshot));
      }
    }
  }

  /** Whether a secret that was read is one that its store lists although it is deleted. */
  foundDeleted(reference: Reference): boolean {
    return this.#deleted.has(secretKey(reference));
  }

  /** Whether an earlier sync of this dry run would have written the secret. */
  wouldBeWritten(reference: Reference): boolean {
    return this.#pending?.contentOf(reference) !== undefined;
  }

  /** A source's files, named so that an operator can find them. `instead` is another version to take them from. */
  async drop(reference: Reference, skip: Skip, instead?: Present): Promise<Drop> {
    if (instead) {
      return {
        version: instead.version,
        files: filesOf(secretLabel(reference), instead.content, reference.field, skip),
      };
    }
    const pending = this.#pending?.contentOf(reference);
    if (pending) return { files: filesOf(secretLabel(reference), pending, reference.field, skip) };
    const drop = reference.store.traits.hasFolders
      ? await this.#folderDrop(reference, skip)
      : await this.#secretDrop(reference, skip);
    if (drop) return drop;
    const message = `${secretLabel(reference)} does not exist. Deliver it, or correct its name in the config.`;
    throw new Refusal("source_missing", message);
  }

  /** A password or token, as it is stored; undefined when it is not there. */
  async secret(reference: SecretReference): Promise<string | undefined> {
    if (!isStored(reference)) return process.env[reference.env];
    const content = this.#pending?.contentOf(reference) ?? contentIn(await this.snapshot(reference));
    if (!content) return undefined;
    const [file, another] = filesOf(secretLabel(reference), content, reference.field);
    if (another) throw new Refusal("source_missing", `${label(reference)} has several keys. Name one with #FIELD.`);
    return file && legacyHookDecode(file.bytes);
  }

  async #secretDrop(reference: Reference, skip: Skip): Promise<Drop | undefined> {
    const snapshot = await this.snapshot(reference);
    if (snapshot.state === "absent") return undefined;
    return {
      version: snapshot.version,
      files: filesOf(secretLabel(reference), snapshot.content, reference.field, skip),
    };
  }

  async #folderDrop(reference: Reference, skip: Skip): Promise<Drop | undefined> {
    const drop = await callStore(this.open, reference, async (store) => store.files?.readDrop(reference.name, skip));
    const pending = this.#pending?.filesIn(reference).filter(({ name }) => !skip?.(name)) ?? [];
    if (!drop && !pending.length) return undefined;
    const unchanged = drop?.files.filter(({ name }) => !pending.some((file) => file.name === name)) ?? [];
    const folder = secretLabel(reference);
    const files = [...unchanged, ...pending].flatMap(({ name, bytes }) =>
      filesOf(name ? `${folder}/${name}` : folder, bytes, reference.field),
    );
    return { version: drop?.version, files };
  }

  async #read(reference: Reference): Promise<Present | Absent> {
    const snapshot = await callStore(this.open, reference, async (store): Promise<Snapshot> => {
      const prefetched = await this.#prefetch?.take(reference, store);
      if (!prefetched) return store.read(reference.name);
      this.usedPrefetch = true;
      return prefetched;
    });
    if (snapshot.state !== "present" && snapshot.isDeleted) this.#deleted.add(secretKey(reference));
    if (snapshot.state !== "blocked") return snapshot;
    throw new StoreError(`${secretLabel(reference)} ${snapshot.reason}`);
  }
}

const contentIn = (snapshot: Snapshot): Content | undefined =>
  snapshot.state === "present" ? snapshot.content : undefined;

/** A secret as files: the one field that is asked for, each field of a map, or else its bytes. */
export function filesOf(name: string, content: Content, field?: string, skip?: Skip): SourceFile[] {
  if (field === undefined) {
    return entriesOf(content)
      .filter(([key]) => key === undefined || !skip?.(key))
      .map(([key, bytes]) => ({ name: key === undefined ? name : `${name}#${key}`, bytes }));
  }
  const fields = fieldsOf(content);
  const bytes = findField(fields, field);
  if (bytes) return [{ name: `${name}#${field}`, bytes }];
  const found = fields
    ? `Its keys are: ${listed([...fields.keys()].map(shownName), 8) || "none"}`
    : "It is not a JSON object";
  throw new Refusal("source_missing", `${name} has no key "${field}". ${found}.`);
}
