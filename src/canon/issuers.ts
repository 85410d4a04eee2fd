import { Refusal } from "../model/errors.ts";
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
    // A root is left out of a chain anyway, but without an intermediate the output would depend on the Node version.
    const unverifiable = issuer.subjectId !== issuer.issuerId && whyUnverifiable(issuer);
    if (unverifiable) throw new Refusal("unsupported", `${unverifiable}. Run certcanon on Node 24 or later.`);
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
