// Compares a new chain with the stored one.
import type { CertificateSet } from "../../canon/canonical.ts";
import { isCrossSignOf, isDamagedCopy, isIssuedBy, isSelfSigned, isSignedBy, named } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import { cameWithoutIssuer, whyNoIssuer } from "../../canon/fixes.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { isoTime } from "../../model/text.ts";
import type { Path } from "./defects.ts";
import type { Comparison, Guard, Regression, StoredSet } from "./guard.ts";

const ADD_INTERMEDIATES = "Add the intermediates to the source";
const ADD_EVEN_ROOT = "Add that certificate to the source, even if it is a root";
const REPLACE_ISSUER = "Deliver it with an issuer that fits";

/** A stored leaf and its issuers, which may be in another part of the set. */
export const storedPathOf = (leaf: Certificate, own: Material, set: StoredSet): Path => [
  leaf,
  ...buildChain(leaf, [...own.certificates, ...set.chain]),
];

export function newPathOf({ leaf, chain }: CertificateSet, set: StoredSet): Path {
  return [leaf, ...(set.besideNewLeaf.length ? buildChain(leaf, [...chain(), ...set.besideNewLeaf]) : chain())];
}

/** A leaf that fails against the CA that it names is damaged or came with the wrong chain, even on a first write. */
export function leafHasItsIssuer({ canonical, material }: Pick<Comparison, "canonical" | "material">): Regression[] {
  if (canonical.kind !== "certificate") return [];
  const { leaf } = canonical;
  const sameName = material.certificates.filter(({ isCa, subjectId }) => isCa && subjectId === leaf.issuerId);
  if (!sameName.length || isSelfSigned(leaf) || !cameWithoutIssuer(canonical, material)) return [];
  if (sameName.some((issuer) => isSignedBy(leaf, issuer))) return [];
  const message = `${named(leaf)} has no chain: ${whyNoIssuer(leaf, material)}`;
  return [{ code: "chain_incomplete", message, fix: "Deliver both again" }];
}

/** A stored chain is not replaced by none, by one that is not valid now, or by one that is cut short. */
export function keepsChain(comparison: Comparison): Regression[] {
  const { canonical, material, stored, set, secret, now } = comparison;
  if (canonical.kind !== "certificate") return [];
  const { leaf } = canonical;
  const { certificates } = stored.material;
  const storedLeaf = stored.leaf ?? set.leaves[0];
  // That is a `downgrade`.
  if (storedLeaf && isSelfSigned(leaf)) return [];
  const replacedLeaf = storedLeaf ?? leaf;
  const storedChain = buildChain(replacedLeaf, certificates);
  const storedHashes = stored.recordedChain ?? storedChain.map(({ sha256 }) => sha256);
  const hasStoredChain = stored.leaf ? storedHashes.length > 0 : !certificates.every(isSelfSigned);
  if (hasStoredChain && (isSelfSigned(leaf) || cameWithoutIssuer(canonical, material))) {
    const why = isSelfSigned(leaf) ? "it is self-signed" : whyNoIssuer(leaf, material);
    const message = `${secret} would lose its chain, since ${named(leaf)} has none: ${why}`;
    const hasFaultyIssuer = material.certificates.some(({ subjectId }) => subjectId === leaf.issuerId);
    const mayBeFromRoot = storedChain.at(-1)?.issuerId === leaf.issuerId;
    const addIssuer = mayBeFromRoot ? ADD_EVEN_ROOT : ADD_INTERMEDIATES;
    const fixOfChain = hasFaultyIssuer ? REPLACE_ISSUER : addIssuer;
    const fix = isSelfSigned(leaf) ? "Deliver the CA's certificate for this site" : fixOfChain;
    return [{ code: "chain_incomplete", message, fix }];
  }

  // A leaf that a root issued has no chain to lose, but its successor may need one.
  const needsChain = isNamedAsRoot(replacedLeaf.issuer) && isNamedAsIntermediate(leaf.issuer);
  const hasNoIssuer = needsChain && cameWithoutIssuer(canonical, material) && newPathOf(canonical, set).length === 1;
  if (hasNoIssuer && stored.slot?.format.parts.chain) {
    const message = `${named(leaf)} came without its issuer "${leaf.issuer}", while the certificate in ${secret} needs no chain`;
    return [{ code: "chain_incomplete", message, fix: ADD_INTERMEDIATES }];
  }

  const regressions: Regression[] = [];
  const chain = canonical.chain();
  const path = newPathOf(canonical, set);
  const storedPath = storedPathOf(replacedLeaf, stored.material, set);
  const [[, ...issuers], [, ...storedIssuers]] = [path, storedPath];
  // A stored leaf without a chain says nothing against any intermediate, but its root may have issued it directly.
  const hasChain = storedHashes.length + storedIssuers.length > 0;
  const cas = [...(hasChain ? issuers : []), ...newRootsOutOfDate(path, storedPath, comparison)];
  const expired = cas.find(({ notAfter }) => notAfter < now);
  const wasValid = storedPath.every(({ notAfter }) => notAfter >= now);
  if (expired && wasValid) {
    const message = `${named(expired)} in the new chain expired at ${isoTime(expired.notAfter)}, while the chain in ${secret} is valid`;
    regressions.push({ code: "expired", message, fix: "Deliver the CA's current certificates" });
  }
  const early = cas.find(({ notBefore }) => notBefore > now);
  if (early && wasValid) {
    const message = `${named(early)} in the new chain is not valid before ${isoTime(early.notBefore)}`;
    regressions.push({ code: "not_yet_valid", message, fix: "The first pass after that writes it" });
  }
  // The new chain may have another lower CA than the stored one, under the same upper one.
  const missing = storedIssuers.find((issuer) => isIssuedBy(path.at(-1) as Certificate, issuer));
  const isStartOfStored = chain.every((issuer, index) => issuer.sha256.startsWith(storedHashes[index] ?? "-"));
  const isCutShort = replacedLeaf.sha256 === leaf.sha256 && isStartOfStored && storedHashes.length > chain.length;
  if (isCutShort || (missing && needsIssuer(canonical, path, missing, comparison))) {
    const next = missing ? `"${missing.subject}"` : "another issuer";
    const message = `the chain in ${secret} goes on to ${next}, but that of ${named(leaf)} does not`;
    regressions.push({ code: "chain_incomplete", message, fix: ADD_INTERMEDIATES });
  }
  return regressions;
}

