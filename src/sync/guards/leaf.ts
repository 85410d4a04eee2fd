import { compareAge, covers, named, namesOf } from "../../canon/certificates.ts";
import type { Certificate } from "../../model/material.ts";
import { isoTime, listed } from "../../model/text.ts";
import type { Guard, Violation } from "./guard.ts";

export const leafIsValid: Guard = {
  scope: "sync",
  check({ canonical, now }) {
    if (canonical.kind !== "certificate") return [];
    const { leaf } = canonical;
    if (now > leaf.notAfter) {
      const message = `${named(leaf)} expired at ${isoTime(leaf.notAfter)}. Deliver a renewed one.`;
      return [{ code: "expired", message }];
    }
    if (now < leaf.notBefore) {
      const message = `${named(leaf)} is not valid before ${isoTime(leaf.notBefore)}. The first pass after that writes it.`;
      return [{ code: "not_yet_valid", message }];
    }
    return [];
  },
};

/** A renewal is for the same site as the stored leaf, and no older. */
export const leafSucceedsStored: Guard = {
  scope: "sync",
  check({ sync, canonical, now }, { secret, stored }) {
    if (canonical.kind !== "certificate") return [];
    const { leaf } = canonical;
    const violations: Violation[] = [];
    for (const { leaf: replaced } of stored) {
      if (!replaced) continue;
      if (!namesOf(replaced).some((name) => covers(leaf, name))) {
        const message =
          `${named(leaf)} covers ${listed(namesOf(leaf))}, but ${secret} serves ${listed(namesOf(replaced))}. ` +
          "Check that the right certificate was delivered.";
        violations.push({ code: "different_names", message });
      }
      // A stored leaf of another type than `keyType` asks for is no later issue of this one.
      const isOtherType = sync.keyType !== undefined && replaced.keyType !== sync.keyType;
      // No client accepts a precertificate, so any certificate is better than one.
      const isUsable = replaced.notAfter >= now && !replaced.isPrecertificate;
      if (compareAge(leaf, replaced) < 0 && isUsable && !isOtherType) {
        const message =
          `${named(leaf)}, valid ${lifeOf(leaf)}, is older than the certificate in ${secret}, valid ${lifeOf(replaced)}. ` +
          "Put the current one back in the source.";
        violations.push({ code: "older_than_stored", message });
      }
    }
    return violations;
  },
};

const lifeOf = ({ notBefore, notAfter }: Certificate): string => `${isoTime(notBefore)} to ${isoTime(notAfter)}`;
