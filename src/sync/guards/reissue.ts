// A CA that is issued again with its name and key verifies the same leaves, unless its new certificate is unfit for that.
import { canIssue, isIssuedBy, isSelfSigned, isValidAt, named, subjectAndKey } from "../../canon/certificates.ts";
import { groupBy } from "../../model/group.ts";
import type { Certificate } from "../../model/material.ts";
import { isoTime } from "../../model/text.ts";
import { findNewDefect, findNewDefectOfCa, type Path } from "./defects.ts";
import type { Comparison, Regression } from "./guard.ts";

const FIX = "Deliver a sound certificate of that CA, or the stored one";

export interface Reissue {
  stored: Certificate;
  /** What takes its place. There is at least one. */
  issues: Certificate[];
}

/** The CAs that work now, and that a bundle would have only in other issues. */
export function findReissues(stored: Certificate[], next: Certificate[], now: number): Reissue[] {
  const byCa = groupBy(next, (one) => [subjectAndKey(one)]);
  return stored.flatMap((ca) => {
    const issues = byCa.get(subjectAndKey(ca)) ?? [];
    const isReplaced = issues.length > 0 && issues.every(({ sha256 }) => sha256 !== ca.sha256);
    return isReplaced && isValidAt(ca, now) && canIssue(ca) ? { stored: ca, issues } : [];
  });
}

export function keepsCasFit({ canonical, stored, secret, now }: Comparison): Regression[] {
  if (canonical.kind !== "bundle") return [];
  function whyUnfit(issue: Certificate, ca: Certificate): Regression | undefined {
    const takesPlace = `${named(issue)} would replace that CA's certificate in ${secret}, and`;
    if (issue.notBefore > now) {
      const message = `${takesPlace} is not valid before ${isoTime(issue.notBefore)}`;
      return { code: "not_yet_valid", message, fix: "The first pass after that writes it" };
    }
    if (issue.notAfter < now)
      return { code: "expired", message: `${takesPlace} expired at ${isoTime(issue.notAfter)}`, fix: FIX };
    const defect = findNewDefectOfCa(issue, ca);
    return defect ? { code: "downgrade", message: `${takesPlace} ${defect}`, fix: FIX } : undefined;
  }
  return findReissues(stored.material.certificates, canonical.certificates, now).flatMap(({ stored, issues }) => {
    const faults = issues.map((issue) => whyUnfit(issue, stored));
    return faults.every(Boolean) ? (faults[0] ?? []) : [];
  });
}

/** New constraints may be meant, so they are a defect only where they exclude a leaf. `path` lacks its root. */
export function whyReissueExcludes([leaf, ...chain]: Path, { stored, issues }: Reissue): string | undefined {
  const isRoot = isSelfSigned(stored) && isIssuedBy(chain.at(-1) ?? leaf, stored);
  const cas = isRoot ? [...chain, stored] : chain;
  const pathWith = (issue: Certificate): Path => [leaf, ...cas.map((ca) => (ca.sha256 === stored.sha256 ? issue : ca))];
  const defects = issues.map((issue) => findNewDefect(pathWith(issue), pathWith(stored)));
  return defects.every(Boolean) ? defects[0] : undefined;
}