/** Each CA of a chain has verified the one below it. This checks the topmost, as far as any root is at hand. */
export function reachesItsRoot({ canonical, material, stored, set, hasPublicIssuer }: Comparison): Regression[] {
  if (canonical.kind !== "certificate" || !stored.leaf || canonical.isTrusted) return [];
  const [, ...issuers] = newPathOf(canonical, set);
  const storedPath = storedPathOf(stored.leaf, stored.material, set);
  const top = issuers.at(-1);
  if (!top || storedPath.some(({ sha256 }) => sha256 === top.sha256)) return [];
  const roots = [...material.certificates, ...set.besideNewLeaf].filter(isSelfSigned);
  if (roots.some((root) => isIssuedBy(top, root)) || issuers.some((ca) => hasPublicIssuer?.(ca))) return [];

  // A root in another file may be left over from before a change of CA.
  const delivered = roots.filter(({ file }) => file === top.file);
  const isDamaged = storedPath.some((ca) => isDamagedCopy(top, ca));
  if (isDamaged || delivered.some((root) => root.subjectId === top.issuerId)) {
    const why = isDamaged
      ? "a damaged copy of a stored CA"
      : `damaged, or was not signed by the "${top.issuer}" that came with it`;
    const message = `${named(top)} is ${why}`;
    return [{ code: "chain_incomplete", message, fix: "Deliver the chain again" }];
  }
  const root = delivered.find((one) => storedPath.some((ca) => isIssuedBy(ca, one)));
  if (!root && !seemsNoRoot(top, storedPath.at(-1) as Certificate)) return [];
  if (material.certificates.some(({ subjectId }) => subjectId === top.issuerId)) {
    const message = `the chain of ${named(canonical.leaf)} ends at ${named(top)}: ${whyNoIssuer(top, material)}`;
    return [{ code: "chain_incomplete", message, fix: REPLACE_ISSUER }];
  }
  if (root) {
    const message = `the chain of ${named(canonical.leaf)} lacks "${top.issuer}", and so does not reach ${named(root)}, which came with it`;
    return [{ code: "chain_incomplete", message, fix: ADD_INTERMEDIATES }];
  }
  const message = `the chain of ${named(canonical.leaf)} lacks "${top.issuer}", which by its name is no root`;
  return [{ code: "chain_incomplete", message, fix: ADD_EVEN_ROOT }];
}

