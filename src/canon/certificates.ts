import { domainToASCII } from "node:url";
import { hasUsableKey, verifyCertificate } from "../decode/x509/certificate.ts";
import type { Certificate } from "../model/material.ts";

// Many drops share a few CAs, and decoding gives every copy of a CA the same `x509`. With results kept under that,
// by the issuer's key, the link between two CAs is verified once.
const verified = new WeakMap<Certificate["x509"], Map<string, boolean>>();

export function isSignedBy(child: Certificate, issuer: Certificate): boolean {
  let byIssuerKey = verified.get(child.x509);
  if (!byIssuerKey) {
    byIssuerKey = new Map();
    verified.set(child.x509, byIssuerKey);
  }
  let isSigned = byIssuerKey.get(issuer.spkiSha256);
  if (isSigned === undefined) {
    isSigned = verify(child, issuer);
    byIssuerKey.set(issuer.spkiSha256, isSigned);
  }
  return isSigned;
}

function verify(child: Certificate, issuer: Certificate): boolean {
  try {
    return verifyCertificate(child, issuer.x509().publicKey);
  } catch {
    // A key of an algorithm that OpenSSL lacks verifies nothing.
    return false;
  }
}

/** Says why nothing can be verified under this issuer, if the running Node lacks its algorithm. */
export function whyUnverifiable(issuer: Certificate): string | undefined {
  // Every Node has these algorithms, so such a key that it cannot use is damaged.
  if (/^(RSA|EC P-|Ed25519)/.test(issuer.keyAlgorithm) || hasUsableKey(issuer)) return undefined;
  const isKnown = issuer.keyType !== "unknown" && issuer.keyType !== "ec";
  const fix = `${isKnown ? "Run" : "Unless it is damaged, run"} certcanon on Node 24 or later`;
  return `the issuer ${named(issuer)} has a key (${issuer.keyAlgorithm}) that this version of Node cannot verify with. ${fix}`;
}

export const isIssuedBy = (child: Certificate, issuer: Certificate): boolean =>
  child.issuerId === issuer.subjectId && isSignedBy(child, issuer);

export const isSelfSigned = (certificate: Certificate): boolean => isIssuedBy(certificate, certificate);

/** Shared by a CA's reissued and cross-signed certificates. */
export const subjectAndKey = (certificate: Certificate): string => certificate.spkiSha256 + certificate.subjectId;

/** Whether another CA signed this root's subject and key, for the clients that do not know the root itself. */
export const isCrossSignOf = (certificate: Certificate, root: Certificate): boolean =>
  subjectAndKey(certificate) === subjectAndKey(root) && isSelfSigned(root) && !isSelfSigned(certificate);

/** Version 1 has no CA flag, so only a self-signed certificate of that version may issue. */
export const canIssue = (certificate: Certificate): boolean =>
  certificate.isCa || (certificate.isVersion1 && isSelfSigned(certificate));

export const isValidAt = (certificate: Certificate, time: number): boolean =>
  certificate.notBefore <= time && time <= certificate.notAfter;

/** Positive when `a` is the newer. */
export const compareAge = (a: Certificate, b: Certificate): number =>
  a.notBefore - b.notBefore || a.notAfter - b.notAfter;

export function compareHash(a: Certificate, b: Certificate): number {
  if (a.sha256 === b.sha256) return 0;
  return a.sha256 < b.sha256 ? -1 : 1;
}

export const newestFirst = (a: Certificate, b: Certificate): number => compareAge(b, a) || compareHash(a, b);

/** The first copy of each certificate, in order. */
export function distinct(certificates: Certificate[]): Certificate[] {
  const seen = new Set<string>();
  const firsts: Certificate[] = [];
  for (const certificate of certificates) {
    if (seen.has(certificate.sha256)) continue;
    seen.add(certificate.sha256);
    firsts.push(certificate);
  }
  return firsts;
}

/** A certificate without any name goes by its subject. */
export const namesOf = ({ names, subject }: Certificate): string[] => (names.length ? names : [subject]);

/** Whether one of its names is the host, or a wildcard for it. The host may be typed in any case, or in Unicode. */
export function covers(certificate: Certificate, host: string): boolean {
  const spellings = [host, host.toLowerCase(), domainToASCII(host.replace(/\.$/, ""))];
  const wildcards = spellings.map((spelling) => spelling.replace(/^[^.]+\./, "*."));
  return namesOf(certificate).some((name) => spellings.includes(name) || wildcards.includes(name));
}

/** How a message refers to a certificate or a request. */
export const named = ({ subject, place }: Pick<Certificate, "subject" | "place">): string => `"${subject}" (${place})`;

const MOST_DAMAGED_BYTES = 8;

/** PEM has no checksum. Any certificate that was really issued has a signature of its own, and differs in far more. */
export function isDamagedCopy({ der }: Certificate, original: Certificate): boolean {
  if (der.length !== original.der.length) return false;
  return der.filter((byte, index) => byte !== original.der[index]).length <= MOST_DAMAGED_BYTES;
}
