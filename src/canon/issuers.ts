import { Refusal } from "../model/errors.ts";
import { groupBy } from "../model/group.ts";
import type { Certificate } from "../model/material.ts";
import { canIssue, isSelfSigned, isSignedBy, whyUnverifiable } from "./certificates.ts";

/** Failed signature checks that are allowed beyond one for each CA certificate. Only a pool built to be slow needs more. */
const SPARE_SIGNATURE_CHECKS = 500;

/** The certificates of one CA. Reissued and cross-signed ones share its subject and key. */
type Authority = [Certificate, ...Certificate[]];

/** Finds who signed a certificate, with work that grows no faster than the pool. */
export class IssuerIndex {
  readonly #bySubjectAndKey = new Map<string, Map<string, Authority>>();
  #failuresLeft = SPARE_SIGNATURE_CHECKS;

  constructor(pool: Certificate[]) {
    for (const certificate of pool) {
      if (canIssue(certificate)) this.#add(certificate);
    }
  }

  /** The certificates of the CA that issued `child`, unless that CA `isExcluded`. None if `child` is self-signed. */
  issuersOf(child: Certificate, isExcluded: (issuer: Certificate) => boolean): Certificate[] {
    const sameName = this.#bySubjectAndKey.get(child.issuerId);
    if (!sameName || isSelfSigned(child)) return [];
    let issuers: Certificate[] = [];
    for (const authority of sameName.values()) {
      const [first] = authority;
      if (!isExcluded(first) && this.#verifies(child, first)) issuers = issuers.concat(authority);
    }
    return issuers;
  }

  #add(certificate: Certificate): void {
    let byKey = this.#bySubjectAndKey.get(certificate.subjectId);
    if (!byKey) {
      byKey = new Map();
      this.#bySubjectAndKey.set(certificate.subjectId, byKey);
    }
    const authority = byKey.get(certificate.spkiSha256);
    if (authority) authority.push(certificate);
    else byKey.set(certificate.spkiSha256, [certificate]);
    this.#failuresLeft++;
  }

  #verifies(child: Certificate, issuer: Certificate): boolean {
    if (isSignedBy(child, issuer)) return true;
    if (this.#failuresLeft === 0) {
      throw new Refusal(
        "too_large",
        `the source contains too many different CAs named "${issuer.subject}" to build a chain. Remove those not needed.`,
      );
    }
    this.#failuresLeft--;
    return false;
  }
}

/** Without an intermediate that only a newer Node can verify with, the output would depend on the Node version. */
export function requireVerifiableIssuers(leaf: Certificate, certificates: Certificate[]): void {
  // A root is left out of a chain anyway.
  const intermediates = certificates.filter((one) => canIssue(one) && one.subjectId !== one.issuerId);
  if (!intermediates.some(whyUnverifiable)) return;
  const names = issuerNamesAbove([leaf], intermediates);
  const why = intermediates.map((one) => names.has(one.subjectId) && whyUnverifiable(one)).find(Boolean);
  if (why) throw new Refusal("unsupported", `${why}.`);
}

/** The names of the CAs on any path upward from these leaves. */
export function issuerNamesAbove(leaves: Certificate[], cas: Certificate[]): Set<string> {
  const bySubject = groupBy(cas, ({ subjectId }) => [subjectId]);
  const names = new Set(leaves.map(({ issuerId }) => issuerId));
  for (const name of names) {
    for (const { issuerId } of bySubject.get(name) ?? []) names.add(issuerId);
  }
  return names;
}
