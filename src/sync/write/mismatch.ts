// A kill between two writes leaves a key beside another certificate. Whoever reads the two until a pass mends that fails.
import { label } from "../../config/references.ts";
import { areOfOneSet, hasPart } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import { listed } from "../../model/text.ts";
import type { Assessment } from "../assess.ts";
import type { Decision } from "../decide/decision.ts";
import { isAcceptedCurrent, isMarkable } from "../in-place/delivery.ts";
import type { Warning } from "../result.ts";

/** A paused sync reports no refusal. But in place, readers get the very value that would be refused. */
export function mismatchedInPlace({ decisions, observation }: Assessment): Warning[] {
  const secrets = decisions.flatMap((decision, index) => {
    const state = observation.destinations[index]?.state;
    const isLive = state && isMarkable(state) && !isAcceptedCurrent(state);
    return isLive && decision.action === "refuse" && decision.fault.code === "key_mismatch"
      ? label(decision.destination.secret)
      : [];
  });
  const message = `the last write to ${listed(secrets)} left a certificate with another's key. Resume the sync, or roll it back.`;
  return secrets.length ? [{ code: "key_mismatch", message, secrets }] : [];
}

/** For a run that has written nothing. In place, the decisions are about accepted versions, and not what readers get. */
export function mismatchedParts({ decisions, wanted, observation }: Assessment): Warning[] {
  const isInPlace = observation.destinations.some(({ state }) => isMarkable(state));
  if (isInPlace || decisions.every(({ action }) => action === "keep")) return [];
  const wantedKey = !isFault(wanted) && wanted.canonical.kind === "certificate" && wanted.canonical.key?.spkiSha256;
  // A value that is exactly ours is not looked into.
  const keysIn = ({ action, stored }: Decision) =>
    action === "keep" && wantedKey
      ? [wantedKey]
      : stored.flatMap(({ material }) => material.keys.map(({ spkiSha256 }) => spkiSha256));

  const keys = decisions.filter(({ destination }) => hasPart(destination, "key") && !hasPart(destination, "leaf"));
  return keys.flatMap((key): Warning[] => {
    const stored = keysIn(key);
    const leaf = decisions.find(
      ({ destination, summary }) =>
        areOfOneSet(destination, key.destination) && summary?.isLeaf && !stored.includes(summary.spkiSha256),
    );
    if (!stored.length || !leaf) return [];
    const secrets = [leaf, key].map(({ destination }) => label(destination.secret));
    const message = `the certificate in ${secrets[0]} does not belong to the key in ${secrets[1]}. A pass that can write both mends that.`;
    return [{ code: "key_mismatch", message, secrets }];
  });
}
