import { describeFileError, errorCode } from "../../model/errors.ts";
import type { WatchListener, WatchTarget } from "../store.ts";
import type { FileOptions } from "./definition.ts";
import { FolderWatch } from "./folder-watch.ts";
import { Root } from "./root.ts";
import { WatchedPath } from "./watched-path.ts";

/** Events come in bursts, so they are dealt with together this often. */
const TICK_MS = 50;

interface Drop {
  path: WatchedPath;
  settleMs: number;
  listener: WatchListener;
}

/** Reports each drop under a root that has changed and then been still for its settle time. */
export class DropWatch {
  readonly #root: Root;
  readonly #settleMs: number;
  readonly #folders = new FolderWatch();
  readonly #drops = new Set<Drop>();
  readonly #changed = new Set<Drop>();
  readonly #settlesAt = new Map<Drop, number>();
  #timer?: NodeJS.Timeout;

  constructor({ root, followOutside, settleSeconds }: FileOptions) {
    this.#root = new Root(root, followOutside);
    this.#settleMs = settleSeconds * 1000;
  }

  /** Gives the function that ends the watch. */
  add({ name, patternDepth, skip }: WatchTarget, listener: WatchListener): () => void {
    const isPattern = patternDepth !== undefined;
    const path = new WatchedPath(this.#folders, this.#root, {
      path: this.#root.pathOf(isPattern ? name.slice(0, Math.max(name.lastIndexOf("/"), 0)) : name),
      depth: patternDepth ?? Infinity,
      isNamesOnly: isPattern,
      skip,
      onChange: () => this.#noteChange(drop),
      onError: (where, error) => listener.onError(describeWatchError(where, error)),
    });
    // A new match of a pattern is reported at once. It settles when it is read.
    const drop: Drop = { path, settleMs: isPattern ? 0 : this.#settleMs, listener };
    this.#drops.add(drop);
    // Otherwise it could come to share, and so keep, the dead watch of a folder that has just been replaced.
    this.#rewatchChanged();
    path.start();
    return () => this.#remove(drop);
  }

  close(): void {
    for (const drop of this.#drops) this.#remove(drop);
  }

  #remove(drop: Drop): void {
    drop.path.stop();
    this.#drops.delete(drop);
    this.#changed.delete(drop);
    this.#settlesAt.delete(drop);
    this.#stopTimerIfIdle();
  }

  #noteChange(drop: Drop): void {
    this.#changed.add(drop);
    this.#settlesAt.set(drop, performance.now() + drop.settleMs);
    this.#timer ??= setInterval(() => this.#tick(), TICK_MS);
  }

  #rewatchChanged(): void {
    // All are stopped first, so that the watch on a shared folder that was replaced is closed and opened anew.
    for (const { path } of this.#changed) path.stop();
    for (const { path } of this.#changed) path.start();
    this.#changed.clear();
  }

  #tick(): void {
    this.#rewatchChanged();
    for (const [drop, settlesAt] of this.#settlesAt) {
      if (settlesAt > performance.now()) continue;
      this.#settlesAt.delete(drop);
      drop.listener.onChange();
    }
    this.#stopTimerIfIdle();
  }

  #stopTimerIfIdle(): void {
    if (this.#settlesAt.size) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}

const KERNEL_LIMITS: Record<string, string> = {
  ENOSPC: "fs.inotify.max_user_watches",
  EMFILE: "fs.inotify.max_user_instances",
};

function describeWatchError(path: string, error: unknown): string {
  const limit = KERNEL_LIMITS[errorCode(error) ?? ""];
  const cause = limit ? `the kernel's limit is reached; raise ${limit}` : describeFileError(error);
  return `cannot watch ${path}: ${cause}. Its changes wait for the schedule.`;
}
