import { issuerSerialOf } from "../decode/x509/extensions.ts";
import type { Certificate } from "../model/material.ts";
import { isSelfSigned, subjectAndKey } from "./certificates.ts";
import { IssuerIndex } from "./issuers.ts";

export interface PathSearch {
  /** The leaf, and any issuers that are already settled. */
  start: Certificate[];
  pool: Certificate[];
  /** Sorts the issuers of one certificate, best first. */
  compareIssuers(a: Certificate, b: Certificate): number;
  /** Whether the path may end at `last`. */
  isComplete(last: Certificate, hasIssuer: boolean): boolean;
}

/** Extends `start` depth first, best issuer first, and gives the first path that is complete. */
export function findPath({ start, pool, compareIssuers, isComplete }: PathSearch): Certificate[] | undefined {
  const index = new IssuerIndex(pool);
  // CAs that all cross-sign each other have factorially many paths, so a CA that led nowhere is not tried again.
  const visited = new Set(start.map(subjectAndKey));
  const isVisited = (issuer: Certificate) => visited.has(subjectAndKey(issuer));

  const path = [...start];
  // For each certificate that the search has put on the path, its issuers that are still to be tried.
  const untried: Certificate[][] = [];
  let last = path.at(-1);
  while (last) {
    const issuers = index.issuersOf(last, isVisited);
    if (isComplete(last, issuers.length > 0)) return path;
    untried.push(withNamedIssueFirst(last, issuers.sort(compareIssuers)));

    // At a dead end, go back to the nearest certificate that has another issuer.
    while (untried.at(-1)?.length === 0) {
      untried.pop();
      path.pop();
    }
    last = untried.at(-1)?.shift();
    if (last) {
      path.push(last);
      visited.add(subjectAndKey(last));
    }
  }
  return undefined;
}

/** A certificate may name the serial number of its intermediate, and OpenSSL then takes no other issue of that. */
function withNamedIssueFirst(child: Certificate, issuers: Certificate[]): Certificate[] {
  const serial = issuers.length > 1 ? issuerSerialOf(child) : undefined;
  const named = issuers.find((issuer) => issuer.serial === serial && !isSelfSigned(issuer));
  return named ? [named, ...issuers.filter((issuer) => issuer !== named)] : issuers;
}
