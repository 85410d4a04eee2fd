// Whether a bundle covers a leaf: the leaf chains to one of its CAs.
import { isIssuedBy, isSelfSigned, subjectAndKey } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import type { Certificate } from "../../model/material.ts";

/** A leaf, then the issuers that are stored or served with it. */
export type Path = Certificate[];

/** A bundle may also list an intermediate, or pin the leaf itself. */
const anchors = (ca: Certificate, path: Path): boolean =>
  path.some((one) => one.sha256 === ca.sha256 || isIssuedBy(one, ca));

export const covers = (cas: Certificate[], path: Path): boolean => cas.some((ca) => anchors(ca, path));

/** The path, with the issuers that these CAs add to it. */
export function extended(path: Path, cas?: Certificate[]): Path {
  const [leaf, ...chain] = path;
  return leaf && cas ? [leaf, ...buildChain(leaf, [...chain, ...cas])] : path;
}

/** Stricter than `covers`: most programs trust no intermediate whose root they lack. */
export const hasRootOf = (cas: Certificate[], path: Path): boolean =>
  covers(cas.filter(isSelfSigned), extended(path, cas));

export const unexpired = (cas: Certificate[], now: number): Certificate[] => cas.filter((ca) => ca.notAfter >= now);

/** Whether `cas` have an issuer on the way up from these certificates, where `others` have none. */
export function hasMoreIssuers(cas: Certificate[], others: Certificate[], path: Path): boolean {
  const hasIssuer = (some: Certificate[], one: Certificate) => some.some((ca) => isIssuedBy(one, ca));
  return [...path, ...extended(path, cas)].some((one) => hasIssuer(cas, one) && !hasIssuer(others, one));
}

/** All lead to one CA, so they are likely a leaf's chain rather than a list of what to trust. */
export const isOneChain = (cas: Certificate[]): boolean =>
  cas.filter((ca) => !cas.some((other) => other !== ca && isIssuedBy(ca, other))).length === 1;

/** CAs often deliver a chain without its root. Gives the root of the stored chain, if the new one leads to it. */
export function rootToReuse(stored: Certificate[], next: Certificate[]): Certificate[] {
  if (next.some(isSelfSigned) || !isOneChain(stored) || !isOneChain(next)) return [];
  return stored.filter((root) => isSelfSigned(root) && next.some((ca) => isIssuedBy(ca, root)));
}

/** The valid CAs that `next` lacks. One that was only issued again, with the same name and key, is not lost. */
export function lostCas(stored: Certificate[], next: Certificate[], now: number): Certificate[] {
  const kept = new Set(unexpired(next, now).map(subjectAndKey));
  return stored.filter((ca) => ca.notAfter >= now && !kept.has(subjectAndKey(ca)));
}

/** Then no bundle can cover the one and not the other, unless it pins leaves. */
export function haveSameIssuers([leaf, ...issuers]: Path, [other, ...others]: Path, root?: Certificate): boolean {
  if (!leaf || !other || issuers.length !== others.length) return false;
  if (!issuers.length) return Boolean(root && isIssuedBy(leaf, root) && isIssuedBy(other, root));
  return issuers.every(({ sha256 }, index) => sha256 === others[index]?.sha256);
}
