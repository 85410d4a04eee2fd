// Finds what a value contains besides the material that a sync writes, and that a write would therefore destroy.
import { compareAge, covers, namesOf } from "../../canon/certificates.ts";
import { leafCandidates } from "../../canon/leaf.ts";
import { describeBlock } from "../../decode/context.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { counted } from "../../model/text.ts";
import type { StoredValue } from "../destinations/driver.ts";

/** Each item completes "it also contains …". */
export function extrasIn(value: StoredValue, now: number, leaf = value.leaf): string[] {
  const extras = value.foreignBlocks.map(describeBlock);
  if (value.material.distrusted) extras.push("a mark of distrust");
  if (value.hasOtherText && hasMaterial(value)) extras.push("other text, such as settings");
  for (const { subject } of leaf ? otherLeaves(value.material, leaf, now) : []) {
    extras.push(`another certificate for "${subject}"`);
  }
  return extras.concat(otherEntries(value));
}

export const hasMaterial = ({ material, hasKey }: StoredValue): boolean =>
  hasKey || material.certificates.length > 0 || material.requests.length > 0;

/** The unexpired leaves that this one is no renewal of. */
export function otherLeaves(material: Material, leaf: Certificate, now: number): Certificate[] {
  const isRenewed = (other: Certificate) =>
    compareAge(other, leaf) <= 0 &&
    other.keyType === leaf.keyType &&
    namesOf(other).every((name) => covers(leaf, name));
  return leafCandidates(material).filter(
    (other) => other.notAfter >= now && !other.isPrecertificate && !isRenewed(other),
  );
}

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
