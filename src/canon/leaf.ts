import { Refusal } from "../model/errors.ts";
import type { Finding } from "../model/findings.ts";
import type { Certificate, Material, PrivateKey } from "../model/material.ts";
import { isoTime, listed } from "../model/text.ts";
import {
  compareAge,
  covers,
  distinct,
  isIssuedBy,
  isSelfSigned,
  isValidAt,
  named,
  namesOf,
  newestFirst,
} from "./certificates.ts";
import { IssuerIndex } from "./issuers.ts";

export type KeyType = "rsa" | "ec";

export interface LeafOptions {
  now: number;
  /** A host name that the leaf must cover. */
  select?: string;
  keyType?: KeyType;
  /** The type of the leaf that is stored. It decides where the source has both an RSA and an EC leaf. */
  storedKeyType?: string;
}

export interface LeafChoice {
  leaf: Certificate;
  key?: PrivateKey;
  /** Why newer certificates were passed over. */
  findings: Finding[];
  /** Both an RSA and an EC certificate could have been the leaf, and no `keyType` chose between them. */
  hasMixedKeyTypes: boolean;
}

/** Narrows the candidates step by step, as "The leaf" in docs/contributing/canonical-form.md lists. Each step refuses to leave none. */
export function pickLeaf(material: Material, { select, keyType, storedKeyType, now }: LeafOptions): LeafChoice {
  let wanted = leafCandidates(material, select);
  if (wanted.length === 0) throw onlyAuthorities(material);
  if (select) wanted = keepCovering(wanted, select);
  if (keyType) wanted = keepOfKeyType(wanted, keyType);

  const keys = new Map(material.keys.map((key) => [key.spkiSha256, key]));
  const servable = dropPrecertificates(keys.size > 0 ? keepWithKey(wanted, keys) : wanted);
  const valid = servable.filter((certificate) => isValidAt(certificate, now));
  const usable = valid.length > 0 ? valid : servable;
  // With `select` all of them cover that host, though one may spell it with a wildcard.
  if (!select) requireOneSite(usable);

  const hasMixedKeyTypes = usable.some((one) => one.keyType === "rsa") && usable.some((one) => one.keyType === "ec");
  const keepsType = hasMixedKeyTypes && usable.some((one) => one.keyType === storedKeyType);
  const isEligible = (certificate: Certificate) => !keepsType || certificate.keyType === storedKeyType;

  const leaf = usable.filter(isEligible).reduce((best, other) => (newestFirst(other, best) < 0 ? other : best));
  // An intermediate that lacks the mark of a CA looks like a leaf.
  const isIssuer = (other: Certificate) => other.subjectId !== leaf.subjectId && isIssuedBy(leaf, other);
  const newer = wanted.filter((other) => isEligible(other) && compareAge(other, leaf) > 0 && !isIssuer(other));
  return {
    leaf,
    key: keys.get(leaf.spkiSha256),
    findings: newer.map((certificate) => ({
      code: "newer_leaf_ignored",
      message: `the newer certificate ${named(certificate)} is ignored: ${whyIgnored(certificate, keys, now)}`,
    })),
    hasMixedKeyTypes,
  };
}

/** The leaf of a stored value. One with the wrong key or several sites still has a leaf that readers take: its first. */
export function servedLeaf(material: Material, options: LeafOptions): Certificate | undefined {
  try {
    return pickLeaf(material, options).leaf;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return leafCandidates(material)[0];
  }
}

/**
 * The certificates that are no CA; failing those, the CAs that are evidently meant to be served.
 * Precertificates are among them, since a stored value may contain one in the leaf's place.
 */
export function leafCandidates(material: Material, select?: string): Certificate[] {
  const certificates = distinct(material.certificates);
  const v1Roots = issuingV1Roots(certificates);
  const endEntities = certificates.filter((certificate) => !certificate.isCa && !v1Roots.has(certificate));
  if (endEntities.length > 0) return endEntities;

  const keys = new Set(material.keys.map(({ spkiSha256 }) => spkiSha256));
  return certificates.filter((ca) => {
    if (keys.has(ca.spkiSha256)) return true;
    if (select && covers(ca, select)) return true;
    return certificates.length === 1 && isSelfSigned(ca);
  });
}

