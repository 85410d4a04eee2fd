// An upgrade alone writes nothing. Where release 0.1 made something else of the same source, its result may stay.
import type { Bundle, Canonical, CertificateSet } from "../../canon/canonical.ts";
import { named } from "../../canon/certificates.ts";
import type { Material } from "../../model/material.ts";
import { listed } from "../../model/text.ts";
import type { Warning } from "../result.ts";
import type { Wanted } from "./decision.ts";

export interface EarlierResult {
  canonical: Canonical;
  /** Says how it differs from today's result. Each message follows "SECRET stays as it is: ". */
  warnings: Warning[];
}

/** The results that an earlier release may have stored for this source, other than today's. */
export function earlierResults({ canonical, material }: Wanted): EarlierResult[] {
  if (canonical.kind === "bundle") return withoutNewlyReadCas(canonical, material);
  if (canonical.kind === "csr") return [];
  const today = { canonical, warnings: [] };
  const withEachChain = [today, ...withEarlierChain(canonical)];
  return [...withEachChain.slice(1), ...withEachChain.flatMap((result) => withoutNewlyReadKey(result, material))];
}

interface EarlierSet extends EarlierResult {
  canonical: CertificateSet;
}

function withEarlierChain(set: CertificateSet): EarlierSet[] {
  const chain = set.chain();
  const superseded = set.earlierRuleChain().find(({ sha256 }, index) => sha256 !== chain[index]?.sha256);
  if (!superseded) return [];
  const message = `its chain has ${named(superseded)}, and the source has a later issue of that CA, which the next leaf will get.`;
  return [{ canonical: { ...set, chain: set.earlierRuleChain }, warnings: [{ code: "superseded_issuer", message }] }];
}

function withoutNewlyReadKey({ canonical, warnings }: EarlierSet, { keys }: Material): EarlierSet[] {
  const { key } = canonical;
  if (!key || keys.some(({ spkiSha256, isNewlyRead }) => spkiSha256 === key.spkiSha256 && !isNewlyRead)) return [];
  const message = `it has no private key, and the one in ${key.place} is in a form that earlier releases did not read.`;
  return [{ canonical: { ...canonical, key: undefined }, warnings: [...warnings, { code: "newly_read", message }] }];
}

function withoutNewlyReadCas(bundle: Bundle, material: Material): EarlierResult[] {
  const readBefore = new Set(material.certificates.filter((one) => !one.isNewlyRead).map(({ sha256 }) => sha256));
  const certificates = bundle.certificates.filter(({ sha256 }) => readBefore.has(sha256));
  const added = bundle.certificates.filter(({ sha256 }) => !readBefore.has(sha256));
  if (!added.length || !certificates.length) return [];
  const message = `it lacks ${listed(added.map(named))}, in a form that earlier releases did not read.`;
  return [{ canonical: { kind: "bundle", certificates }, warnings: [{ code: "newly_read", message }] }];
}
