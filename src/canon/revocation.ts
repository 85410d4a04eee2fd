// What a revocation list proves about a certificate.
import { Crl } from "../decode/x509/crl.ts";
import { crlPointsOf, keyUsagesOf } from "../decode/x509/extensions.ts";
import { Refusal } from "../model/errors.ts";
import type { Certificate, Material, RawCrl } from "../model/material.ts";
import { isoTime } from "../model/text.ts";
import type { CertificateSet } from "./canonical.ts";
import { canIssue, isIssuedBy, isSelfSigned, named } from "./certificates.ts";

/** A CA's clock may be ahead of ours. */
const CLOCK_SKEW_MS = 3_600_000;

export interface Revocation {
  certificate: Certificate;
  revokedAt: number;
  /** Where the list came from. */
  place: string;
}

export const describeRevocation = ({ certificate, revokedAt, place }: Revocation): string =>
  `${named(certificate)} was revoked at ${isoTime(revokedAt)}, by the list from ${place}`;

export const revokedRefusal = (revocation: Revocation): Refusal =>
  new Refusal("revoked", `${describeRevocation(revocation)}. Have a new certificate issued, for a new key.`);

export const issuerOf = (certificate: Certificate, pool: Certificate[]): Certificate | undefined =>
  pool.find((one) => canIssue(one) && isIssuedBy(certificate, one));

/** Gives the list if this CA signed it, or else completes "the list …". */
export function verifiedCrl(der: Buffer, issuer: Certificate): Crl | string {
  try {
    const crl = new Crl(der);
    const maySign = crl.issuerId === issuer.subjectId && keyUsagesOf(issuer)?.includes("cRLSign") !== false;
    if (!maySign || !crl.isSignedWith(issuer.x509().publicKey)) return `is not signed by "${issuer.subject}"`;
    if (crl.isUnsupported) return "is indirect, or has an unknown critical extension";
    // The first search reads every entry, and so finds any damage.
    crl.find("01");
    return crl;
  } catch {
    return "is damaged";
  }
}

const isOutOfDate = ({ nextUpdate }: Crl, now: number): boolean => nextUpdate !== undefined && nextUpdate < now;

/** A revocation is final, so even a list that is out of date proves it. Only a suspension can have ended since. */
export function revokedAt(crl: Crl, certificate: Certificate, now: number): number | undefined {
  const entry = crl.find(certificate.serial);
  if (!entry || entry.revokedAt > now + CLOCK_SKEW_MS) return undefined;
  return entry.isSuspension && isOutOfDate(crl, now) ? undefined : entry.revokedAt;
}

/** Why a certificate that is not on a verified list may be revoked all the same. It completes "the list …". */
export function whyNoProof(crl: Crl, certificate: Certificate, now: number): string | undefined {
  if (isOutOfDate(crl, now)) return `has been out of date since ${isoTime(crl.nextUpdate as number)}`;
  if (crl.thisUpdate > now + CLOCK_SKEW_MS) return `is not valid before ${isoTime(crl.thisUpdate)}`;
  if (!(certificate.isCa ? crl.isCompleteFor.cas : crl.isCompleteFor.leaves)) return "has only some of the revocations";
  const isOtherShard = crl.points.length > 0 && !crlPointsOf(certificate).some((point) => crl.points.includes(point));
  return isOtherShard ? "is the shard for other certificates" : undefined;
}

/** By list and then by the issuer's hash, so that a run reads each of a source's lists once. */
const verified = new WeakMap<RawCrl, Map<string, Crl | string>>();

function verifiedOnce(raw: RawCrl, issuer: Certificate): Crl | string {
  const byIssuer = verified.get(raw) ?? new Map<string, Crl | string>();
  const crl = byIssuer.get(issuer.sha256) ?? verifiedCrl(raw.der, issuer);
  verified.set(raw, byIssuer.set(issuer.sha256, crl));
  return crl;
}

/** The first certificate of a path that one of a source's lists revokes. `pool` has the issuers to verify them with. */
export function findRevoked(
  path: Certificate[],
  pool: Certificate[],
  crls: RawCrl[],
  now: number,
): Revocation | undefined {
  for (const certificate of crls.length ? path : []) {
    const issuer = isSelfSigned(certificate) ? undefined : issuerOf(certificate, pool);
    for (const raw of crls) {
      const crl = issuer && verifiedOnce(raw, issuer);
      const at = crl instanceof Crl ? revokedAt(crl, certificate, now) : undefined;
      if (at !== undefined) return { certificate, revokedAt: at, place: raw.place };
    }
  }
  return undefined;
}

/** The certificates that may have signed a list about this set. Its root may have come from `trust`. */
export const issuersFor = ({ root }: CertificateSet, { certificates }: Material): Certificate[] =>
  root ? [...certificates, root] : certificates;

/** The places of a source's lists that are damaged, or that name an issuer of this set and cannot be verified. */
export function unverifiedLists(set: CertificateSet, material: Material): string[] {
  const pool = issuersFor(set, material);
  const path = [set.leaf, ...set.chain()];
  const issuers = path.flatMap((certificate) => issuerOf(certificate, pool) ?? []);
  const isUnverified = (raw: RawCrl) =>
    !issuers.some((issuer) => verifiedOnce(raw, issuer) instanceof Crl) && mayConcern(raw, path);
  return (material.crls ?? []).filter(isUnverified).map(({ place }) => place);
}

function mayConcern({ der }: RawCrl, path: Certificate[]): boolean {
  try {
    const { issuerId } = new Crl(der);
    return path.some((certificate) => certificate.issuerId === issuerId);
  } catch {
    return true;
  }
}
