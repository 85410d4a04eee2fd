import { type Canonical, canonicalize } from "../canon/canonical.ts";
import { distinct, isSelfSigned, isSignedBy } from "../canon/certificates.ts";
import { listFixes } from "../canon/fixes.ts";
import { leafCandidates } from "../canon/leaf.ts";
import { whyRejected } from "../consumers/check.ts";
import { type ConsumerName, PROFILES } from "../consumers/profiles.ts";
import { findFormat } from "../formats/table.ts";
import type { RefusalCode } from "../model/codes.ts";
import { Refusal } from "../model/errors.ts";
import type { FindingCode } from "../model/findings.ts";
import type { Kind } from "../model/kinds.ts";
import type { Certificate, Material } from "../model/material.ts";
import { isoTime } from "../model/text.ts";

export type Report = ReturnType<typeof report>;
export type ReportedCertificate = Report["certificates"][number];

/** Enough for any real CA's reissues, and a pool of namesakes cannot make the search quadratic. */
const MOST_ISSUERS_TRIED = 8;

/** What a drop contains and what would become of it. It is built field by field, so that no key can slip in. */
export function report(material: Material, now: number, consumers: ConsumerName[] = []) {
  const [first] = consumers;
  const kind = first ? PROFILES[first].kind : likelyKind(material);
  const { canonical, findings } = outcome(material, kind, now);
  const certificates = distinct(material.certificates);
  const path = canonical?.kind === "certificate" ? [canonical.leaf, ...canonical.chain()] : [];
  const issuerOf = issuerFinder(certificates, path);
  const roleOf = roleFinder(canonical, path);
  const keys = new Map(material.keys.toReversed().map((key) => [key.spkiSha256, key]));
  return {
    kind,
    certificates: certificates.map((certificate) => ({
      sha256: certificate.sha256,
      subject: certificate.subject,
      issuer: certificate.issuer,
      issuerSha256: issuerOf(certificate)?.sha256,
      issuerUrls: certificate.issuerUrls,
      serial: certificate.serial,
      names: certificate.names,
      notBefore: isoTime(certificate.notBefore),
      notAfter: isoTime(certificate.notAfter),
      isCa: certificate.isCa,
      selfSigned: isSelfSigned(certificate),
      keyAlgorithm: certificate.keyAlgorithm,
      spkiSha256: certificate.spkiSha256,
      role: roleOf(certificate),
      place: certificate.place,
    })),
    keys: material.keys
      .filter((key) => keys.get(key.spkiSha256) === key)
      .map(({ spkiSha256, keyAlgorithm, canonical, place }) => ({
        spkiSha256,
        keyAlgorithm,
        publishable: canonical !== undefined,
        place,
      })),
    requests: material.requests.map(({ signedSha256, subject, keyAlgorithm, spkiSha256, signatureValid, place }) => ({
      signedSha256,
      subject,
      keyAlgorithm,
      spkiSha256,
      signatureValid,
      place,
    })),
    findings,
    refused: canonical === undefined,
    consumers: consumers.map((consumer) => {
      const refusal = refusalFor(consumer, material, now);
      return { consumer, accepted: refusal === undefined, code: refusal?.code, message: refusal?.message };
    }),
  };
}

/** What a destination that names this consumer, and sets nothing else, would be refused with. */
function refusalFor(consumer: ConsumerName, material: Material, now: number): Refusal | undefined {
  const { kind, defaults } = PROFILES[consumer];
  const format = findFormat(defaults.format, kind);
  try {
    const canonical = canonicalize(material, { kind, now });
    const delivery = { canonical, material, formats: format ? [format] : [], options: defaults, encryptsKey: false };
    const [message] = whyRejected([consumer], delivery);
    return message === undefined ? undefined : new Refusal("consumer_would_reject", message);
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/** The `kind` of sync that this drop seems meant for. */
function likelyKind(material: Material): Kind {
  const { certificates, keys, requests } = material;
  if (certificates.length === 0) return requests.length > 0 ? "csr" : "certificate";
  const isOnlyAuthorities = leafCandidates(material).every(({ isCa }) => isCa);
  return isOnlyAuthorities && keys.length === 0 ? "bundle" : "certificate";
}

interface Outcome {
  canonical?: Canonical;
  /** A refusal is the last of them. */
  findings: { code: FindingCode | RefusalCode; message: string }[];
}

function outcome(material: Material, kind: Kind, now: number): Outcome {
  try {
    const canonical = canonicalize(material, { kind, now });
    return { canonical, findings: listFixes(material, canonical) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { findings: [...material.findings, { code: error.code, message: error.message }] };
  }
}

function roleFinder(canonical: Canonical | undefined, path: Certificate[]) {
  const kept = new Set(path);
  return (certificate: Certificate) => {
    if (!canonical) return undefined;
    if (canonical.kind === "bundle") return "bundle";
    if (certificate === path[0]) return "leaf";
    return kept.has(certificate) ? "chain" : "dropped";
  };
}

/** Along the chosen path an issuer is the one that was chosen; elsewhere, the first whose key verifies. */
function issuerFinder(certificates: Certificate[], path: Certificate[]) {
  const chosen = new Map(path.map((certificate, index) => [certificate, path[index + 1]]));
  const bySubject = new Map<string, Certificate[]>();
  for (const certificate of certificates) {
    const namesakes = bySubject.get(certificate.subjectId) ?? [];
    if (namesakes.length < MOST_ISSUERS_TRIED) bySubject.set(certificate.subjectId, [...namesakes, certificate]);
  }
  return (child: Certificate): Certificate | undefined => {
    if (isSelfSigned(child)) return undefined;
    return chosen.get(child) ?? bySubject.get(child.issuerId)?.find((issuer) => isSignedBy(child, issuer));
  };
}
