import type { Event } from "../report/event.ts";
import type { Clock } from "../system/clock.ts";

/** How long a process that is ending bears with a receiver that takes nothing. */
export const PATIENCE_MS = 10_000;
const AFTER_SIGNAL_MS = 3000;

/** Cuts the last deliveries short once a signal has asked the process to end. */
export class Ending {
  readonly #clock: Clock;
  readonly #stop: () => void;
  #isSignalled = false;
  #onSignal?: () => void;

  constructor(clock: Clock, stop: () => void) {
    this.#clock = clock;
    this.#stop = stop;
  }

  note({ type }: Event): void {
    if ((type !== "stopping" && type !== "stopped") || this.#isSignalled) return;
    this.#isSignalled = true;
    this.#onSignal?.();
  }

  /** Waits for the deliveries, which after a signal get a few seconds, and then calls `stop`. */
  async waitFor(deliveries: Promise<unknown>): Promise<void> {
    let cancel = () => {};
    await new Promise<unknown>((resolve, reject) => {
      this.#onSignal = () => {
        cancel = this.#clock.after(AFTER_SIGNAL_MS, () => resolve(undefined));
      };
      if (this.#isSignalled) this.#onSignal();
      deliveries.then(resolve, reject);
    });
    this.#onSignal = undefined;
    cancel();
    this.#stop();
  }
}
