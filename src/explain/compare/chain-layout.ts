import { isSelfSigned, isSignedBy } from "../../canon/certificates.ts";
import type { Certificate } from "../../model/material.ts";
import { keyOf } from "../plan/attributes.ts";
import type { Contents, Reading } from "../values/decoded.ts";
import { exclusive } from "./rotation.ts";

type Side = "before" | "after";

const OTHER = { before: "after", after: "before" } as const;
const VALUE = { before: "the old value", after: "the new value" };

const holds = ({ certificates }: Contents, { sha256 }: Certificate) => certificates.some((c) => c.sha256 === sha256);
const holdsLeaf = ({ certificates }: Contents) => certificates.some(({ isCa }) => !isCa);
const isRoot = (certificate: Certificate) => certificate.isCa && isSelfSigned(certificate);
const isBody = ({ before, after }: Reading) => holdsLeaf(before) && holdsLeaf(after);

function isNamedAsChain({ attribute }: Reading): boolean {
  const key = keyOf(attribute);
  return /chain|intermediate/i.test(key) && !/client|trust|peer|verif/i.test(key);
}

/** Any other list of CAs may say whom to trust, even if it happens to hold the leaf's issuers. */
const isServed = (reading: Reading) => isBody(reading) || isNamedAsChain(reading);

/**
 * The certificates that enter or leave one attribute while its block goes on serving the same leaf and chain,
 * by hash, each with what happens to it.
 */
export function rearranged(reading: Reading, block: Reading[]): Map<string, string> {
  const found = new Map<string, string>();
  const alone = exclusive(reading.before.certificates, reading.after.certificates, ({ sha256 }) => sha256);
  if (alone.before.length + alone.after.length === 0 || !isServed(reading)) return found;
  const served = block.filter(isServed);
  const bodies = served.filter(isBody);
  const pooled = (side: Side) => served.flatMap((each) => each[side].certificates);

  function movedIssuer(certificate: Certificate, side: Side): string | undefined {
    if (!served.some((each) => holds(each[OTHER[side]], certificate))) return undefined;
    const body = bodies.find(({ before, after }) => holds(before, certificate) !== holds(after, certificate));
    return body && `chain inside the body of ${holds(body.before, certificate) ? VALUE.before : VALUE.after}`;
  }

  /** A root that takes another's place is trust and not layout. */
  const optionalRoot = (certificate: Certificate, side: Side) =>
    isRoot(certificate) && !pooled(OTHER[side]).some(isRoot) ? `root only in ${VALUE[side]}` : undefined;

  function repeatedLeaf(certificate: Certificate, side: Side): string | undefined {
    const isInBody = bodies.some(({ before, after }) => holds(before, certificate) && holds(after, certificate));
    return isInBody && !isBody(reading) ? `leaf repeated in the chain of ${VALUE[side]}` : undefined;
  }

  function whatHappens(certificate: Certificate, side: Side): string | undefined {
    if (!certificate.isCa) return repeatedLeaf(certificate, side);
    if (bodies.length === 0 || !pathsIn(pooled(side)).has(certificate)) return undefined;
    return movedIssuer(certificate, side) ?? optionalRoot(certificate, side);
  }

  for (const side of ["before", "after"] as const) {
    for (const each of alone[side]) {
      const what = whatHappens(each, side);
      if (what) found.set(each.sha256, what);
    }
  }
  return found;
}

/** The leaves, and every certificate on a way up from one. */
function pathsIn(certificates: Certificate[]): Set<Certificate> {
  const reached = new Set(certificates.filter(({ isCa }) => !isCa));
  const authorities = certificates.filter(({ isCa }) => isCa);
  for (const each of reached) {
    for (const issuer of authorities) {
      if (!reached.has(issuer) && each.issuerId === issuer.subjectId && isSignedBy(each, issuer)) reached.add(issuer);
    }
  }
  return reached;
}
