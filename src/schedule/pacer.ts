import { setImmediate as nextTurn } from "node:timers/promises";

/** Spreads work over turns of the event loop, in order, so that requests, signals and replies get in between. */
export class Pacer {
  readonly #perTurn: number;
  readonly #holdBack?: () => Promise<unknown> | undefined;
  #lastTurn: Promise<void> = Promise.resolve();
  #placesLeft = 0;

  /** Each turn first waits for what `holdBack` gives at that time. */
  constructor(perTurn: number, holdBack?: () => Promise<unknown> | undefined) {
    this.#perTurn = perTurn;
    this.#holdBack = holdBack;
  }

  /** Settles in the first coming turn that has a place left. */
  wait(): Promise<void> {
    if (this.#placesLeft === 0) this.#addTurn();
    this.#placesLeft--;
    return this.#lastTurn;
  }

  #addTurn(): void {
    const turn = this.#lastTurn.then(this.#holdBack).then(async () => {
      await nextTurn();
      if (this.#lastTurn === turn) this.#placesLeft = 0;
    });
    this.#lastTurn = turn;
    this.#placesLeft = this.#perTurn;
  }
}
