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
export class WatchedPath implements Subscriber {
  readonly #folders: FolderWatch;
  readonly #root: Root;
  readonly #interest: Interest;
  #steps: WatchedEntry[] = [];
  #contents: FolderContents[] = [];

  constructor(folders: FolderWatch, root: Root, interest: Interest) {
    this.#folders = folders;
    this.#root = root;
    this.#interest = interest;
  }

  /** Something on the way has changed. */
  onEvent(): void {
    this.#interest.onChange();
  }

  onError(path: string, error: unknown): void {
    this.#interest.onError(path, error);
  }

  /** Watches what is there now. After a change, stop and start again, since the folders may be other ones. */
  start(): void {
    this.#watchTree("/", this.#interest.path, "", this.#interest.depth, new Set());
    // An array that has grown has room for many more, and thousands of these are kept.
    this.#steps = this.#steps.slice();
    this.#contents = this.#contents.slice();
  }

  stop(): void {
    for (const step of this.#steps) this.#folders.unsubscribe(step, this);
    for (const contents of this.#contents) this.#folders.unsubscribe(contents.entry, contents);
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
      this.#contents.push(new FolderContents(this.#folders, folder, name, this.#interest));
      if (depth === 0) return;
      for (const entry of readdirSync(folder, { withFileTypes: true })) {
        if (entry.isFile() || !counts(this.#interest, name, entry.name)) continue;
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
      this.#steps.push(this.#folders.subscribe(folder, entry, this));
    } catch (error) {
      // It is common to be let through a folder, such as a home folder, without being allowed to read it.
      const isOnlyPassable = errorCode(error) === "EACCES" && !isLast;
      if (!isOnlyPassable && !isMissing(error)) this.#interest.onError(folder, error);
    }
  }
}

/** Listens to every entry of one folder. */
class FolderContents implements Subscriber {
  readonly entry: WatchedEntry;
  readonly #name: string;
  readonly #interest: Interest;

  constructor(folders: FolderWatch, folder: string, name: string, interest: Interest) {
    this.#name = name;
    this.#interest = interest;
    this.entry = folders.subscribe(folder, ANY_ENTRY, this);
  }

  onEvent(entry: string, isRename: boolean): void {
    const interest = this.#interest;
    if ((isRename || !interest.isNamesOnly) && counts(interest, this.#name, entry)) interest.onChange();
  }

  onError(path: string, error: unknown): void {
    this.#interest.onError(path, error);
  }
}

const counts = ({ skip }: Interest, folderName: string, entry: string): boolean =>
  !entry.startsWith(".") && !skip?.(within(folderName, entry));

const within = (folderName: string, entry: string): string => (folderName ? `${folderName}/${entry}` : entry);
