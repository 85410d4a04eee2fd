// A lone key or chain that fits no stored leaf is another site's, or was left behind by a run that died. History tells which.
import { isIssuedBy } from "../../canon/certificates.ts";
import { leafCandidates } from "../../canon/leaf.ts";
import { hasPart } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { Certificate, Material } from "../../model/material.ts";
import type { OpenStore } from "../../stores/pool.ts";
import { type Decision, isWrite, type Wanted } from "../decide/decision.ts";
import type { Situation } from "../decide/situation.ts";
import type { DestinationState } from "../destinations/driver.ts";
import { isOurs } from "../guards/ownership.ts";
import { materialOfSourceVersions, valuesOfVersions } from "./earlier-versions.ts";

const fitsAny = ({ keys, certificates }: Material, leaves: Certificate[]): boolean =>
  leaves.some(
    (leaf) => keys.some((key) => key.spkiSha256 === leaf.spkiSha256) || certificates.some((ca) => isIssuedBy(leaf, ca)),
  );

/** The lone keys and chains that would be replaced, may not be ours, and fit neither the new leaf nor a stored one. */
export function unknownParts({ canonical }: Wanted, decisions: Decision[]): Material[] {
  if (canonical.kind !== "certificate") return [];
  const values = decisions.flatMap(({ action, stored }) => (action === "keep" ? [] : stored));
  const leaves = [canonical.leaf, ...values.flatMap(({ leaf }) => leaf ?? [])];
  return decisions
    .flatMap((decision) =>
      decision.action === "keep" || (isWrite(decision) && isOurs(decision)) ? [] : decision.stored,
    )
    .filter(({ slot: { format }, isInPlace }) => !format.parts.leaf && !format.parts.root && !isInPlace)
    .map(({ material }) => material)
    .filter((part) => part.keys.length + part.certificates.length > 0 && !fitsAny(part, leaves));
}

/**
 * The leaves that the sync stored earlier or, where no destination shows those, that its sources had. It reads only until
 * each part has its leaf. Undefined where a part may belong to a leaf that can no longer be read.
 */
export async function readEarlierLeaves(situation: Situation, parts: Material[], open: OpenStore) {
  const { sync, destinations, passwords, now } = situation;
  const states = destinations.flatMap(({ state }) =>
    isFault(state) || state.snapshot.state === "absent" ? [] : state,
  );
  const history = (state: DestinationState, newest?: string) =>
    valuesOfVersions(state, { passwords, leafIsCa: true, now }, open, newest);
  const leaves: Certificate[] = [];
  const isEachKnown = () => parts.every((part) => fitsAny(part, leaves));

  let hasHistory = false;
  for (const state of states.filter(({ destination }) => hasPart(destination, "leaf"))) {
    let count = 0;
    let hasPrevious = true;
    // A key is written after its leaf. If that leaf is newer than the one we saw, our read was stale, and the key is right.
    const seen = state.snapshot.state === "present" ? state.snapshot.version : undefined;
    for await (const values of history(state, seen)) {
      // The leaf that a key was left behind by may have been pruned.
      if (count++ < 2 && !values) hasPrevious = false;
      leaves.push(...(values ?? []).flatMap(({ leaf }) => leaf ?? []));
      if (isEachKnown()) return leaves;
    }
    hasHistory ||= hasPrevious;
  }
  if (!hasHistory) {
    for await (const material of materialOfSourceVersions(sync, passwords, open)) {
      if (!material) return undefined;
      leaves.push(...leafCandidates(material));
      if (isEachKnown()) break;
    }
    return leaves;
  }

  // A chain is written before its leaf. One that a dead run left has replaced the chain of a leaf that we know.
  for (const state of states.filter(({ destination: to }) => hasPart(to, "chain") && !hasPart(to, "leaf"))) {
    if (!parts.some(({ certificates }) => certificates.length)) break;
    for await (const values of history(state)) {
      if (!values || values.some(({ material }) => fitsAny({ ...material, keys: [] }, leaves))) return undefined;
    }
  }
  return leaves;
}
