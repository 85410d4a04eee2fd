import { backoffMs } from "../model/backoff.ts";
import type { Clock } from "../system/clock.ts";

const OUTAGE_RETRY = { firstMs: 500, longestMs: 60_000 };
const LONGEST_RETRY_AFTER_MS = 3_600_000;
/** A wait that a receiver asks for is no outage unless it is longer than this. */
const RATE_LIMIT_PATIENCE_MS = 30_000;

/** When a receiver may be called next. Times are on the monotonic clock. */
export class Pace {
  readonly #clock: Clock;
  readonly #patienceMs: number;
  #outages = 0;
  #retryAt = 0;
  /** By the receiver's own rate limit. */
  #allowedAt = 0;
  #progressAt = 0;

  /** A receiver counts as down once it has taken nothing for `patienceMs`. */
  constructor(clock: Clock, patienceMs: number) {
    this.#clock = clock;
    this.#patienceMs = patienceMs;
  }

  get waitMs(): number {
    return Math.max(this.#retryAt, this.#allowedAt) - this.#clock.monotonic();
  }

  get isFailing(): boolean {
    return this.#outages > 0;
  }

  /** After a time with nothing to send. */
  start(): void {
    this.#progressAt = this.#clock.monotonic();
  }

  noteSuccess(spacingMs = 0): void {
    this.start();
    this.#outages = 0;
    this.#allowedAt = Math.max(this.#allowedAt, this.#progressAt + spacingMs);
  }

  /** Pauses after an outage or a rate limit. True if the receiver now counts as down. */
  noteFailure(retryAfterMs?: number): boolean {
    const now = this.#clock.monotonic();
    if (retryAfterMs !== undefined) {
      this.#allowedAt = now + Math.min(Math.max(retryAfterMs, OUTAGE_RETRY.firstMs), LONGEST_RETRY_AFTER_MS);
      return this.#allowedAt - this.#progressAt > RATE_LIMIT_PATIENCE_MS;
    }
    // Calls that were under way together count once.
    if (this.#retryAt <= now) this.#retryAt = now + backoffMs(OUTAGE_RETRY, this.#outages++);
    return now - this.#progressAt >= this.#patienceMs;
  }

  /** For a process that is ending: cuts a long backoff short. False if the receiver has asked for too long a wait. */
  hurry(): boolean {
    this.#retryAt = Math.min(this.#retryAt, this.#clock.monotonic() + OUTAGE_RETRY.firstMs);
    return this.waitMs <= RATE_LIMIT_PATIENCE_MS;
  }
}
