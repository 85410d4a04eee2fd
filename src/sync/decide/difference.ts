import { isIssuedBy, isSelfSigned } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import type { Certificate } from "../../model/material.ts";
import { isoTime } from "../../model/text.ts";
import type { StoredValue } from "../destinations/driver.ts";
import type { BundleChanges, SetChanges } from "../result.ts";

/** As much of a certificate set as one value shows. */
export interface SetView {
  leaf?: Certificate;
  /** Absent where the value has no place for one. */
  chain?: Certificate[];
  /** The hash of its public key. */
  key?: string;
}

export function viewOfStored(stored: StoredValue[]): SetView {
  const leaf = stored.find((value) => value.leaf)?.leaf;
  const certificates = stored.flatMap(({ material }) => material.certificates);
  const hasChain = stored.some(({ slot }) => slot.format.parts.chain);
  const key = leaf?.spkiSha256 ?? stored.flatMap(({ material }) => material.keys)[0]?.spkiSha256;
  return { leaf, key, chain: leaf && hasChain ? buildChain(leaf, certificates) : undefined };
}

/** Has only what differs, and whether the key is new. What either side does not show is left out. */
export function compareSets(before: SetView, after: SetView): SetChanges {
  const changes: SetChanges = {};
  const [from, to] = [factsOf(before), factsOf(after)];
  for (const fact of ["sha256", "issuer", "root", "keyType", "names", "notAfter"] as const) {
    const isKnown = from?.[fact] !== undefined && to?.[fact] !== undefined;
    if (isKnown && JSON.stringify(from[fact]) !== JSON.stringify(to[fact])) {
      Object.assign(changes, { [fact]: { from: from[fact], to: to[fact] } });
    }
  }
  const [storedTop, top] = [before.chain?.at(-1), after.chain?.at(-1)];
  if (storedTop && top && compareIssuers(storedTop, top) === "other") {
    changes.root = { from: storedTop.issuer, to: top.issuer };
  }
  // A client's rights may go by its organization or unit.
  if (before.leaf && after.leaf && withoutCommonName(before.leaf) !== withoutCommonName(after.leaf)) {
    changes.subject = { from: before.leaf.subject, to: after.leaf.subject };
  }
  if (before.leaf && after.leaf && !changes.keyType && before.leaf.keyAlgorithm !== after.leaf.keyAlgorithm) {
    changes.keyAlgorithm = { from: before.leaf.keyAlgorithm, to: after.leaf.keyAlgorithm };
  }
  if (before.key && after.key) changes.key = before.key === after.key ? "same" : "new";
  return changes;
}

/**
 * A new CA may have the old one's name. Its key shows in the CA itself, if that is among `cas`, or else in the key
 * identifiers. Without either, the one sign of a rebuilt PKI is that the CA below has a new key under its old name.
 */
export function compareIssuers(a: Certificate, b: Certificate, cas: Certificate[] = []) {
  if (a.sha256 === b.sha256) return "same";
  if (a.issuerId !== b.issuerId) return "other";
  const issuer = [a, b, ...cas].find((ca) => isIssuedBy(a, ca) || isIssuedBy(b, ca));
  if (issuer) return isIssuedBy(a, issuer) && isIssuedBy(b, issuer) ? "same" : "other";
  if (a.authorityKeyId && b.authorityKeyId) return a.authorityKeyId === b.authorityKeyId ? "same" : "other";
  const hasNewKey = a.isCa && a.subjectId === b.subjectId && a.spkiSha256 !== b.spkiSha256;
  return hasNewKey ? "perhaps rebuilt" : "same";
}

const withoutCommonName = ({ subject }: Certificate): string =>
  subject
    .split(", ")
    .filter((part) => part.includes("=") && !part.startsWith("CN="))
    .join();

function factsOf({ leaf, chain }: SetView) {
  if (!leaf) return undefined;
  const { sha256, issuer, keyType } = leaf;
  // A root is seldom stored, but the last certificate of the chain names it. A lone leaf's issuer may be any CA.
  const top = chain?.at(-1) ?? (isSelfSigned(leaf) ? leaf : undefined);
  return { sha256, issuer, root: top?.issuer, keyType, names: leaf.names.toSorted(), notAfter: isoTime(leaf.notAfter) };
}

export function compareBundles(before: Certificate[], after: Certificate[]): BundleChanges {
  return { added: subjectsOnlyIn(after, before), removed: subjectsOnlyIn(before, after) };
}

function subjectsOnlyIn(certificates: Certificate[], others: Certificate[]): string[] {
  const known = new Set(others.map(({ sha256 }) => sha256));
  return certificates.filter(({ sha256 }) => !known.has(sha256)).map(({ subject }) => subject);
}
