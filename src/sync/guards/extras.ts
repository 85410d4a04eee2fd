// Finds what a value contains besides the material that a sync writes, and that a write would therefore destroy.
import {
  canIssue,
  compareAge,
  covers,
  distinct,
  isIssuedBy,
  isSelfSigned,
  isSignedBy,
  namesOf,
} from "../../canon/certificates.ts";
import { issuerNamesAbove } from "../../canon/issuers.ts";
import { leafCandidates } from "../../canon/leaf.ts";
import { describeBlock } from "../../decode/context.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { counted } from "../../model/text.ts";
import type { StoredValue } from "../destinations/driver.ts";

/** What is known of the sync besides the one value. */
export interface Surroundings {
  /** The leaf that the value is there for, which may be stored in another part. */
  leaf?: Certificate;
  /** The sync's old and new leaves, and the certificates from which their chains can be built. */
  leaves: Certificate[];
  cas: Certificate[];
  source?: Material;
  now: number;
}

/** Each item completes "it also contains …". */
export function extrasIn(value: StoredValue, around: Surroundings): string[] {
  // A public key where the private one belongs is only a wrong delivery.
  const isWrongKey = (label: string) =>
    label.endsWith("PUBLIC KEY") && value.slot.format.parts.key && !value.hasKey && value.isInPlace;
  const extras = value.foreignBlocks.filter((label) => !isWrongKey(label)).map(describeBlock);
  if (value.material.distrusted) extras.push("a mark of distrust");
  if (value.hasOtherText && hasMaterial(value)) extras.push("other text, such as settings");
  const leaves = value.leaf && around.leaf ? otherLeaves(value.material, around.leaf, around.now) : [];
  for (const { subject } of leaves.filter((one) => !isFaultyIssuer(one, value.material))) {
    extras.push(`another certificate for "${subject}"`);
  }
  extras.push(...otherEntries(value));
  if (hasOtherKey(value, around)) extras.push("another private key");
  return extras.concat(otherCas(value, around).map(({ subject }) => `the CA "${subject}", which is not on the chain`));
}

export const hasMaterial = ({ material, hasKey }: StoredValue): boolean =>
  hasKey || material.certificates.length > 0 || material.requests.length > 0;

/** The unexpired leaves that this one is no renewal of. */
function otherLeaves(material: Material, leaf: Certificate, now: number): Certificate[] {
  const isRenewed = (other: Certificate) =>
    compareAge(other, leaf) <= 0 &&
    other.keyType === leaf.keyType &&
    namesOf(other).every((name) => covers(leaf, name));
  return leafCandidates(material).filter(
    (other) => other.notAfter >= now && !other.isPrecertificate && !isRenewed(other),
  );
}

/** An intermediate that was issued without the mark of a CA looks like a leaf, but is only a wrong chain. */
const isFaultyIssuer = (issuer: Certificate, { certificates }: Material): boolean =>
  certificates.some((one) => one.issuerId === issuer.subjectId && !isSelfSigned(one) && isSignedBy(one, issuer));

/** A Java service may keep its trusted CAs, other keys and secret keys in the same keystore as its own key. */
function otherEntries({ keystore, slot }: StoredValue): string[] {
  if (!keystore) return [];
  const { keyCount, trusted, otherCount } = keystore;
  const entries: string[] = [];
  if (keyCount > 1) entries.push(counted(keyCount, "private key"));
  // A bundle's certificates are such entries, and `would_shrink` looks after those.
  if (trusted.length && slot.format.parts.leaf) entries.push(counted(trusted.length, "trusted certificate"));
  if (otherCount) entries.push(`${counted(otherCount, "secret key")} or the like`);
  return entries.length ? [`keystore entries (${entries.join(" and ")})`] : [];
}

/** A single key is the value's own, even if it is wrong. Of several, only those of replaced leaves may go. */
function hasOtherKey({ material }: StoredValue, { leaf, leaves, source, now }: Surroundings): boolean {
  const keys = new Set(material.keys.map(({ spkiSha256 }) => spkiSha256));
  if (keys.size < 2) return false;
  for (const { spkiSha256 } of leaves) keys.delete(spkiSha256);
  for (const pool of source ? [material, source] : [material]) {
    const stillNeeded = leaf ? otherLeaves(pool, leaf, now) : leafCandidates(pool);
    for (const other of leafCandidates(pool)) if (!stillNeeded.includes(other)) keys.delete(other.spkiSha256);
  }
  return keys.size > 0;
}

/**
 * CAs beside a whole chain are there for another purpose, such as checking clients. CAs in place of the chain are only
 * a wrong chain, or half a renewal. Another issue or a cross-sign of a CA on the chain has that CA's name.
 */
function otherCas(
  { slot, material, isImported, isInPlace }: StoredValue,
  { leaves, cas: known, now }: Surroundings,
): Certificate[] {
  const { parts } = slot.format;
  if (isImported || (!parts.leaf && !parts.chain && !parts.root)) return [];
  // A job that stores CAs where the leaf belongs has only taken the wrong file.
  if (isInPlace && parts.leaf && material.certificates.every(canIssue) && leaves.some((leaf) => !canIssue(leaf)))
    return [];
  const allLeaves = [...leaves, ...leafCandidates(material).filter(({ isCa }) => !isCa)];
  const isLeaf = ({ sha256 }: Certificate) => allLeaves.some((leaf) => leaf.sha256 === sha256);
  const cas = distinct(material.certificates).filter((one) => canIssue(one) && !isLeaf(one));
  const names = issuerNamesAbove(allLeaves, [...cas, ...known]);
  const onChain = [...allLeaves, ...cas, ...known].filter((one) => isLeaf(one) || names.has(one.subjectId));
  // A successor of the root may have the root's name too, but has signed nothing here.
  const isNextRoot = (ca: Certificate) =>
    isSelfSigned(ca) &&
    !onChain.some((one) => !isSelfSigned(one) && (isIssuedBy(one, ca) || one.spkiSha256 === ca.spkiSha256));
  const others = cas.filter((ca) => ca.notAfter >= now && (!names.has(ca.subjectId) || isNextRoot(ca)));
  if (!others.length) return [];

  const hasIssuer = cas.some((ca) => allLeaves.some((leaf) => isIssuedBy(leaf, ca)));
  if (hasIssuer || (parts.root && others.length < cas.length)) return others;
  // A self-signed leaf has no chain that could be wrong.
  return parts.leaf && leafCandidates(material).every(isSelfSigned) ? others : [];
}
