import { type FSWatcher, readdirSync, realpathSync, watch } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "../../model/errors.ts";
import { statOrNothing } from "./listing.ts";

/** A file or folder whose changes matter. */
export interface Watched {
  path: string;
  /** The store's root. Its own replacement is noticed, but nothing above it. */
  root: string;
  /** How many levels of subfolders count. */
  depth: number;
}

interface Folder {
  watcher: FSWatcher;
  /** By the name of the entry that they care about; under ANY_ENTRY, those that care about all. */
  subscribers: Map<string, Set<Watched>>;
}

const ANY_ENTRY = "/";

/**
 * Watches folders, never files: a watch on a file dies with its inode at the first atomic rename.
 * It covers the way to a path too, so one that is missing, replaced or relinked is noticed.
 */
export class FolderWatch {
  readonly #folders = new Map<string, Folder>();
  readonly #subscriptions = new Map<Watched, [folder: string, entry: string][]>();
  readonly #onChange: (watched: Watched) => void;
  readonly #onError: (path: string, error: unknown) => void;

  constructor(onChange: (watched: Watched) => void, onError: (path: string, error: unknown) => void) {
    this.#onChange = onChange;
    this.#onError = onError;
  }

  /** Watches what is there now. After a change, remove and add it again, as its folders may be other ones. */
  add(watched: Watched): void {
    this.#subscriptions.set(watched, []);
    try {
      let top = watched.root;
      while (!statOrNothing(dirname(top))) top = dirname(top);
      const way = [watched.path];
      while (way[0] !== top && way[0] !== "/") way.unshift(dirname(way[0] as string));
      // From the top down, and each folder before its entries are listed, so that nothing appears unseen in between.
      for (const step of way) this.#subscribe(watched, dirname(step), basename(step));
      this.#addTarget(watched, watched.path, watched.depth, new Set());
    } catch (error) {
      // What is missing is covered by the folder above it.
      if (!["ENOENT", "ENOTDIR"].includes(errorCode(error) ?? "")) this.#onError(watched.path, error);
    }
  }

  remove(watched: Watched): void {
    for (const [path, entry] of this.#subscriptions.get(watched) ?? []) {
      const folder = this.#folders.get(path);
      const subscribers = folder?.subscribers.get(entry);
      if (subscribers?.delete(watched) && !subscribers.size) folder?.subscribers.delete(entry);
      if (folder?.subscribers.size !== 0) continue;
      folder.watcher.close();
      this.#folders.delete(path);
    }
    this.#subscriptions.delete(watched);
  }

  #addTarget(watched: Watched, path: string, depth: number, visited: Set<string>): void {
    const stats = statOrNothing(path);
    const target = stats && realpathSync.native(path);
    if (!target || visited.has(target)) return;
    visited.add(target);
    if (target !== path) this.#subscribe(watched, dirname(target), basename(target));
    if (!stats.isDirectory()) return;
    this.#subscribe(watched, target, ANY_ENTRY);
    for (const entry of depth > 0 ? readdirSync(target, { withFileTypes: true }) : []) {
      if (!entry.isFile() && !entry.name.startsWith("."))
        this.#addTarget(watched, join(target, entry.name), depth - 1, visited);
    }
  }

  #subscribe(watched: Watched, path: string, entry: string): void {
    const folder = this.#folders.get(path) ?? this.#open(path);
    folder.subscribers.set(entry, (folder.subscribers.get(entry) ?? new Set()).add(watched));
    this.#subscriptions.get(watched)?.push([path, entry]);
  }

  #open(path: string): Folder {
    const subscribers: Folder["subscribers"] = new Map();
    const watcher = watch(path, (_event, entry) => {
      // Kubernetes swaps `..data`, and the visible names get no event.
      const isSwap = !entry || entry.startsWith("..");
      const entries = isSwap ? [...subscribers.keys()] : entry.startsWith(".") ? [entry] : [entry, ANY_ENTRY];
      for (const name of entries) for (const watched of subscribers.get(name) ?? []) this.#onChange(watched);
    }).on("error", (error) => this.#onError(path, error));
    this.#folders.set(path, { watcher, subscribers });
    return { watcher, subscribers };
  }
}
