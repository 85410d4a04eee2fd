// With `lock`, replicas take turns.
import { at, publicationsOf } from "../history.ts";

export const LEASES = {
  "a Lease is taken from its holder only once it has run out": ({ leases, scenario }) =>
    leases
      .filter((state, index) => {
        const before = leases.slice(0, index).findLast(({ lease }) => lease === state.lease);
        const isTaken = before?.holder && before.holder !== state.by;
        return isTaken && state.time - before.time < scenario.config.lock.leaseSeconds * 1000;
      })
      .map(({ step, lease }) => `step ${step}, ${lease}`),

  // There is no fencing, so a write can outlast a Lease that was taken from its replica.
  "a replica writes only between claiming a store's Lease and releasing it": (history) => {
    if (!history.scenario.config.lock) return [];
    return publicationsOf(history)
      .filter(({ by, step, destination, isLate }) => {
        const own = history.leases.findLast(
          (state) => state.by === by && state.step < step && state.lease === `certcanon-${destination.store}`,
        );
        return !isLate && !own?.holder;
      })
      .map(at);
  },
};
