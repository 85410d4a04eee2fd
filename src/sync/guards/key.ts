import { label } from "../../config/references.ts";
import { type Destination, holdsPart } from "../../config/sync.ts";
import { listed } from "../../model/text.ts";
import type { Guard, Replacement, Violation } from "./guard.ts";

export const keepsKey: Guard = {
  scope: "sync",
  check({ canonical, material }, { destination, secret, stored }) {
    const writesKey = canonical.kind === "certificate" && canonical.key && holdsPart(destination, "key");
    if (writesKey || !stored.some(({ hasKey }) => hasKey)) return [];
    const hint = material.skipped.length ? ` (${listed(material.skipped)} holds no material)` : "";
    const message = `${secret} holds a private key and the new value has none${hint}. Add the key to the source, or check \`format\`.`;
    return [{ code: "would_lose_key", message }];
  },
};

/** A lone key does not say whose it is. Only before the sync's leaf is stored anywhere is another key surely not ours. */
export const replacesOwnKey: Guard = {
  scope: "sync",
  check({ sync, canonical, replacements }, { secret, stored }) {
    if (canonical.kind !== "certificate") return [];
    const forLeaves = sync.to.filter((destination) => holdsPart(destination, "leaf"));
    const isEmpty = (destination: Destination) =>
      replacements.some((other) => other.destination === destination && !other.stored.length);
    if (!forLeaves.length || !forLeaves.every(isEmpty)) return [];

    const keys = stored.filter(({ isInPlace }) => !isInPlace).flatMap(({ material }) => material.keys);
    if (!keys.length || keys.some(({ spkiSha256 }) => spkiSha256 === canonical.leaf.spkiSha256)) return [];
    const message = `${secret} holds a private key that belongs to no certificate of this sync. Check the secret's name.`;
    return [{ code: "foreign_content", message }];
  },
};

/** Where another writer's field holds the other half of a pair, our half must go on matching it. */
export const keepsPair: Guard = {
  scope: "destination",
  check({ canonical }, { destination, stored }) {
    if (canonical.kind !== "certificate") return [];
    return stored.flatMap(({ partner, slot }): Violation[] => {
      if (!partner || partner.keys.includes(canonical.leaf.spkiSha256)) return [];
      const place = label({ ...destination.secret, field: slot.field });
      const message = `${place} would no longer match the key "${partner.field}" beside it. Add that one to \`fields\`.`;
      return [{ code: "foreign_content", message }];
    });
  },
};

/** Of an adopted value, its protection is part of what its readers expect. Of any other, losing it is only warned of. */
export const keepsPassword: Guard = {
  scope: "destination",
  check(_proposal, replacement) {
    const { adopt, pin } = replacement.destination;
    const message = (adopt || pin) && replacement.reason !== "restored" && whyPasswordIsLost(replacement);
    return message ? [{ code: "would_lose_password", message }] : [];
  },
};

export function whyPasswordIsLost({ secret, stored }: Replacement): string | undefined {
  if (!stored.some(({ password, slot }) => password && !slot.passwordProtects)) return undefined;
  return `${secret} is protected by a password, and the new value has none. Set \`password\` on the destination.`;
}
