import type { RunLane } from "../sync/engine.ts";

/** Multiples of `concurrency`. A batch is smaller than the places, so that other runs have work to do during its save. */
const FIXED = { places: 1, batch: 0.75 };
const GROWING = { places: 4, batch: 2 };

interface LaneOptions<Job> {
  concurrency: number;
  /**
   * Other runs start in place of those that wait for the outbox, so that one save serves more writes. Those writes
   * then start together, which suits only stores that have no quota.
   */
  addsPlaces: boolean;
  run(job: Job): Promise<void>;
  onIdle(): void;
}

/**
 * The runs of the syncs that use the same stores, `concurrency` at a time. A pass queues every sync at once, and
 * p-queue would take a kilobyte for each.
 */
export class Lane<Job> implements RunLane {
  readonly batchSize: number;
  readonly #options: LaneOptions<Job>;
  readonly #mostPlaces: number;
  readonly #urgent: Job[] = [];
  /** Routine jobs arrive in `#later`, and move to `#next` in reverse, since `shift` is slow on a long array. */
  readonly #later: Job[] = [];
  #next: Job[] = [];
  #places: number;
  #running = 0;

  constructor(options: LaneOptions<Job>) {
    const { places, batch } = options.addsPlaces ? GROWING : FIXED;
    this.#options = options;
    this.#places = options.concurrency;
    this.#mostPlaces = places * options.concurrency;
    this.batchSize = batch * options.concurrency;
  }

  add(job: Job, isUrgent = false): void {
    (isUrgent ? this.#urgent : this.#later).push(job);
    this.#fillPlaces();
  }

  async waitForOutbox(saved: Promise<void>): Promise<void> {
    if (this.#places >= this.#mostPlaces) return saved;
    this.#places++;
    this.#fillPlaces();
    await saved;
    this.#places--;
  }

  #fillPlaces(): void {
    while (this.#running < this.#places) {
      if (!this.#next.length) this.#next = this.#later.splice(0).reverse();
      const job = this.#urgent.shift() ?? this.#next.pop();
      if (!job) return;
      this.#running++;
      this.#options.run(job).finally(() => this.#freePlace());
    }
  }

  #freePlace(): void {
    this.#running--;
    this.#fillPlaces();
    if (!this.#running) this.#options.onIdle();
  }
}
