import type { Clock } from "../../system/clock.ts";
import { Timer } from "../timer.ts";

const QUIET_MS = 25;

/** Lets runs wait for each other, so that one save serves many. They go on when enough have come, or no more do. */
export class Gathering {
  readonly #enough: number;
  readonly #timer: Timer;
  readonly #waiting: (() => void)[] = [];

  constructor(clock: Clock, enough: number) {
    this.#enough = enough;
    this.#timer = new Timer(clock, () => this.#release());
  }

  join(): Promise<void> {
    return new Promise((resolve) => {
      this.#timer.cancel();
      if (this.#waiting.push(resolve) >= this.#enough) this.#release();
      else this.#timer.within(QUIET_MS);
    });
  }

  #release(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
