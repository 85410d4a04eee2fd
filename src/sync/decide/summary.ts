// Which certificate stands for a destination in `status`, metrics and expiry warnings.
import type { Canonical } from "../../canon/canonical.ts";
import { buildChain } from "../../canon/chain.ts";
import { type Destination, hasPart } from "../../config/sync.ts";
import type { Certificate } from "../../model/material.ts";
import type { StoredValue } from "../destinations/driver.ts";
import { type Summary, summarize } from "../result.ts";

const MOST_EXPIRED_NAMED = 10;

export function summarizeWanted(canonical: Canonical, destination: Destination, now: number): Summary | undefined {
  if (canonical.kind === "csr") return undefined;
  if (canonical.kind === "bundle") return nextToExpire(canonical.certificates, now);
  const chain = hasPart(destination, "chain") ? canonical.chain() : [];
  return hasPart(destination, "leaf") ? summarizeLeaf(canonical.leaf, chain) : nextToExpire(chain, now);
}

export function summarizeStored(stored: StoredValue[], now: number): Summary | undefined {
  const leaf = stored.find((value) => value.leaf)?.leaf;
  const certificates = stored.flatMap(({ material }) => material.certificates);
  return leaf ? summarizeLeaf(leaf, buildChain(leaf, certificates)) : nextToExpire(certificates, now);
}

const byExpiry = (a: Certificate, b: Certificate): number => a.notAfter - b.notAfter;

function summarizeLeaf(leaf: Certificate, chain: Certificate[]): Summary {
  const [first] = chain.filter(({ notAfter }) => notAfter < leaf.notAfter).sort(byExpiry);
  return { ...summarize(leaf), isLeaf: true, earlierCas: first && [summarize(first)] };
}

/** The copies of a bundle in many namespaces share one list. */
const sortedSummaries = new WeakMap<Certificate[], Summary[]>();

function nextToExpire(certificates: Certificate[], now: number): Summary | undefined {
  const cas = sortedSummaries.get(certificates) ?? certificates.toSorted(byExpiry).map(summarize);
  sortedSummaries.set(certificates, cas);
  const next = cas.find(({ notAfter }) => notAfter >= now) ?? cas.at(-1);
  const expired = cas.filter((one) => one.notAfter < now && one !== next).slice(-MOST_EXPIRED_NAMED);
  return next && { ...next, earlierCas: expired, cas };
}
