import type { Clock } from "../system/clock.ts";

const WARN_AGAIN_MS = 600_000;

/** Runs one action at the earliest of the times asked for. */
export class Timer {
  readonly #clock: Clock;
  readonly #action: () => void;
  #next?: { at: number; cancel(): void };
  #isClosed = false;

  constructor(clock: Clock, action: () => void) {
    this.#clock = clock;
    this.#action = action;
  }

  within(ms: number): void {
    const at = this.#clock.monotonic() + ms;
    if (this.#isClosed || (this.#next && this.#next.at <= at)) return;
    this.cancel();
    const cancel = this.#clock.after(ms, () => {
      this.#next = undefined;
      this.#action();
    });
    this.#next = { at, cancel };
  }

  cancel(): void {
    this.#next?.cancel();
    this.#next = undefined;
  }

  /** It never runs again. */
  close(): void {
    this.#isClosed = true;
    this.cancel();
  }
}

/** Keeps a failure that lasts from filling the log. */
export class RepeatFilter {
  readonly #clock: Clock;
  #last?: { cause: string; at: number };

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** True if this cause was the last to be let through, and only lately. */
  isRepeat(cause: string): boolean {
    const at = this.#clock.monotonic();
    if (this.#last?.cause === cause && at - this.#last.at < WARN_AGAIN_MS) return true;
    this.#last = { cause, at };
    return false;
  }
}
