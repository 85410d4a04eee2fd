import type { Canonical } from "../../canon/canonical.ts";
import { canIssue, distinct, isIssuedBy } from "../../canon/certificates.ts";
import { leafCandidates } from "../../canon/leaf.ts";
import type { Destination } from "../../config/sync.ts";
import { JSON_KEYS } from "../../model/fields.ts";
import { groupBy } from "../../model/group.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { listed, shownName } from "../../model/text.ts";
import type { StoredValue } from "../destinations/driver.ts";
import { extrasIn, hasMaterial, otherLeaves } from "./extras.ts";
import { placeOf, type Violation } from "./guard.ts";

interface Repair {
  now: number;
  /** The accepted version's values, if there is one. */
  accepted?: StoredValue[];
}

/**
 * Why a secret in place must be left as its job wrote it: rewriting or undoing that would destroy what is not ours.
 * A wrong delivery by itself, such as another site's set or an error page, is no reason.
 */
export function whyRepairWouldDrop(
  delivered: StoredValue[],
  wanted: { material: Material; canonical: Canonical } | undefined,
  destination: Destination,
  { now, accepted = [] }: Repair,
): Violation | undefined {
  const chosen = wanted?.canonical.kind === "certificate" ? wanted.canonical.leaf : undefined;
  const leaves = [chosen ?? [], ...[...delivered, ...accepted].map(({ leaf }) => leaf ?? [])].flat();
  for (const value of delivered) {
    const hasChosen = value.material.certificates.some(({ sha256 }) => sha256 === chosen?.sha256);
    const extras = [
      ...otherJsonKeys(value),
      ...extrasIn(value, now, hasChosen && value.leaf ? chosen : value.leaf),
      ...otherKeys(value, wanted?.material, chosen ?? value.leaf, now),
      ...addedCas(value, leaves, accepted, now),
    ];
    if (wanted && value.hasKey && !destination.slots.some(({ format }) => format.parts.key))
      extras.push("a private key");
    if (!extras.length) continue;
    const message = `${placeOf(destination, value)} also contains ${listed(extras)}, which a repair in place would drop. Move that elsewhere.`;
    return { code: "would_lose_material", message };
  }
  return undefined;
}

/** JSON with neither material nor any of our keys, such as an API's error, is only a failed delivery. */
function otherJsonKeys(value: StoredValue): string[] {
  const others = value.jsonKeys.filter((key) => !JSON_KEYS.includes(key));
  const isFailedDelivery =
    value.layout.container === "json" && !hasMaterial(value) && others.length === value.jsonKeys.length;
  return others.length && !isFailedDelivery ? [`other keys (${listed(others.map(shownName))})`] : [];
}

/** A single key is the delivery's own, even if it is wrong. Of several, only those of replaced leaves may go. */
function otherKeys({ material }: StoredValue, source = material, leaf: Certificate | undefined, now: number): string[] {
  const keys = new Set(material.keys.map(({ spkiSha256 }) => spkiSha256));
  if (keys.size < 2) return [];
  const stillNeeded = leaf ? otherLeaves(source, leaf, now) : leafCandidates(source);
  for (const other of leafCandidates(source)) {
    if (!stillNeeded.includes(other)) keys.delete(other.spkiSha256);
  }
  return keys.size ? ["another private key"] : [];
}

/** A field that has the chain and further CAs is somebody's trust list. One with other CAs alone is half a renewal. */
function addedCas(value: StoredValue, leaves: Certificate[], accepted: StoredValue[], now: number): string[] {
  const { parts } = value.slot.format;
  const isFieldOfCas = (!parts.leaf && (parts.chain || parts.root)) || value.jsonKeys.includes("chain");
  if (!isFieldOfCas) return [];
  const cas = distinct(value.material.certificates).filter((one) => canIssue(one) && !leaves.includes(one));
  const acceptedCas = accepted.flatMap(({ material }) => material.certificates);
  const issuers = issuersAbove(leaves, [...cas, ...acceptedCas]);
  const added = cas.filter(({ sha256, notAfter }) => notAfter >= now && !issuers.has(sha256));
  const hasChain = cas.some(({ sha256 }) => issuers.has(sha256));
  return hasChain ? added.map(({ subject }) => `the CA "${subject}", which is not on the chain`) : [];
}

/** The hashes of the CAs on any path upward from these leaves. */
function issuersAbove(leaves: Certificate[], cas: Certificate[]): Set<string> {
  const bySubject = groupBy(cas, ({ subjectId }) => [subjectId]);
  const found = new Set<string>();
  const children = [...leaves];
  for (const child of children) {
    for (const ca of bySubject.get(child.issuerId) ?? []) {
      if (found.has(ca.sha256) || !isIssuedBy(child, ca)) continue;
      found.add(ca.sha256);
      children.push(ca);
    }
  }
  return found;
}
