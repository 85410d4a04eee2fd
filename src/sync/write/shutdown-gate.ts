import type { Sync } from "../../config/sync.ts";

/** Lets a shutdown or a reload wait for the runs that have begun to write, so that no split set is left half changed. */
export class ShutdownGate {
  readonly #writers = new Set<Sync>();
  readonly #waiters = new Set<() => void>();
  #isClosed = false;

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** False once the gate is closed: the run must then write nothing. */
  enter(sync: Sync): boolean {
    if (!this.#isClosed) this.#writers.add(sync);
    return !this.#isClosed;
  }

  leave(sync: Sync): void {
    this.#writers.delete(sync);
    for (const check of this.#waiters) check();
  }

  /** Runs `action` at the first moment when none of the syncs that `isAffected` accepts is writing. */
  whenNotWriting(isAffected: (sync: Sync) => boolean, action: () => void = () => {}): Promise<void> {
    return new Promise((resolve) => {
      const check = () => {
        if ([...this.#writers].some(isAffected)) return;
        this.#waiters.delete(check);
        action();
        resolve();
      };
      this.#waiters.add(check);
      check();
    });
  }

  /** Settles when the last writer has left. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.whenNotWriting(() => true);
  }
}
