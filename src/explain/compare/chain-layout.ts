// A resource often has a `body` for the leaf and a `chain` for its issuers. An issuer can move from one to the other, and
// the root can come or go, while clients are served the same chain.
import { isIssuedBy, isSelfSigned } from "../../canon/certificates.ts";
import type { Certificate } from "../../model/material.ts";
import { bothSides, difference, mapSides, SIDES, type Side } from "../collections.ts";
import { nameOf } from "../plan/attributes.ts";
import type { DecodedAttribute, DecodedValues } from "../values/decoded.ts";

const OTHER_SIDE = { before: "after", after: "before" } as const;
const VALUE = { before: "the old value", after: "the new value" };

const contains = ({ certificates }: DecodedValues, wanted: Certificate) =>
  certificates.some(({ sha256 }) => sha256 === wanted.sha256);
const hasLeaf = ({ certificates }: DecodedValues) => certificates.some(({ isCa }) => !isCa);
const isRoot = (certificate: Certificate) => certificate.isCa && isSelfSigned(certificate);
const isBody = ({ before, after }: DecodedAttribute) => hasLeaf(before) && hasLeaf(after);

/** Any other list of CAs may say whom to trust, even if it happens to contain the leaf's issuers. */
export function isNamedAsChain({ attribute }: DecodedAttribute): boolean {
  const name = nameOf(attribute);
  return /chain|intermediate/i.test(name) && !/client|trust|peer|verif/i.test(name);
}

const isServed = (decoded: DecodedAttribute): boolean => isBody(decoded) || isNamedAsChain(decoded);

/** The hashes of the certificates that enter or leave an attribute to no effect, each with what happens to it. */
export function rearrangedCertificates(decoded: DecodedAttribute, block: DecodedAttribute[]): Map<string, string> {
  const rearranged = new Map<string, string>();
  const certificates = mapSides(decoded, (side) => side.certificates);
  const onlyIn = difference(certificates, ({ sha256 }) => sha256);
  if (bothSides(onlyIn).length === 0 || !isServed(decoded)) return rearranged;

  const served = block.filter(isServed);
  if (!served.some(isBody)) return rearranged;
  for (const side of SIDES) {
    const chains = leavesAndIssuers(served.flatMap((attribute) => attribute[side].certificates));
    for (const certificate of onlyIn[side]) {
      let description: string | undefined;
      if (certificate.isCa && chains.has(certificate)) description = describeIssuer(certificate, side, served);
      else if (!certificate.isCa && !isBody(decoded)) description = describeLeaf(certificate, side, served);
      if (description) rearranged.set(certificate.sha256, description);
    }
  }
  return rearranged;
}

/** For an issuer that one attribute has on `side` only. Undefined if that changes what is served. */
function describeIssuer(issuer: Certificate, side: Side, served: DecodedAttribute[]): string | undefined {
  const otherSide = served.map((attribute) => attribute[OTHER_SIDE[side]]);
  if (otherSide.some((values) => contains(values, issuer))) {
    const body = served
      .filter(isBody)
      .find(({ before, after }) => contains(before, issuer) !== contains(after, issuer));
    if (body) return `chain inside the body of ${contains(body.before, issuer) ? VALUE.before : VALUE.after}`;
  }
  // A root that takes the place of another changes whom clients must trust.
  const otherSideHasRoot = otherSide.some(({ certificates }) => certificates.some(isRoot));
  return isRoot(issuer) && !otherSideHasRoot ? `root only in ${VALUE[side]}` : undefined;
}

/** For a leaf that a chain attribute has on `side` only. */
function describeLeaf(leaf: Certificate, side: Side, served: DecodedAttribute[]): string | undefined {
  const staysInBody = served.some(({ before, after }) => contains(before, leaf) && contains(after, leaf));
  return staysInBody ? `leaf repeated in the chain of ${VALUE[side]}` : undefined;
}

export function leavesAndIssuers(certificates: Certificate[]): Set<Certificate> {
  const authorities = certificates.filter(({ isCa }) => isCa);
  // The loop also reaches the issuers that it adds, and so goes up to the roots.
  const reached = new Set(certificates.filter(({ isCa }) => !isCa));
  for (const child of reached) {
    for (const issuer of authorities) {
      if (!reached.has(issuer) && isIssuedBy(child, issuer)) reached.add(issuer);
    }
  }
  return reached;
}
