import PQueue from "p-queue";
import type { RunLane } from "../sync/engine.ts";

/** Multiples of `concurrency`. A batch is smaller than the places, so that other runs have work to do during its save. */
const FIXED = { places: 1, batch: 0.75 };
const GROWING = { places: 4, batch: 2 };

/** The runs of the syncs that use the same stores, `concurrency` at a time. */
export class Lane implements RunLane {
  readonly batchSize: number;
  readonly #runs: PQueue;
  readonly #mostPlaces: number;

  /**
   * With `addsPlaces`, other runs start in place of those that wait for the outbox, so that one save serves more
   * writes. Those writes then start together, which suits only stores that have no quota.
   */
  constructor(concurrency: number, addsPlaces: boolean, onIdle: () => void) {
    this.#runs = new PQueue({ concurrency });
    this.#runs.once("idle", onIdle);
    const { places, batch } = addsPlaces ? GROWING : FIXED;
    this.#mostPlaces = places * concurrency;
    this.batchSize = batch * concurrency;
  }

  add(run: () => Promise<void>, isUrgent = false): void {
    this.#runs.add(run, { priority: isUrgent ? 1 : 0 });
  }

  async waitForOutbox(saved: Promise<void>): Promise<void> {
    if (this.#runs.concurrency >= this.#mostPlaces) return saved;
    this.#runs.concurrency++;
    await saved;
    this.#runs.concurrency--;
  }
}
