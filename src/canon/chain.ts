import { Refusal } from "../model/errors.ts";
import type { Certificate } from "../model/material.ts";
import { isoTime } from "../model/text.ts";
import {
  compareHash,
  distinct,
  isIssuedBy,
  isSelfSigned,
  isValidAt,
  named,
  namesOf,
  subjectAndKey,
} from "./certificates.ts";
import { findPath, type PathSearch } from "./path-search.ts";

export interface ChainOptions {
  includeRoot?: boolean;
  /** These join the pool, and the chain must reach one. */
  trust?: Certificate[];
  /** If given, the intermediates on the way to `trust` must be valid at this time. */
  now?: number;
}

type Candidates = Pick<PathSearch, "pool" | "compareIssuers">;

/** The leaf's issuers, from its own upward. */
export function buildChain(leaf: Certificate, certificates: Certificate[], options: ChainOptions = {}): Certificate[] {
  const { includeRoot = false, trust = [], now } = options;
  const pool = distinct(certificates.concat(trust)).filter(
    ({ notAfter, isPrecertificate }) => notAfter >= leaf.notBefore && !isPrecertificate,
  );
  const compareIssuers = issuerOrder(leaf, certificates);
  const start = trust.length > 0 ? trustedStart(leaf, { pool, compareIssuers }, trust, now) : [leaf];
  const isComplete = (last: Certificate, hasIssuer: boolean) => (includeRoot ? isSelfSigned(last) : !hasIssuer);

  const path = findPath({ start, pool, compareIssuers, isComplete });
  if (path) return path.slice(1).filter((issuer) => includeRoot || !isSelfSigned(issuer));

  const last = buildChain(leaf, certificates, { ...options, includeRoot: false }).at(-1) ?? leaf;
  throw new Refusal(
    "chain_incomplete",
    `the root is wanted, but the chain ends at ${named(last)}, whose issuer "${last.issuer}" is not in the source. ` +
      "Add that certificate to the source or to `trust`.",
  );
}

/** Each CA before its issuer: the chains from the lowest intermediates upward, and then the roots that are on none. */
export function inChainOrder(cas: Certificate[]): Certificate[] {
  const intermediates = cas.filter((ca) => !isSelfSigned(ca));
  const lowest = intermediates.filter((ca) => !intermediates.some((other) => other !== ca && isIssuedBy(other, ca)));
  const chains = lowest
    .toSorted((a, b) => b.notAfter - a.notAfter)
    .flatMap((ca) => {
      const chain = [ca, ...buildChain(ca, cas)];
      return [...chain, ...cas.filter((root) => isSelfSigned(root) && isIssuedBy(chain.at(-1) ?? ca, root))];
    });
  // An issuer that several chains share comes after the last of them.
  return distinct([...distinct(chains.toReversed()).toReversed(), ...cas]);
}

function issuerOrder(leaf: Certificate, certificates: Certificate[]): PathSearch["compareIssuers"] {
  // Most chains have no issuers to choose between.
  let ofOtherSites: Set<string> | undefined;
  function isOwn({ sha256 }: Certificate): boolean {
    ofOtherSites ??= issuersOfOtherSites(leaf, certificates);
    return !ofOtherSites.has(sha256);
  }
  const spansLeaf = (issuer: Certificate) => issuer.notBefore <= leaf.notBefore && issuer.notAfter >= leaf.notAfter;
  return (a, b) => {
    if (spansLeaf(a) !== spansLeaf(b)) return spansLeaf(a) ? -1 : 1;
    if (isOwn(a) !== isOwn(b)) return isOwn(a) ? -1 : 1;
    // A cross-signed root serves the clients that only know the older root.
    if (isSelfSigned(a) !== isSelfSigned(b)) return isSelfSigned(a) ? 1 : -1;
    if (a.notAfter !== b.notAfter) return b.notAfter - a.notAfter;
    if (a.notBefore !== b.notBefore) return b.notBefore - a.notBefore;
    return compareHash(a, b);
  };
}

/**
 * An ACME client keeps many sites in one folder, each with the chain that was chosen for it. Gives the hashes of the
 * CAs that follow another site's leaf in a file, and never this leaf.
 */
function issuersOfOtherSites(leaf: Certificate, certificates: Certificate[]): Set<string> {
  const [own, others] = [new Set<string>(), new Set<string>()];
  let file: string | undefined;
  let current: Set<string> | undefined;
  for (const certificate of certificates) {
    if (certificate.file !== file) current = undefined;
    file = certificate.file;
    if (certificate.sha256 === leaf.sha256) current = own;
    else if (certificate.isCa) current?.add(certificate.sha256);
    else current = namesOf(certificate).some((name) => leaf.names.includes(name)) ? undefined : others;
  }
  for (const hash of own) others.delete(hash);
  return others;
}

/**
 * The leaf and the intermediates that lead to a trusted CA. That CA itself is left to the usual rules, so that
 * trusting a root does not drop its cross-signed certificate from the chain.
 */
function trustedStart(leaf: Certificate, candidates: Candidates, trust: Certificate[], now?: number): Certificate[] {
  if (trust.some(({ sha256 }) => sha256 === leaf.sha256)) return [leaf];
  const anchors = new Set(trust.map(subjectAndKey));
  const isComplete = (last: Certificate) => last !== leaf && anchors.has(subjectAndKey(last));

  const best = findPath({ ...candidates, start: [leaf], isComplete });
  if (!best) {
    throw new Refusal(
      "untrusted",
      `${named(leaf)}, issued by "${leaf.issuer}", has no chain to a root in \`trust\`. ` +
        "Add the missing intermediate to the source or, if the CA really changed, its root to `trust`.",
    );
  }
  if (now === undefined) return best.slice(0, -1);

  // A leaf that is itself out of date is refused as such later, so its chain is judged within the leaf's life.
  const time = Math.min(Math.max(now, leaf.notBefore), leaf.notAfter);
  const isUsable = (issuer: Certificate) => isValidAt(issuer, time) || isSelfSigned(issuer);
  const invalid = best.slice(1).find((issuer) => !isUsable(issuer));
  if (!invalid) return best.slice(0, -1);

  const valid = findPath({ ...candidates, pool: candidates.pool.filter(isUsable), start: [leaf], isComplete });
  if (valid) return valid.slice(0, -1);
  const fault =
    invalid.notAfter < time
      ? `expired at ${isoTime(invalid.notAfter)}`
      : `is not valid before ${isoTime(invalid.notBefore)}`;
  throw new Refusal(
    "untrusted",
    `${named(leaf)} reaches \`trust\` only through ${named(invalid)}, which ${fault}. ` +
      "Add the CA's current intermediate to the source.",
  );
}
