import type { MarkRecord } from "../accepted.ts";
import type { Settling } from "../settle.ts";
import type { FileAccess, NextMark, WatchListener, WatchTarget } from "../store.ts";
import { archivedNames } from "./archive.ts";
import type { FileOptions } from "./definition.ts";
import type { Flush } from "./disk.ts";
import { statOrNothing } from "./disk.ts";
import { attemptDrop, listDrop } from "./drop.ts";
import { fingerprint, isFresh, type Skip } from "./listing.ts";
import { readAccepted, readHold, writeAccepted, writeHold } from "./marks.ts";
import { Root } from "./root.ts";
import { type Change, type Prepared, SecretFile } from "./secret-file.ts";
import { listVersions, readVersion, removeVersion } from "./versions.ts";
import { DropWatch } from "./watch.ts";

/**
 * All that the store does on the disk, but for watching. Each can run on another thread, so its arguments and its
 * result are plain data. Only a last argument may be a function, and then it is a `Skip`.
 */
function operationsOn(options: FileOptions, flush: Flush) {
  const root = new Root(options.root, options.followOutside);
  const file = (name: string) => new SecretFile(root, name, flush);
  /** For each file that is being pruned, the highest version that an earlier removal saw. */
  const newestAtRemoval = new Map<string, number>();

  function stamp(name: string, skip?: Skip): string | undefined {
    const listing = listDrop(root, name, skip);
    if (!listing) return "absent";
    // Only a single file has marks, and each change to them changes the times of its archive's folder.
    const archive = listing.folders.length ? undefined : statOrNothing(file(name).archive.path);
    if (listing.files.some(isFresh) || (archive && isFresh({ stats: archive }))) return undefined;
    return `${fingerprint(listing)}\0${listing.hasLinks}\0${archive?.ctimeMs}`;
  }

  return {
    stamp,
    list: (prefix: string, withDeleted: boolean) =>
      withDeleted ? [...new Set([...root.list(prefix, true), ...archivedNames(root, prefix)])] : root.list(prefix),
    attemptDrop: (name: string, settling: Settling, skip?: Skip) =>
      attemptDrop(() => listDrop(root, name, skip), settling),
    read: (name: string) => file(name).read(),
    replace: (name: string, change: Change, prepared?: Prepared) => file(name).replace(change, prepared),
    prepare: (name: string, change: Change) => file(name).prepare(change),
    discard: (name: string, prepared: Prepared) => file(name).discard(prepared),
    fixAccess: (name: string, access: FileAccess, isDryRun: boolean) => file(name).fixAccess(access, isDryRun),
    listVersions(name: string) {
      newestAtRemoval.delete(name);
      return listVersions(file(name));
    },
    readVersion: (name: string, version: string) => readVersion(file(name), version),
    async removeVersion(name: string, version: string) {
      newestAtRemoval.set(name, await removeVersion(file(name), version, newestAtRemoval.get(name)));
    },
    readHold: (name: string) => readHold(file(name).archive),
    readAccepted: (name: string, current: string, part?: string) => readAccepted(file(name), current, part),
    writeAccepted: (name: string, next: NextMark, earlier: MarkRecord | undefined, part?: string) =>
      writeAccepted(file(name), next, earlier, part),
    writeHold: (name: string, mark: string | undefined) => writeHold(file(name), mark),
  };
}

type Operations = ReturnType<typeof operationsOn>;
export type OperationName = keyof Operations;
export type ArgumentsOf<Name extends OperationName> = Parameters<Operations[Name]>;
export type ResultOf<Name extends OperationName> = Awaited<ReturnType<Operations[Name]>>;

/** These may be repeated, when a thread hangs before it has replied. */
export const isReadOnly = (operation: OperationName): boolean => /^(stamp|list|attempt|read)/.test(operation);

/** Runs the operations and watches of one root, on this thread or on another. */
export interface Runner {
  run<Name extends OperationName>(operation: Name, ...args: ArgumentsOf<Name>): Promise<ResultOf<Name>>;
  watch(target: WatchTarget, listener: WatchListener): () => void;
  close(): Promise<void>;
}

/** Works on the calling thread, which a slow file system then blocks. */
export function localRunner(options: FileOptions, flush: Flush): Runner {
  const operations = operationsOn(options, flush);
  const watch = new DropWatch(options);
  return {
    run: async (operation, ...args) => Reflect.apply(operations[operation], undefined, args),
    watch: (target, listener) => watch.add(target, listener),
    close: async () => watch.close(),
  };
}
