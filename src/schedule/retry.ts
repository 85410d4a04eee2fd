import { backoffMs } from "../model/backoff.ts";
import { isFault } from "../model/fault.ts";
import type { RunResult } from "../sync/result.ts";
import type { Clock } from "../system/clock.ts";

const BACKOFF = { firstMs: 1000, longestMs: 300_000 };

/** Asks for a sync's next run where no change will: after a store's failure, or when a wait ends. */
export class Retry {
  readonly #clock: Clock;
  readonly #action: () => void;
  #failures = 0;
  #cancelRetry?: () => void;
  #cancelRecheck?: () => void;

  constructor(clock: Clock, action: () => void) {
    this.#clock = clock;
    this.#action = action;
  }

  /** A failure is retried, while a refusal needs a change. */
  after({ destinations, recheckAt }: RunResult): void {
    if (destinations.some((one) => isFault(one) && one.outcome === "failed")) this.#scheduleRetry();
    else this.cancel();
    if (recheckAt === undefined) return;
    this.#cancelRecheck?.();
    const wait = Math.min(Math.max(recheckAt - this.#clock.now(), BACKOFF.firstMs), BACKOFF.longestMs);
    this.#cancelRecheck = this.#clock.after(wait, this.#action);
  }

  cancel(): void {
    this.#cancelRetry?.();
    this.#cancelRecheck?.();
    this.#cancelRetry = undefined;
    this.#cancelRecheck = undefined;
    this.#failures = 0;
  }

  /** Failures while a retry is due neither put it off nor lengthen the next pause. */
  #scheduleRetry(): void {
    if (this.#cancelRetry) return;
    // On a whole second, so that the syncs of one store come back as one pass.
    const untilWholeSecond = 1000 - (this.#clock.monotonic() % 1000);
    this.#cancelRetry = this.#clock.after(backoffMs(BACKOFF, this.#failures) + untilWholeSecond, () => {
      this.#cancelRetry = undefined;
      this.#failures++;
      this.#action();
    });
  }
}
