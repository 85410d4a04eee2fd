import { domainToASCII } from "node:url";
import { verifyCertificate } from "../decode/x509/certificate.ts";
import type { Certificate } from "../model/material.ts";

// Decoding hands out one `x509` for each CA, so a link that a fleet shares is verified once.
const verified = new WeakMap<Certificate["x509"], Map<string, boolean>>();

export function isSignedBy(child: Certificate, issuer: Certificate): boolean {
  const known = verified.get(child.x509) ?? new Map<string, boolean>();
  verified.set(child.x509, known);
  const result = known.get(issuer.spkiSha256) ?? verify(child, issuer);
  known.set(issuer.spkiSha256, result);
  return result;
}

function verify(child: Certificate, issuer: Certificate): boolean {
  try {
    return verifyCertificate(child, issuer.x509().publicKey);
  } catch {
    // A key of an algorithm that OpenSSL lacks verifies nothing.
    return false;
  }
}

export const isSelfSigned = (certificate: Certificate): boolean =>
  certificate.subjectId === certificate.issuerId && isSignedBy(certificate, certificate);

/** Shared by a CA's reissued and cross-signed certificates. */
export const subjectAndKey = (certificate: Certificate): string => certificate.spkiSha256 + certificate.subjectId;

export const isValidAt = (certificate: Certificate, time: number): boolean =>
  certificate.notBefore <= time && time <= certificate.notAfter;

/** Positive when `a` is the newer. */
export const compareAge = (a: Certificate, b: Certificate): number =>
  a.notBefore - b.notBefore || a.notAfter - b.notAfter;

export const compareHash = (a: Certificate, b: Certificate): number =>
  Number(a.sha256 > b.sha256) - Number(a.sha256 < b.sha256);

export const newestFirst = (a: Certificate, b: Certificate): number => compareAge(b, a) || compareHash(a, b);

export function distinct(certificates: Certificate[]): Certificate[] {
  const seen = new Set<string>();
  return certificates.filter(({ sha256 }) => !seen.has(sha256) && seen.add(sha256));
}

/** A certificate without any name goes by its subject. */
export const namesOf = ({ names, subject }: Certificate): string[] => (names.length ? names : [subject]);

export function covers(certificate: Certificate, host: string): boolean {
  const spellings = [host, host.toLowerCase(), domainToASCII(host.replace(/\.$/, ""))];
  const wildcards = spellings.map((spelling) => spelling.replace(/^[^.]+\./, "*."));
  return namesOf(certificate).some((name) => spellings.includes(name) || wildcards.includes(name));
}

export const named = ({ subject, place }: Pick<Certificate, "subject" | "place">): string => `"${subject}" (${place})`;
