import type { Canonical } from "../../canon/canonical.ts";
import { distinct, isIssuedBy } from "../../canon/certificates.ts";
import { listFixes } from "../../canon/fixes.ts";
import { hasPart } from "../../config/sync.ts";
import type { Certificate } from "../../model/material.ts";
import type { StoredValue } from "../destinations/driver.ts";
import { meansTheSame } from "../destinations/equivalence.ts";
import { type Change, summarize } from "../result.ts";
import type { Found, Wanted } from "./decision.ts";
import { compareBundles, compareSets, viewOfStored } from "./difference.ts";
import type { Situation } from "./situation.ts";

type HasIssuer = (certificate: Certificate) => boolean;

/** What a write does to a destination, for the log and for notifications. */
export function describeChange(
  { material, canonical }: Wanted,
  found: Found,
  { hasPublicIssuer, isRollback }: Pick<Situation, "hasPublicIssuer" | "isRollback"> = {},
): Omit<Change, "outcome"> {
  const { destination, version, storedVersion, stored } = found;
  const wantsRoot = destination.includeRoot && hasPart(destination, "chain");
  const fixes = listFixes(
    material,
    canonical,
    wantsRoot && canonical.kind === "certificate" && Boolean(canonical.root),
  );
  const casBeside = stored.flatMap(({ currentCaFields = [] }) => currentCaFields.flatMap((one) => one.certificates));
  const hasIssuerBeside = canonical.kind === "certificate" && casBeside.some((ca) => isIssuedBy(canonical.leaf, ca));
  // A leaf that is stored by itself has its CAs elsewhere, and what a rollback brings back has been judged before.
  const needsIssuers = hasPart(destination, "chain") && !hasIssuerBeside && !isRollback;
  const findings = fixes.filter(({ code }) => code !== "issuer_missing" || needsIssuers);
  const codes = [...new Set(findings.map(({ code }) => code))];
  if (canonical.kind === "certificate" && stored.some(({ leaf }) => leaf && reusesSerial(canonical.leaf, leaf))) {
    codes.push("serial_reused");
  }
  if (hasPart(destination, "chain") && !isRollback && hasUnverifiedIssuer(canonical, stored, hasPublicIssuer)) {
    codes.push("issuer_unverified");
  }
  return {
    reason: reasonFor(canonical, stored),
    previousVersion: storedVersion ?? version,
    findings: codes,
    lifted: [],
    about: describeValue(canonical, found),
  };
}

/** Each CA of a chain has verified the one below it, but only a root can verify the topmost. */
function hasUnverifiedIssuer(canonical: Canonical, stored: StoredValue[], hasPublicIssuer?: HasIssuer): boolean {
  if (canonical.kind !== "certificate" || canonical.root || canonical.isTrusted || !stored.length) return false;
  const chain = canonical.chain();
  const top = chain.at(-1);
  const known = stored.flatMap(({ material, currentCaFields = [] }) => [material, ...currentCaFields]);
  const cas = known.flatMap(({ certificates }) => certificates);
  if (!top || cas.some((ca) => ca.sha256 === top.sha256 || isIssuedBy(top, ca))) return false;
  return !chain.some((ca) => hasPublicIssuer?.(ca));
}

const reusesSerial = (leaf: Certificate, earlier: Certificate): boolean =>
  leaf.serial === earlier.serial &&
  leaf.issuerId === earlier.issuerId &&
  leaf.sha256 !== earlier.sha256 &&
  !earlier.isPrecertificate;

function reasonFor(canonical: Canonical, stored: StoredValue[]): Change["reason"] {
  if (!stored.length) return "created";
  return stored.every((value) => meansTheSame(value, canonical)) ? "reformatted" : "rotated";
}

function describeValue(canonical: Canonical, { stored }: Found): Change["about"] {
  const isFirst = !stored.length;
  switch (canonical.kind) {
    case "csr":
      return { kind: "csr", subject: canonical.request.subject };
    case "certificate": {
      const { leaf } = canonical;
      const after = { leaf, chain: canonical.chain(), key: leaf.spkiSha256 };
      const changes = isFirst ? undefined : compareSets(viewOfStored(stored), after);
      return { kind: "certificate", leaf: summarize(leaf), changes };
    }
    case "bundle": {
      const before = distinct(stored.flatMap(({ material }) => material.certificates));
      const changes = isFirst ? undefined : compareBundles(before, canonical.certificates);
      return { kind: "bundle", certificates: canonical.certificates.length, changes };
    }
  }
}
