import { type Reference, secretKey } from "../../config/references.ts";
import { HOUR } from "../../model/text.ts";
import type { Clock } from "../../system/clock.ts";

/** This process's writes of the last hour, for the guard `too_many_writes`. */
export class WriteRate {
  readonly #clock: Clock;
  readonly #times = new Map<string, number[]>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  record(secret: Reference): void {
    const now = this.#clock.now();
    const times = this.#recent(secret).concat(now);
    // The map stays in the order of the last write, so the records that have run out are at its start.
    this.#times.delete(secretKey(secret));
    this.#times.set(secretKey(secret), times);
    for (const [key, earlier] of this.#times) {
      if (earlier.some((time) => time > now - HOUR)) break;
      this.#times.delete(key);
    }
  }

  withinTheHour(secret: Reference): number {
    return this.#recent(secret).length;
  }

  #recent(secret: Reference): number[] {
    const since = this.#clock.now() - HOUR;
    return this.#times.get(secretKey(secret))?.filter((time) => time > since) ?? [];
  }
}
