import type { Canonical } from "../../canon/canonical.ts";
import { distinct } from "../../canon/certificates.ts";
import { listFixes } from "../../canon/fixes.ts";
import { holdsPart } from "../../config/sync.ts";
import type { Certificate } from "../../model/material.ts";
import type { StoredValue } from "../destinations/driver.ts";
import { meansTheSame } from "../destinations/equivalence.ts";
import { type Change, summarize } from "../result.ts";
import type { Found, Wanted } from "./decision.ts";

/** What a write does to a destination, for the log and for notifications. */
export function describeChange({ material, canonical }: Wanted, found: Found): Omit<Change, "outcome"> {
  const { destination, version, stored } = found;
  const fixes = listFixes(material, canonical, destination.includeRoot && holdsPart(destination, "chain"));
  return {
    reason: reasonFor(canonical, stored),
    previousVersion: version,
    findings: [...new Set(fixes.map(({ code }) => code))],
    lifted: [],
    about: describeValue(canonical, stored),
  };
}

function reasonFor(canonical: Canonical, stored: StoredValue[]): Change["reason"] {
  if (!stored.length) return "created";
  return stored.every((value) => meansTheSame(value, canonical)) ? "reformatted" : "rotated";
}

function describeValue(canonical: Canonical, stored: StoredValue[]): Change["about"] {
  if (canonical.kind === "certificate") return { kind: "certificate", leaf: summarize(canonical.leaf) };
  if (canonical.kind === "csr") return { kind: "csr", subject: canonical.request.subject };
  const before = distinct(stored.flatMap(({ material }) => material.certificates));
  const after = canonical.certificates;
  const added = stored.length ? subjectsOnlyIn(after, before) : [];
  return { kind: "bundle", certificates: after.length, added, removed: subjectsOnlyIn(before, after) };
}

function subjectsOnlyIn(certificates: Certificate[], others: Certificate[]): string[] {
  const known = new Set(others.map(({ sha256 }) => sha256));
  return certificates.filter(({ sha256 }) => !known.has(sha256)).map(({ subject }) => subject);
}
