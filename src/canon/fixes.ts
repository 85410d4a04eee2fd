import type { Finding } from "../model/findings.ts";
import type { Certificate, Material } from "../model/material.ts";
import { listed } from "../model/text.ts";
import type { Canonical, CertificateSet } from "./canonical.ts";
import {
  distinct,
  isCrossSignOf,
  isIssuedBy,
  isSelfSigned,
  isSignedBy,
  named,
  whyUnverifiable,
} from "./certificates.ts";

/** Everything that is fixed or left out between a source and its canonical form. */
export function listFixes(material: Material, canonical: Canonical, includeRoot = false): Finding[] {
  const findings = material.findings.concat(certificateFixes(material, canonical, includeRoot));

  const keptKey = canonical.kind === "certificate" ? canonical.key : undefined;
  for (const { spkiSha256, place } of material.keys) {
    if (spkiSha256 === keptKey?.spkiSha256) continue;
    findings.push({ code: "key_dropped", message: `the key in ${place} is not used` });
  }
  if (canonical.kind === "csr") return findings;

  for (const request of material.requests) {
    findings.push({ code: "request_dropped", message: `the request ${named(request)} is not used` });
  }
  if (canonical.kind === "bundle") return findings;

  if (cameWithoutIssuer(canonical, material)) {
    const { leaf } = canonical;
    const address = leaf.issuerUrls.length > 0 ? `. The leaf gives its address as ${listed(leaf.issuerUrls)}` : "";
    findings.push({ code: "issuer_missing", message: `the chain is empty: ${whyNoIssuer(leaf, material)}${address}` });
  }
  return findings.concat(canonical.passedOver);
}

function certificateFixes({ certificates }: Material, canonical: Canonical, includeRoot: boolean): Finding[] {
  const kept = keptCertificates(canonical, includeRoot);
  const positions = new Map(kept.map(({ sha256 }, position) => [sha256, position]));
  const firstCopies = new Set(distinct(certificates));
  const findings: Finding[] = [];
  let previousPosition = 0;
  let isReordered = false;

  for (const certificate of certificates) {
    const position = positions.get(certificate.sha256);
    if (!firstCopies.has(certificate)) {
      findings.push({ code: "duplicate_dropped", message: `${named(certificate)} is a repeat` });
    } else if (position === undefined) {
      findings.push(whyDropped(certificate, canonical, kept));
    } else {
      if (position < previousPosition) isReordered = true;
      previousPosition = position;
    }
  }
  if (isReordered) {
    const message = canonical.kind === "bundle" ? "the bundle is put in date order" : "the chain is put leaf first";
    findings.push({ code: "reordered", message });
  }
  return findings;
}

function keptCertificates(canonical: Canonical, includeRoot: boolean): Certificate[] {
  if (canonical.kind === "certificate") return [canonical.leaf, ...canonical.chain(includeRoot)];
  return canonical.kind === "bundle" ? canonical.certificates : [];
}

function whyDropped(certificate: Certificate, canonical: Canonical, kept: Certificate[]): Finding {
  const name = named(certificate);
  if (canonical.kind === "bundle") return { code: "expired_dropped", message: `${name} has expired` };
  if (certificate.isPrecertificate) {
    return { code: "leaf_dropped", message: `${name} is a precertificate, which no client accepts` };
  }
  const mayIssue = certificate.isCa || certificate.isVersion1;
  if (mayIssue && kept.some((child) => isIssuedBy(child, certificate)) && isSelfSigned(certificate)) {
    return { code: "root_dropped", message: `${name} is the root, which clients already have` };
  }
  if (certificate.isCa && kept.some((root) => isCrossSignOf(certificate, root))) {
    const message = `${name} is cross-signed for clients that know only "${certificate.issuer}", but the chain ends at the newer root`;
    return { code: "cross_sign_dropped", message };
  }
  if (certificate.isCa) return { code: "unrelated_dropped", message: `${name} is not on the chosen chain` };
  return { code: "leaf_dropped", message: `${name} is not the chosen leaf` };
}

/** The chain is empty, and not merely because a root signed the leaf itself. */
export function cameWithoutIssuer(set: CertificateSet, { certificates }: Material): boolean {
  if (set.chain().length > 0 || set.isTrusted) return false;
  return !certificates.some((root) => isIssuedBy(set.leaf, root) && isSelfSigned(root));
}

export function whyNoIssuer(leaf: Certificate, { certificates }: Material): string {
  const sameName = certificates.filter(
    ({ subjectId, sha256 }) => subjectId === leaf.issuerId && sha256 !== leaf.sha256,
  );
  const [first] = sameName;
  if (!first) return `the issuer "${leaf.issuer}" is not in the source`;

  const signer = sameName.find((issuer) => isSignedBy(leaf, issuer));
  if (!signer) {
    const unverifiable = sameName.map(whyUnverifiable).find(Boolean);
    if (unverifiable) return unverifiable;
    return `its signature does not verify under ${named(first)}, so one is damaged or that is another CA of the name`;
  }
  if (signer.isPrecertificate) return `the issuer ${named(signer)} is a precertificate`;
  if (signer.notAfter < leaf.notBefore) return `the issuer ${named(signer)} expired before its life began`;
  return `the issuer ${named(signer)} is no CA`;
}
