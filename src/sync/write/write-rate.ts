import { type Reference, secretKey } from "../../config/references.ts";
import type { Clock } from "../../system/clock.ts";

const HOUR = 3_600_000;

/** This process's writes of the last hour, for the guard `too_many_writes`. */
export class WriteRate {
  readonly #clock: Clock;
  readonly #times = new Map<string, number[]>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  record(secret: Reference): void {
    this.#times.set(secretKey(secret), [...this.#recent(secret), this.#clock.now()]);
  }

  withinTheHour(secret: Reference): number {
    return this.#recent(secret).length;
  }

  #recent(secret: Reference): number[] {
    const since = this.#clock.now() - HOUR;
    return this.#times.get(secretKey(secret))?.filter((time) => time > since) ?? [];
  }
}
