import { type Fault, toFault } from "../../model/fault.ts";
import type { Lock } from "../../stores/store.ts";
import type { Write } from "../decide/decision.ts";

export interface HeldLocks {
  stores: string[];
  /** True once this process can no longer be sure of holding them all. */
  areLost(): boolean;
}

export interface LockFailure {
  store: string;
  fault: Fault;
}

export const storeOf = ({ destination }: Write): string => destination.secret.store.name;

/** Runs `work` while holding the lock of each store that the writes go to. Tells which one could not be had, if any. */
export function withLocks(
  lock: Lock,
  writes: Write[],
  work: (locks: HeldLocks) => Promise<void>,
): Promise<LockFailure | undefined> {
  // Always in one order, so that two replicas cannot each hold a lock that the other waits for.
  const stores = [...new Set(writes.map(storeOf))].sort();

  async function acquireNext(held: AbortSignal[]): Promise<LockFailure | undefined> {
    const store = stores[held.length];
    if (store === undefined) {
      await work({ stores, areLost: () => held.some(({ aborted }) => aborted) });
      return undefined;
    }
    try {
      return await lock.hold(store, (lost) => acquireNext([...held, lost]));
    } catch (error) {
      return { store, fault: toFault(error) };
    }
  }
  return acquireNext([]);
}
