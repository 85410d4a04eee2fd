import type { X509Certificate } from "node:crypto";
import type { Finding } from "./findings.ts";

/** Hashes are lower-case hex. Times are milliseconds since the epoch. */
interface Found {
  /** Where it was found, for people: `order.zip/www.crt, block 2`. */
  place: string;
  /** Hash of the public key in its usual encoding, so equal keys have equal hashes however they were saved. */
  spkiSha256: string;
  /** For people: `RSA 2048`, `EC P-256`, `Ed25519`. */
  keyAlgorithm: string;
}

export interface Certificate extends Found {
  /** The file that it came in: `order.zip/www.crt`. */
  file: string;
  der: Buffer;
  sha256: string;
  /** OpenSSL's reading of it. */
  x509(): X509Certificate;
  /** On one line, for people: `CN=www.example.test, O=Example`. If that is empty, the first alternative name. */
  subject: string;
  issuer: string;
  /** Equal exactly when the names match under RFC 5280. */
  subjectId: string;
  issuerId: string;
  serial: string;
  notBefore: number;
  notAfter: number;
  /** The alternative names (DNS in lower case, IP, URI, e-mail), else the common name in lower case. */
  names: string[];
  /** The CA flag of basic constraints. */
  isCa: boolean;
  isVersion1: boolean;
  /** It has the poison extension of Certificate Transparency, so no client accepts it. */
  isPrecertificate: boolean;
  /** `rsa`, `ec`, or another lower-case word such as `ed25519`, `rsa-pss` or `ml-dsa-65`. */
  keyType: string;
  /** Where its issuer can be downloaded (AIA caIssuers). Unchecked text from the certificate. */
  issuerUrls: string[];
  /** Names the issuer's key, in hex, where the certificate does. */
  authorityKeyId?: string;
  /** For people: `sha256WithRSA`, `sha384WithECDSA`, `sha256WithRSA-PSS`, `Ed25519`. */
  signatureAlgorithm: string;
  /** As node:crypto names it: `sha1`, `sha256`. Absent if the algorithm is unknown or has no digest of its own. */
  signatureDigest: string | undefined;
}

export interface PrivateKey extends Found {
  /** Absent for a key that we can read but not publish. */
  canonical?: CanonicalKey;
}

export interface CanonicalKey {
  pkcs8: Buffer;
  /** PKCS#1 or SEC1. Ed25519 has no such form. */
  traditional?: { label: "RSA PRIVATE KEY" | "EC PRIVATE KEY"; der: Buffer };
}

export interface Request extends Found {
  der: Buffer;
  /** Hash of the signed part, which a new signature leaves alone. */
  signedSha256: string;
  subject: string;
  signatureValid: boolean;
}

/** A revocation list, neither parsed nor verified yet. */
export interface RawCrl {
  der: Buffer;
  place: string;
  /** The file, if the list is a PEM block of its own there. */
  pemFile?: string;
}

/** Everything in a source, in the order it was found, repeats included. */
export interface Material {
  certificates: Certificate[];
  keys: PrivateKey[];
  requests: Request[];
  /** Certificates that the source marks as rejected or distrusted. No copy of one is among `certificates`. */
  distrusted?: Certificate[];
  crls?: RawCrl[];
  /** How the input differed from canonical text. */
  findings: Finding[];
  /** The files that contain no material. */
  skipped: string[];
}

export interface SourceFile {
  name: string;
  bytes: Buffer;
}
