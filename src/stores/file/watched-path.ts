import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { errorCode } from "../../model/errors.ts";
import { isMissing, statOrNothing } from "./disk.ts";
import { ANY_ENTRY, type FolderWatch, type Subscriber, type WatchedEntry } from "./folder-watch.ts";
import type { Skip } from "./listing.ts";
import type { Root } from "./root.ts";

/** As in Linux. A longer chain is taken for a loop. */
const MOST_LINKS = 40;

export interface Interest {
  path: string;
  /** How many levels of subfolders count. */
  depth: number;
  /** Only entries that come and go count, and not what is written to them. */
  isNamesOnly: boolean;
  skip?: Skip;
  onChange(): void;
  onError(path: string, error: unknown): void;
}

/**
 * Watches a file, or a folder and what is in it. It also watches each step of the way there, through every symlink and
 * up to the first that is missing. So it notices whatever on that way is replaced, relinked, or deleted and made again.
 */
export class WatchedPath {
  readonly #folders: FolderWatch;
  readonly #root: Root;
  readonly #interest: Interest;
  readonly #wayListener: Subscriber;
  #steps: WatchedEntry[] = [];
  #contents: [entry: WatchedEntry, subscriber: Subscriber][] = [];

  constructor(folders: FolderWatch, root: Root, interest: Interest) {
    this.#folders = folders;
    this.#root = root;
    this.#interest = interest;
    this.#wayListener = { onEvent: interest.onChange, onError: interest.onError };
  }

  /** Watches what is there now. After a change, stop and start again, since the folders may be other ones. */
  start(): void {
    this.#watchTree("/", this.#interest.path, "", this.#interest.depth, new Set());
    // An array that has grown has room for many more, and thousands of these are kept.
    this.#steps = this.#steps.slice();
    this.#contents = this.#contents.slice();
  }

  stop(): void {
    for (const step of this.#steps) this.#folders.unsubscribe(step, this.#wayListener);
    for (const [entry, subscriber] of this.#contents) this.#folders.unsubscribe(entry, subscriber);
    this.#steps = [];
    this.#contents = [];
  }

  /** `name` is what `skip` knows this file or folder by. One that cannot be watched does not keep the rest from it. */
  #watchTree(from: string, path: string, name: string, depth: number, visited: Set<string>): void {
    try {
      const folder = this.#watchWay(from, path);
      if (!folder || visited.has(folder) || !this.#root.allows(folder)) return;
      visited.add(folder);
      // Before the listing, so that nothing appears unseen in between.
      this.#watchEntries(folder, name);
      if (depth === 0) return;
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (entry.isFile() || !this.#counts(name, entry.name)) continue;
        this.#watchTree(folder, entry.name, within(name, entry.name), depth - 1, visited);
      }
    } catch (error) {
      // What has just gone missing is covered by the watch on its way.
      if (!isMissing(error)) this.#interest.onError(join(from, path), error);
    }
  }

  /** Follows a path as the kernel would, and watches each step before it takes it. Gives the folder that it leads to. */
  #watchWay(from: string, path: string): string | undefined {
    const steps = path.split("/");
    let folder = from;
    let links = 0;
    for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
      if (step === "" || step === ".") continue;
      if (step === "..") {
        folder = dirname(folder);
        continue;
      }
      this.#watchStep(folder, step, steps.length === 0);
      const next = join(folder, step);
      const stats = statOrNothing(next, lstatSync);
      if (stats?.isDirectory()) {
        folder = next;
      } else if (stats?.isSymbolicLink() && ++links <= MOST_LINKS) {
        const target = readlinkSync(next);
        if (isAbsolute(target)) folder = "/";
        steps.unshift(...target.split("/"));
      } else {
        return undefined;
      }
    }
    return folder;
  }

  #watchStep(folder: string, entry: string, isLast: boolean): void {
    try {
      this.#steps.push(this.#folders.subscribe(folder, entry, this.#wayListener));
    } catch (error) {
      // It is common to be let through a folder, such as a home folder, without being allowed to read it.
      const isOnlyPassable = errorCode(error) === "EACCES" && !isLast;
      if (!isOnlyPassable && !isMissing(error)) this.#interest.onError(folder, error);
    }
  }

  #watchEntries(folder: string, name: string): void {
    const { isNamesOnly, onChange, onError } = this.#interest;
    const onEvent = (entry: string, isRename: boolean) => {
      if ((isRename || !isNamesOnly) && this.#counts(name, entry)) onChange();
    };
    const subscriber = { onEvent, onError };
    this.#contents.push([this.#folders.subscribe(folder, ANY_ENTRY, subscriber), subscriber]);
  }

  #counts(folderName: string, entry: string): boolean {
    return !entry.startsWith(".") && !this.#interest.skip?.(within(folderName, entry));
  }
}

const within = (folderName: string, entry: string): string => (folderName ? `${folderName}/${entry}` : entry);
