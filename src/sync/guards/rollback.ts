import type { Guard } from "./guard.ts";

/** After `rollback --hold`, the source still has the material that was taken back. */
export const respectsHold: Guard = {
  scope: "destination",
  check(_proposal, { secret, reason, isOnHold }) {
    // A destination that holds the material already gains nothing by keeping its bytes too.
    if (!isOnHold || reason === "reformatted" || reason === "restored") return [];
    const message = `${secret} is on hold: \`rollback --hold\` took back what the source has. Deliver other material.`;
    return [{ code: "rolled_back", message }];
  },
};
