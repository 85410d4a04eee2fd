import { type FSWatcher, watch } from "node:fs";

/** Stands for every entry of a folder. No entry has this name. */
export const ANY_ENTRY = "/";

export interface Subscriber {
  /** `isRename`: the entry may have come or gone, and has not merely been written to. */
  onEvent(entry: string, isRename: boolean): void;
  /** The folder is no longer watched. */
  onError(folder: string, error: unknown): void;
}

/** All who care about one entry of a folder. Thousands of paths lead through the same few, and share this object. */
export interface WatchedEntry {
  folder: Folder;
  name: string;
  subscribers: Set<Subscriber>;
}

interface Folder {
  path: string;
  watcher: FSWatcher;
  entries: Map<string, WatchedEntry>;
}

/**
 * Shares one of the kernel's watches among all who care about a folder.
 * Files are never watched themselves: such a watch dies with its inode at the first atomic rename.
 */
export class FolderWatch {
  readonly #folders = new Map<string, Folder>();

  /** Throws if the folder cannot be watched. */
  subscribe(path: string, name: string, subscriber: Subscriber): WatchedEntry {
    const folder = this.#folders.get(path) ?? this.#open(path);
    const entry = folder.entries.get(name) ?? { folder, name, subscribers: new Set() };
    folder.entries.set(name, entry);
    entry.subscribers.add(subscriber);
    return entry;
  }

  unsubscribe({ folder, name, subscribers }: WatchedEntry, subscriber: Subscriber): void {
    if (!subscribers.delete(subscriber) || subscribers.size) return;
    folder.entries.delete(name);
    if (!folder.entries.size) this.#close(folder);
  }

  #close(folder: Folder): void {
    folder.watcher.close();
    // After an error, a later subscriber may have opened the same path anew.
    if (this.#folders.get(folder.path) === folder) this.#folders.delete(folder.path);
  }

  #open(path: string): Folder {
    const entries: Folder["entries"] = new Map();
    const watcher = watch(path, (event, entry) => {
      // Some systems do not say which entry it was.
      const concerned = entry ? [entry, ANY_ENTRY] : [...entries.keys()];
      for (const key of concerned) {
        for (const subscriber of entries.get(key)?.subscribers ?? [])
          subscriber.onEvent(entry ?? "", event === "rename");
      }
    });
    watcher.on("error", (error) => {
      // Node has closed it, so the next subscriber needs a new one.
      this.#folders.delete(path);
      for (const subscriber of [...entries.values()].flatMap(({ subscribers }) => [...subscribers]))
        subscriber.onError(path, error);
    });
    const folder = { path, watcher, entries };
    this.#folders.set(path, folder);
    return folder;
  }
}
