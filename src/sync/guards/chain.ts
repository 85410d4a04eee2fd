import type { CertificateSet } from "../../canon/canonical.ts";
import { isSelfSigned, isSignedBy, named } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import { cameWithoutIssuer, whyNoIssuer } from "../../canon/fixes.ts";
import { isoTime } from "../../model/text.ts";
import type { StoredValue } from "../destinations/driver.ts";
import { type Guard, type Proposal, storedLeaves, type Violation } from "./guard.ts";

const ADD_INTERMEDIATES = "Add the intermediates to the source.";

/** A leaf that fails against the CA that it names is damaged or came with the wrong chain, even on a first write. */
export const leafHasItsIssuer: Guard = {
  scope: "sync",
  check({ canonical, material }) {
    if (canonical.kind !== "certificate") return [];
    const { leaf } = canonical;
    const namesakes = material.certificates.filter(({ isCa, subjectId }) => isCa && subjectId === leaf.issuerId);
    if (!namesakes.length || isSelfSigned(leaf) || !cameWithoutIssuer(canonical, material)) return [];
    if (namesakes.some((issuer) => isSignedBy(leaf, issuer))) return [];
    const message = `${named(leaf)} has no chain: ${whyNoIssuer(leaf, material)}. Deliver both again.`;
    return [{ code: "chain_incomplete", message }];
  },
};

/** A stored chain is not replaced by none, by an expired one, or by a shorter one for the same leaf. */
export const keepsChain: Guard = {
  scope: "sync",
  check(proposal, { secret, stored }) {
    const { canonical } = proposal;
    if (canonical.kind !== "certificate") return [];
    return stored.flatMap((value) => compareChains(proposal, canonical, value, secret));
  },
};

function compareChains(proposal: Proposal, set: CertificateSet, value: StoredValue, secret: string): Violation[] {
  const { material, now } = proposal;
  const { leaf } = set;
  const { certificates } = value.material;
  // A chain that is stored by itself belongs to the leaf in another part of the set.
  const replacedLeaf = value.leaf ?? storedLeaves(proposal)[0] ?? leaf;
  const storedChain = buildChain(replacedLeaf, certificates);
  const storedHashes = value.recordedChain ?? storedChain.map(({ sha256 }) => sha256);
  const hasStoredChain = value.leaf ? storedHashes.length > 0 : !certificates.every(isSelfSigned);
  if (hasStoredChain && (isSelfSigned(leaf) || cameWithoutIssuer(set, material))) {
    const why = isSelfSigned(leaf)
      ? "it is self-signed. Deliver the CA's certificate for this site."
      : `${whyNoIssuer(leaf, material)}. ${ADD_INTERMEDIATES}`;
    return [{ code: "chain_incomplete", message: `${secret} holds a chain, but ${named(leaf)} has none: ${why}` }];
  }

  const violations: Violation[] = [];
  const chain = set.chain();
  const expired = chain.find(({ notAfter }) => notAfter < now);
  const isStoredValid = [replacedLeaf, ...storedChain].every(({ notAfter }) => notAfter >= now);
  if (expired && storedHashes.length && isStoredValid) {
    const message =
      `${named(expired)} in the new chain expired at ${isoTime(expired.notAfter)}, while the chain in ${secret} is valid. ` +
      "Deliver the CA's current intermediates.";
    violations.push({ code: "expired", message });
  }
  const isStartOfStored = chain.every((issuer, index) => issuer.sha256.startsWith(storedHashes[index] ?? "-"));
  if (storedHashes.length > chain.length && replacedLeaf.sha256 === leaf.sha256 && isStartOfStored) {
    const missing = storedChain[chain.length];
    const next = missing ? `"${missing.subject}"` : "another issuer";
    const message = `the chain in ${secret} goes on to ${next}, but that of ${named(leaf)} does not. ${ADD_INTERMEDIATES}`;
    violations.push({ code: "chain_incomplete", message });
  }
  return violations;
}
