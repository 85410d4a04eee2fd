// The guards that go by a destination's settings and marks.
import { hasPart } from "../../config/sync.ts";
import { whyRejected } from "../../consumers/check.ts";
import { type Guard, placeOf, type Replacement, type Violation } from "./guard.ts";

/** Otherwise the error would come at `terraform apply`, with the good version already replaced. */
export const consumersTakeValue: Guard = {
  scope: "destination",
  check({ sync, canonical, material }, { destination, secret }, { leaves: [replaced] }) {
    const { consumers, slots, includeRoot, encryption, alias } = destination;
    if (!consumers.length) return [];
    const formats = slots.map(({ format }) => format);
    const encryptsKey = slots.some(({ passwordProtects }) => passwordProtects === "key");
    const lacksKey = canonical.kind === "certificate" && !canonical.key;
    const isKeyElsewhere =
      lacksKey &&
      sync.to.some((other) => other.consumers.some((name) => consumers.includes(name)) && hasPart(other, "key"));
    const options = { includeRoot, encryption, alias };
    const delivery = { canonical, material, formats, options, encryptsKey, isKeyElsewhere, replaced };
    return whyRejected(consumers, delivery).map(
      (message): Violation => ({ code: "consumer_would_reject", message: `${secret}: ${message}` }),
    );
  },
};

export const formatKeepsKey: Guard = {
  scope: "sync",
  check(_proposal, { destination, secret, stored }) {
    if (hasPart(destination, "key") || !stored.some(({ hasKey }) => hasKey)) return [];
    const message = `${secret} contains a private key, and its format has no place for one. Check \`format\`.`;
    return [{ code: "would_lose_key", message }];
  },
};

export const keepsPassword: Guard = {
  scope: "destination",
  check(_proposal, replacement) {
    const message = replacement.reason !== "restored" && whyPasswordIsLost(replacement);
    return message ? [{ code: "would_lose_password", message }] : [];
  },
};

function whyPasswordIsLost({ secret, stored }: Pick<Replacement, "secret" | "stored">): string | undefined {
  if (!stored.some(({ losesPassword }) => losesPassword)) return undefined;
  return `${secret} is protected by a password, and the new value has none. Set \`password\` on the destination.`;
}

/** Postfix turns TLS off when the key no longer comes first. */
export const keepsKeyFirst: Guard = {
  scope: "destination",
  check(_proposal, { destination, stored, reason }) {
    const value = stored.find(({ isKeyFirst, slot }) => isKeyFirst && slot.format.options.includes("keyFirst"));
    if (!value || destination.keyFirst || reason === "restored") return [];
    const message = `${placeOf(destination, value)} has its key before its certificates, and a write would move it to the end. To keep the order, set \`keyFirst: true\`.`;
    return [{ code: "foreign_content", message }];
  },
};

/** After a rollback, the source still has the material that was taken back. */
export const respectsHold: Guard = {
  scope: "destination",
  check(_proposal, { secret, reason, isOnHold }) {
    // A destination that contains the material already gains nothing by keeping its bytes too.
    if (!isOnHold || reason === "reformatted" || reason === "restored") return [];
    const message = `${secret} is on hold: a rollback took back what the source has. Deliver other material.`;
    return [{ code: "rolled_back", message }];
  },
};
