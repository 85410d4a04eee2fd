import { label } from "../../config/references.ts";
import { toFault } from "../../model/fault.ts";
import type { Lock } from "../../stores/store.ts";
import type { Write } from "../decide/decision.ts";
import type { WriteStates } from "./state.ts";

interface Held {
  store: string;
  lost: AbortSignal;
  release(): Promise<void>;
}

const storeOf = ({ destination }: Write): string => destination.secret.store.name;

/** The stores' locks that one run has. Without a `lock` in the config, it has all that it needs. */
export class HeldLocks {
  readonly #lock?: Lock;
  #held: Held[] = [];

  constructor(lock?: Lock) {
    this.#lock = lock;
  }

  cover(writes: Write[]): boolean {
    if (!this.#lock) return true;
    return !this.areLost() && writes.every((write) => this.#held.some(({ store }) => store === storeOf(write)));
  }

  /** True once this process can no longer be sure of having them all. */
  areLost(): boolean {
    return this.#held.some(({ lost }) => lost.aborted);
  }

  /** Takes the lock of each store that the writes go to. Where that fails, so do that store's writes. */
  async acquire(writes: Write[], states: WriteStates): Promise<void> {
    if (!this.#lock || this.cover(writes)) return;
    await this.release();
    // Always in one order, so that two replicas cannot each have a lock that the other waits for.
    for (const store of [...new Set(writes.map(storeOf))].sort()) {
      try {
        this.#held.push(await take(this.#lock, store));
      } catch (error) {
        const fault = toFault(error);
        for (const { destination } of writes.filter((write) => storeOf(write) === store)) {
          states.fail(destination, { ...fault, message: `${label(destination.secret)}: ${fault.message}` });
        }
      }
    }
  }

  async release(): Promise<void> {
    for (const held of this.#held.splice(0).reverse()) await held.release();
  }
}

function take(lock: Lock, store: string): Promise<Held> {
  return new Promise((resolve, reject) => {
    const holding: Promise<void> = lock
      .hold(store, (lost) => new Promise<void>((end) => resolve({ store, lost, release: () => endWith(end) })))
      .catch(reject);
    function endWith(end: () => void): Promise<void> {
      end();
      return holding;
    }
  });
}