/** Version 1 has no CA flag, so such a root is known by what it issued. */
function issuingV1Roots(certificates: Certificate[]): Set<Certificate> {
  const roots = new Set<Certificate>();
  const version1 = certificates.filter(({ isVersion1 }) => isVersion1);
  if (version1.length === 0) return roots;

  const index = new IssuerIndex(version1);
  for (const child of certificates) {
    for (const root of index.issuersOf(child, (issuer) => roots.has(issuer))) roots.add(root);
  }
  return roots;
}

function onlyAuthorities({ certificates }: Material): Refusal {
  return new Refusal(
    "no_material",
    `the source contains only CA certificates: ${listed(distinct(certificates).map(named))}. ` +
      "Add the site's own certificate, or use kind `bundle` for a set of CAs.",
  );
}

function keepCovering(candidates: Certificate[], host: string): Certificate[] {
  const kept = candidates.filter((certificate) => covers(certificate, host));
  if (kept.length > 0) return kept;
  throw new Refusal(
    "no_material",
    `no certificate covers "${host}": the source has ${listed(candidates.flatMap(namesOf), 6)}. ` +
      "Correct `select`, or add that site's certificate.",
  );
}

function keepOfKeyType(candidates: Certificate[], keyType: KeyType): Certificate[] {
  const kept = candidates.filter((certificate) => certificate.keyType === keyType);
  if (kept.length > 0) return kept;
  const found = candidates.map((certificate) => `${named(certificate)} has ${certificate.keyAlgorithm}`);
  throw new Refusal(
    "no_material",
    `no certificate has a key of type ${keyType}: ${listed(found)}. Correct \`keyType\`, or add such a certificate.`,
  );
}

function keepWithKey(candidates: Certificate[], keys: Map<string, PrivateKey>): Certificate[] {
  const kept = candidates.filter(({ spkiSha256 }) => keys.has(spkiSha256));
  if (kept.length > 0) return kept;
  // The right key would not help a precertificate, so that is said first.
  const certificates = dropPrecertificates(candidates);
  const places = [...keys.values()].map(({ place }) => place);
  throw new Refusal(
    "key_mismatch",
    `the private key in ${listed(places)} does not belong to ${listed(certificates.map(named))}. ` +
      "Supply the key that this certificate was requested with.",
  );
}

function dropPrecertificates(candidates: Certificate[]): Certificate[] {
  const kept = candidates.filter(({ isPrecertificate }) => !isPrecertificate);
  if (kept.length > 0) return kept;
  throw new Refusal(
    "no_material",
    `the source contains only a precertificate for the site: ${listed(candidates.map(named))}. ` +
      "That is made for Certificate Transparency logs, and no client accepts it. Get the final certificate from the CA.",
  );
}

function requireOneSite(certificates: Certificate[]): void {
  if (certificates.length === 1) return;
  const [first = [], ...others] = certificates.map((certificate) => new Set(namesOf(certificate)));
  for (const name of first) {
    if (others.every((names) => names.has(name))) return;
  }
  // Their subjects may be equal, since only the alternative names count.
  const describe = (one: Certificate) =>
    one.names.some((name) => one.subject.includes(name)) ? named(one) : `${named(one)} for ${namesOf(one)[0]}`;
  throw new Refusal(
    "ambiguous_leaf",
    `the source contains certificates of different sites: ${listed(certificates.map(describe))}. ` +
      "Name the one you want with `select`, or give each its own source.",
  );
}

function whyIgnored(certificate: Certificate, keys: Map<string, PrivateKey>, now: number): string {
  if (certificate.isPrecertificate) return "it is a precertificate, which no client accepts";
  if (keys.size > 0 && !keys.has(certificate.spkiSha256)) return "its private key is not in the source";
  if (now < certificate.notBefore) return `it is not valid before ${isoTime(certificate.notBefore)}`;
  return `it expired at ${isoTime(certificate.notAfter)}`;
}