/** With neither issuer at hand, only their names tell an intermediate that was left out from a new root. */
const seemsNoRoot = (top: Certificate, storedTop: Certificate): boolean =>
  top.issuerId !== storedTop.issuerId &&
  (isNamedAsIntermediate(top.issuer) || (isNamedAsRoot(storedTop.issuer) && !isNamedAsRoot(top.issuer)));

export const isNamedAsRoot = (name: string): boolean => /root|anchor/i.test(name);

const isNamedAsIntermediate = (name: string): boolean =>
  /CN=[^,]*\b(intermediate|issuing|policy|subordinate|sub[ -]?ca)\b/i.test(name) && !isNamedAsRoot(name);

/** A public chain may go on to an expired root for the sake of old clients, and is trusted further down. */
function newRootsOutOfDate(path: Path, storedPath: Path, comparison: Comparison): Certificate[] {
  const { material, set, now, hasPublicIssuer } = comparison;
  const isRootOf = (some: Path, ca: Certificate) => isSelfSigned(ca) && some.some((one) => isIssuedBy(one, ca));
  const roots = [...material.certificates, ...set.besideNewLeaf].filter((ca) => isRootOf(path, ca));
  const isInDate = ({ notBefore, notAfter }: Certificate) => notBefore <= now && now <= notAfter;
  if (!roots.length || roots.some(isInDate)) return [];
  // An old copy of the same root does no harm, unless it takes the place of a current one beside the leaf.
  const isRootBeside = (ca: Certificate) => isRootOf(path, ca);
  const replacesCopy = set.besideNewLeaf.some(isRootBeside) && set.chain.filter(isRootBeside).some(isInDate);
  if (roots.some((root) => isRootOf(storedPath, root)) && !replacesCopy) return [];
  const isTrusted = comparison.canonical.kind === "certificate" && comparison.canonical.isTrusted;
  return isTrusted || path.some((one) => hasPublicIssuer?.(one)) ? [] : roots;
}

/**
 * A renewal may rightly end before the stored chain does, when its CA drops a cross-signed root. Where neither the source
 * nor Node has that root, only its name tells it from an intermediate that was left out.
 */
function needsIssuer(set: CertificateSet, [, ...chain]: Path, issuer: Certificate, comparison: Comparison): boolean {
  const top = chain.at(-1);
  if (set.isTrusted || issuer.notAfter < comparison.now || isNamedAsRoot(issuer.subject)) return false;
  // A self-signed copy of the leaf's own intermediate is no root that clients have.
  if (!top) return set.root !== undefined && Boolean(comparison.stored.slot?.format.parts.chain);
  if (set.root) return false;
  const hasRootBeside = comparison.set.besideNewLeaf.some((ca) => isIssuedBy(top, ca));
  return !hasRootBeside && !chain.some((ca) => comparison.hasPublicIssuer?.(ca));
}

/** With `includeRoot`, a chain ends at the new root where the source lacks the old one that cross-signed it. */
export function droppedCrossSign(set: CertificateSet, now: number): Certificate | undefined {
  const { root } = set;
  const crossSign = root && set.chain().find((issuer) => isCrossSignOf(issuer, root));
  return crossSign && crossSign.notAfter >= now ? crossSign : undefined;
}

export const keepsCrossSign: Guard = {
  scope: "destination",
  check({ canonical, now }, { destination, secret, stored }) {
    if (canonical.kind !== "certificate" || !destination.includeRoot) return [];
    const crossSign = droppedCrossSign(canonical, now);
    const storedCas = stored.flatMap(({ material }) => material.certificates);
    if (!crossSign || !storedCas.some((ca) => isCrossSignOf(ca, canonical.root as Certificate))) return [];
    const message =
      `${secret} would lose the cross-signed ${named(crossSign)}, which clients that know only "${crossSign.issuer}" need. ` +
      "Add that older root to the source or to `trust`, or remove `includeRoot`.";
    return [{ code: "chain_incomplete", message }];
  },
};
