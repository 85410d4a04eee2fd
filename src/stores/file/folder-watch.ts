import { type FSWatcher, watch } from "node:fs";

/** Stands for every entry of a folder. No entry has this name. */
export const ANY_ENTRY = "/";

export interface Subscriber {
  /** `isRename`: the entry may have come or gone, and has not merely been written to. */
  onEvent(entry: string, isRename: boolean): void;
  /** The folder is no longer watched. */
  onError(folder: string, error: unknown): void;
}

interface Folder {
  watcher: FSWatcher;
  /** By the entry that they care about. */
  subscribers: Map<string, Set<Subscriber>>;
}

/**
 * Shares one of the kernel's watches among all who care about a folder.
 * Files are never watched themselves: such a watch dies with its inode at the first atomic rename.
 */
export class FolderWatch {
  readonly #folders = new Map<string, Folder>();

  /** Throws if the folder cannot be watched. */
  subscribe(path: string, entry: string, subscriber: Subscriber): void {
    const { subscribers } = this.#folders.get(path) ?? this.#open(path);
    subscribers.set(entry, (subscribers.get(entry) ?? new Set()).add(subscriber));
  }

  unsubscribe(path: string, entry: string, subscriber: Subscriber): void {
    const folder = this.#folders.get(path);
    const subscribers = folder?.subscribers.get(entry);
    if (!folder || !subscribers) return;
    subscribers.delete(subscriber);
    if (!subscribers.size) folder.subscribers.delete(entry);
    if (folder.subscribers.size) return;
    folder.watcher.close();
    this.#folders.delete(path);
  }

  #open(path: string): Folder {
    const subscribers: Folder["subscribers"] = new Map();
    const watcher = watch(path, (event, entry) => {
      // Some systems do not say which entry it was.
      const concerned = entry ? [entry, ANY_ENTRY] : [...subscribers.keys()];
      for (const key of concerned) {
        for (const subscriber of subscribers.get(key) ?? []) subscriber.onEvent(entry ?? "", event === "rename");
      }
    });
    watcher.on("error", (error) => {
      // Node has closed it, so the next subscriber needs a new one.
      this.#folders.delete(path);
      for (const subscriber of [...subscribers.values()].flatMap((set) => [...set])) subscriber.onError(path, error);
    });
    const folder = { watcher, subscribers };
    this.#folders.set(path, folder);
    return folder;
  }
}
