import { isIssuedBy } from "../../canon/certificates.ts";
import { label } from "../../config/references.ts";
import { areOfOneSet, type Destination, hasPart, isPartOfSet } from "../../config/sync.ts";
import { failed, isFault } from "../../model/fault.ts";
import type { Certificate } from "../../model/material.ts";
import type { Present } from "../../stores/store.ts";
import type { DestinationInput } from "../destinations/driver.ts";
import { fillSlots, readSlot } from "../destinations/slots.ts";
import { haveSameSlots } from "../in-place/delivery.ts";
import { type Decision, refuse, type Write } from "./decision.ts";

/**
 * Undoes each part that this run wrote over a newer set. That happens when our source lags, and another writer stores
 * its leaf between our last read and our write.
 */
export function withTakeBacks(decisions: Decision[], inputs: DestinationInput[], made: Write[]): Decision[] {
  const parts = made.filter(({ destination, marking }) => !marking && isPartOfSet(destination));
  if (!parts.length) return decisions;
  return decisions.map((decision, index) => {
    const { destination, state } = inputs[index] as DestinationInput;
    const write = parts.findLast((one) => one.destination === destination && !hasPart(destination, "leaf"));
    if (!write || isFault(state) || state.snapshot.state === "absent") return decision;
    const { base } = write.request;
    const leaf = otherWritersLeaf(destination, decisions, made);
    const isStillOurs = write.payload.isStoredIn(state.snapshot.content);
    if (!leaf || base.state === "absent" || !isStillOurs || !replacedPartOf(leaf, write)) return decision;
    const message = `${label(destination.secret)}: another writer stored a newer set while we wrote this part. Bring this source up to date.`;
    return { ...refuse(decision, failed(message)), repair: takeBack(write, base, state.snapshot) };
  });
}

function takeBack(write: Write, replaced: Present, current: Present): Write {
  const { destination } = write;
  // Another program may have changed its own fields since, so only ours go back.
  const slots = destination.slots.filter((slot) => readSlot(replaced.content, slot));
  const values = slots.map((slot) => readSlot(replaced.content, slot) as Buffer);
  const content = destination.sharesSecret
    ? fillSlots({ ...destination, slots }, values, current.content)
    : replaced.content;
  const request = { ...write.request, content, base: current };
  const isStoredIn: Write["payload"]["isStoredIn"] = (stored) => haveSameSlots(destination, stored, content);
  return {
    ...write,
    version: current.version,
    request,
    payload: { isStoredIn, isEquivalentTo: () => false, toRequest: () => request },
    change: { reason: "restored", previousVersion: current.version, findings: [], lifted: [], about: { kind: "part" } },
    summaryOnceWritten: write.summary,
  };
}

/** The stored leaf of this part's set, where it is not ours and we may not replace it. */
function otherWritersLeaf(part: Destination, decisions: Decision[], made: Write[]): Certificate | undefined {
  // A stale read shows the very version that we have replaced, and that is nobody's newer set.
  const isReplaced = ({ destination, version }: Decision) =>
    made.some((write) => write.destination === destination && write.version === version);
  const refusals = decisions.filter(({ action, destination }) => action === "refuse" && areOfOneSet(destination, part));
  const withLeaf = refusals.filter((one) => hasPart(one.destination, "leaf") && !isReplaced(one));
  return withLeaf.flatMap(({ stored }) => stored).find(({ leaf }) => leaf)?.leaf;
}

function replacedPartOf(leaf: Certificate, { stored, change }: Write): boolean {
  const isOurLeaf = change.about.kind === "certificate" && change.about.leaf.sha256 === leaf.sha256;
  if (isOurLeaf || change.reason !== "rotated") return false;
  return stored.some(
    ({ material: { keys, certificates } }) =>
      keys.some(({ spkiSha256 }) => spkiSha256 === leaf.spkiSha256) ||
      certificates.some((issuer) => isIssuedBy(leaf, issuer)),
  );
}
