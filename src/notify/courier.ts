import { toFault } from "../model/fault.ts";
import type { Clock } from "../system/clock.ts";
import type { Notice } from "./notice.ts";
import { type Receiver, Undelivered } from "./receiver.ts";

const RETRY_PAUSES_MS = [500, 2000, 8000];
/** Bounds on what Retry-After can ask for. */
const SHORTEST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 3_600_000;
/** A receiver that only asks us to wait for longer than this has failed the delivery. */
const THROTTLE_PATIENCE_MS = 30_000;

export interface CourierOptions {
  clock: Clock;
  receiver: Receiver;
  timeoutMs: number;
  onTaken(notices: Notice[]): void;
  /** The courier has let go of them. */
  onFailed(notices: Notice[], error: Undelivered): void;
}

/** One receiver's queue, with its retries and its pace. Nothing waits for it but `drain`. */
export class Courier {
  readonly #options: CourierOptions;
  /** Each entry is one delivery. */
  readonly #waiting = new Map<string, Notice[]>();
  readonly #workers = new Set<Promise<void>>();
  /** These end the pauses and calls that are under way. */
  readonly #interrupts = new Set<() => void>();
  #activeWorkers = 0;
  #notBefore = 0;
  #progressAt = 0;
  #patienceMs = Number.POSITIVE_INFINITY;
  #isStopped = false;

  constructor(options: CourierOptions) {
    this.#options = options;
  }

  add(notices: Notice[]): void {
    const { receiver, clock } = this.#options;
    if (!this.#activeWorkers) this.#progressAt = clock.monotonic();
    for (const notice of notices) {
      const key = this.#deliveryOf(notice);
      const delivery = this.#waiting.get(key) ?? [];
      this.#waiting.set(key, delivery);
      delivery.push(notice);
    }
    while (this.#waiting.size && this.#activeWorkers < (receiver.concurrency ?? 1) && !this.#isStopped) {
      const worker = this.#work().finally(() => this.#workers.delete(worker));
      this.#workers.add(worker);
    }
  }

  /** Goes on while the receiver takes deliveries, and stops at a failure that comes `patienceMs` after the last. */
  async drain(patienceMs: number): Promise<void> {
    this.#patienceMs = patienceMs;
    if (this.#notBefore - this.#options.clock.monotonic() > THROTTLE_PATIENCE_MS) this.stop();
    while (this.#workers.size) await Promise.all(this.#workers);
  }

  /** Ends what is under way, and starts nothing more. */
  stop(): void {
    this.#isStopped = true;
    for (const interrupt of this.#interrupts) interrupt();
  }

  #deliveryOf({ id, data }: Notice): string {
    const { takes } = this.#options.receiver;
    if (takes === "pass" || data.event === "summary") return "all";
    return takes === "sync" && data.event === "written" ? `sync ${data.sync}` : id;
  }

  async #work(): Promise<void> {
    this.#activeWorkers++;
    while (this.#waiting.size && !this.#isStopped) await this.#deliver(this.#takeNext());
    this.#activeWorkers--;
  }

  #takeNext(): Notice[] {
    const { joins } = this.#options.receiver;
    const most = joins && this.#waiting.size >= joins.from ? joins.most : 1;
    const deliveries: Notice[][] = [];
    for (const [key, delivery] of this.#waiting) {
      this.#waiting.delete(key);
      if (deliveries.push(delivery) === most) break;
    }
    return deliveries.flat();
  }

  async #deliver(notices: Notice[]): Promise<void> {
    const { clock, onTaken, onFailed } = this.#options;
    const pauses = [...RETRY_PAUSES_MS];
    for (;;) {
      while (clock.monotonic() < this.#notBefore && !this.#isStopped) {
        await this.#pause(Math.ceil(this.#notBefore - clock.monotonic()));
      }
      if (this.#isStopped) return;
      const error = await this.#attempt(notices);
      if (!error || error.isFinal) this.#progressAt = clock.monotonic();
      if (!error) return onTaken(notices);
      if (this.#isStopped) return;
      const pause = error.isFinal ? undefined : this.#pauseAfter(error, pauses);
      if (pause === undefined) return onFailed(notices, error);
      await this.#pause(pause);
    }
  }

  /** Undefined when this delivery is not to be tried again. */
  #pauseAfter({ retryAfterMs }: Undelivered, pauses: number[]): number | undefined {
    const now = this.#options.clock.monotonic();
    if (retryAfterMs === undefined) {
      if (now - this.#progressAt < this.#patienceMs) return pauses.shift();
    } else {
      this.#notBefore = now + Math.min(Math.max(retryAfterMs, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
      if (this.#notBefore - this.#progressAt <= THROTTLE_PATIENCE_MS) return 0;
    }
    if (Number.isFinite(this.#patienceMs)) this.stop();
    return undefined;
  }

  async #attempt(notices: Notice[]): Promise<Undelivered | undefined> {
    const { clock, receiver, timeoutMs } = this.#options;
    const deadline = new AbortController();
    const abort = () => deadline.abort();
    const cancel = clock.after(timeoutMs, abort);
    this.#interrupts.add(abort);
    try {
      await receiver.deliver(notices, deadline.signal);
      return undefined;
    } catch (error) {
      return error instanceof Undelivered ? error : new Undelivered(toFault(error).message);
    } finally {
      cancel();
      this.#interrupts.delete(abort);
      if (receiver.spacingMs) this.#notBefore = Math.max(this.#notBefore, clock.monotonic() + receiver.spacingMs);
    }
  }

  #pause(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const end = () => {
        cancel();
        this.#interrupts.delete(end);
        resolve();
      };
      const cancel = this.#options.clock.after(ms, end);
      this.#interrupts.add(end);
    });
  }
}
