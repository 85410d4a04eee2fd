import { whyUnstorable } from "../destinations/store-limits.ts";
import type { Guard } from "./guard.ts";

export const MOST_WRITES_AN_HOUR = 10;

export const storeTakesValue: Guard = {
  scope: "destination",
  check(_proposal, { destination, secret, request }) {
    const reason = request && (request.base.unwritable ?? whyUnstorable(destination, request.content));
    return reason ? [{ code: "unstorable", message: `${secret}: ${reason}` }] : [];
  },
};

/** Two writers that disagree would otherwise use up a secret's quota of versions. */
export const writesRarely: Guard = {
  scope: "destination",
  check(_proposal, { secret, recentWrites }) {
    if (recentWrites < MOST_WRITES_AN_HOUR) return [];
    const message = `${secret} was written ${recentWrites} times within the hour. Find and stop what keeps changing it.`;
    return [{ code: "too_many_writes", message }];
  },
};
