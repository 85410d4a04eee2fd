import { dirname, join } from "node:path";
import { describeFileError, errorCode } from "../../model/errors.ts";
import type { WatchListener, WatchTarget } from "../store.ts";
import { FolderWatch, type Watched } from "./folder-watch.ts";

const TICK_MS = 50;

interface WatchedDrop extends Watched {
  settleMs: number;
  listener: WatchListener;
}

/** Tells of each drop under a root that has changed and then been still for its settle time. */
export class DropWatch {
  readonly #root: string;
  readonly #settleMs: number;
  readonly #folders = new FolderWatch(
    (watched) => this.#noteChange(watched as WatchedDrop),
    (path, error) => this.#reportError(path, error),
  );
  readonly #drops = new Set<WatchedDrop>();
  readonly #changed = new Set<WatchedDrop>();
  readonly #settlesAt = new Map<WatchedDrop, number>();
  #timer?: NodeJS.Timeout;

  constructor(root: string, settleMs: number) {
    this.#root = root;
    this.#settleMs = settleMs;
  }

  add({ name, patternDepth }: WatchTarget, listener: WatchListener): () => void {
    const root = this.#root;
    const drop: WatchedDrop =
      patternDepth === undefined
        ? { root, path: join(root, name), depth: Infinity, settleMs: this.#settleMs, listener }
        : { root, path: dirname(join(root, `${name}x`)), depth: patternDepth, settleMs: 0, listener };
    this.#drops.add(drop);
    this.#folders.add(drop);
    return () => {
      this.#folders.remove(drop);
      for (const collection of [this.#drops, this.#changed, this.#settlesAt]) collection.delete(drop);
    };
  }

  #reportError(path: string, error: unknown): void {
    const cause = /^(ENOSPC|EMFILE)$/.test(errorCode(error) ?? "")
      ? "the kernel's limit is reached; raise fs.inotify.max_user_watches"
      : describeFileError(error);
    const [drop] = this.#drops;
    drop?.listener.onError(`cannot watch ${path}: ${cause}. Its changes wait for the schedule.`);
  }

  #noteChange(drop: WatchedDrop): void {
    this.#changed.add(drop);
    this.#settlesAt.set(drop, performance.now() + drop.settleMs);
    this.#timer ??= setInterval(() => this.#tick(), TICK_MS);
  }

  #tick(): void {
    // All are removed first, so that a shared folder that was replaced is closed and opened anew.
    for (const drop of this.#changed) this.#folders.remove(drop);
    for (const drop of this.#changed) this.#folders.add(drop);
    this.#changed.clear();
    for (const [drop, settlesAt] of this.#settlesAt) {
      if (settlesAt > performance.now()) continue;
      this.#settlesAt.delete(drop);
      drop.listener.onChange();
    }
    if (this.#settlesAt.size) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
