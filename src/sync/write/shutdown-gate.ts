/** Lets a shutdown wait for the runs that have begun to write, so that no split set is left half changed. */
export class ShutdownGate {
  readonly #writers = new Set<object>();
  #onEmpty?: () => void;
  #closed?: Promise<void>;

  /** False once the gate is closed: the run must then write nothing. One that is inside already may go on. */
  enter(run: object): boolean {
    if (!this.#closed) this.#writers.add(run);
    return this.#writers.has(run);
  }

  leave(run: object): void {
    this.#writers.delete(run);
    if (!this.#writers.size) this.#onEmpty?.();
  }

  /** Settles when the last writer has left. */
  close(): Promise<void> {
    this.#closed ??= new Promise((resolve) => {
      this.#onEmpty = resolve;
      if (!this.#writers.size) resolve();
    });
    return this.#closed;
  }
}
