import type { Clock } from "../system/clock.ts";

const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 300_000;

/** Asks for something again after a failure, each time after twice the pause. */
export class Retry {
  readonly #clock: Clock;
  readonly #action: () => void;
  #pause = FIRST_PAUSE_MS;
  #cancelTimer?: () => void;

  constructor(clock: Clock, action: () => void) {
    this.#clock = clock;
    this.#action = action;
  }

  /** Failures while a retry is due neither put it off nor lengthen the next pause. */
  schedule(): void {
    if (this.#cancelTimer) return;
    // On a whole second, so that the syncs of one store come back as one pass.
    const untilWholeSecond = 1000 - (this.#clock.monotonic() % 1000);
    this.#cancelTimer = this.#clock.after(this.#pause + untilWholeSecond, () => {
      this.#cancelTimer = undefined;
      this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE_MS);
      this.#action();
    });
  }

  cancel(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
  }
}
