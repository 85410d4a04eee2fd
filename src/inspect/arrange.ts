// Sorts surveyed values into what belongs together: each site's leaf with its key and chain, each bundle, each request.
import { covers, distinct, isSelfSigned, namesOf, newestFirst } from "../canon/certificates.ts";
import { buildChain } from "../canon/chain.ts";
import { leafCandidates } from "../canon/leaf.ts";
import type { Parts } from "../formats/format.ts";
import { Refusal } from "../model/errors.ts";
import { purposeWordsOf } from "../model/field-names.ts";
import type { Kind } from "../model/kinds.ts";
import type { Certificate, Material, PrivateKey } from "../model/material.ts";
import type { SurveyedValue } from "./survey.ts";

export interface Member<Value extends SurveyedValue = SurveyedValue> {
  value: Value;
  parts: Parts;
  /** Its chain ends with the root. */
  hasRoot: boolean;
}

/** The values that one sync would keep. */
export interface Group<Value extends SurveyedValue = SurveyedValue> {
  kind: Kind;
  /** Absent too from a group of kind certificate whose values are keys alone, locked or damaged. */
  leaf?: Certificate;
  members: Member<Value>[];
}

type Site<Value extends SurveyedValue> = Group<Value> & { leaf: Certificate };

const NO_PARTS: Parts = { leaf: false, chain: false, key: false };

/** Sites come first. The values may be those of several secrets, which `areInOneSecret` then tells apart. */
export function arrange<Value extends SurveyedValue>(
  values: Value[],
  areInOneSecret: (a: Value, b: Value) => boolean = () => true,
): Group<Value>[] {
  const keys = values.flatMap(({ material }) => material.keys);
  const leaves = new Map(values.map((value) => [value, leafOf(value, keys)]));
  const cas = values.filter((value) => !leaves.get(value)).flatMap(({ material }) => material.certificates);
  const sites = distinct([...leaves.values()].filter((leaf) => leaf !== undefined))
    .sort(newestFirst)
    .map((leaf): Site<Value> => {
      const own = values.filter((value) => leaves.get(value)?.sha256 === leaf.sha256);
      return { kind: "certificate", leaf, members: own.map((value) => leafMember(value, leaf)) };
    });

  const others: Group<Value>[] = [];
  const alone = (kind: Kind, value: Value, parts = NO_PARTS) =>
    others.push({ kind, members: [{ value, parts, hasRoot: false }] });
  const rest = values.filter((value) => !leaves.get(value));
  // A key that belongs to a site is placed before any that might pass for that site's wrong key.
  const fitsASite = (value: Value) => Number(sites.some(({ leaf }) => hasKeyOf(value, leaf)));
  for (const value of rest.sort((a, b) => fitsASite(b) - fitsASite(a))) {
    if (value.hasKey || (value.refusal && !value.material.certificates.length)) {
      const parts = { ...NO_PARTS, key: true };
      const site = siteOfKey(value, sites);
      if (site) site.members.push({ value, parts, hasRoot: false });
      else alone("certificate", value, parts);
    } else if (!value.material.certificates.length) {
      alone("csr", value);
    } else if (!joinAsIssuers(value, sites, cas, areInOneSecret)) {
      alone("bundle", value);
    }
  }
  for (const { members } of sites) members.sort((a, b) => values.indexOf(a.value) - values.indexOf(b.value));
  return [...sites, ...others];
}

export function materialOf({ members }: Group): Material {
  const all = members.map(({ value }) => value.material);
  return {
    certificates: all.flatMap(({ certificates }) => certificates),
    keys: all.flatMap(({ keys }) => keys),
    requests: all.flatMap(({ requests }) => requests),
    findings: all.flatMap(({ findings }) => findings),
    skipped: [],
  };
}

const hasKeyOf = ({ material }: SurveyedValue, leaf: Certificate): boolean =>
  material.keys.some(({ spkiSha256 }) => spkiSha256 === leaf.spkiSha256);

/** The certificate that a value is there to serve. Undefined for a list of certificates to trust. */
function leafOf({ material, hasKey, keystore }: SurveyedValue, keys: PrivateKey[]): Certificate | undefined {
  const candidates = leafCandidates({ ...material, keys }).sort(newestFirst);
  const withKey = candidates.find((one) => keys.some(({ spkiSha256 }) => spkiSha256 === one.spkiSha256));
  const [leaf] = candidates;
  if (withKey || hasKey || !leaf) return withKey ?? leaf;

  const certificates = distinct(material.certificates);
  if (leaf.isCa || keystore || (isSelfSigned(leaf) && certificates.length > 1)) return undefined;
  const isOneSite = candidates.every((other) => namesOf(other).some((name) => covers(leaf, name)));
  const isFirst = candidates.includes(certificates[0] as Certificate);
  const isItsChain = () => wholeChain(leaf, certificates).length === certificates.length - 1;
  return isOneSite && (isFirst || isItsChain()) ? leaf : undefined;
}

function leafMember<Value extends SurveyedValue>(value: Value, leaf: Certificate): Member<Value> {
  const { certificates } = value.material;
  const chain = distinct(certificates).length > 1;
  const hasRoot = chain && wholeChain(leaf, certificates).some(isSelfSigned);
  return { value, parts: { leaf: true, chain, key: value.hasKey }, hasRoot };
}

/** A key that fits no leaf is still meant for the only site that lacks one. So is whatever cannot be opened. */
function siteOfKey<Value extends SurveyedValue>(value: Value, sites: Site<Value>[]): Site<Value> | undefined {
  const owner = sites.find(({ leaf }) => hasKeyOf(value, leaf));
  if (owner) return owner;
  const isKeystore = value.refusal !== undefined && value.keystore !== undefined;
  const lacking = sites.filter(({ members }) => isKeystore || !members.some(({ parts }) => parts.key));
  const [site] = lacking;
  if (!site || lacking.length > 1) return undefined;
  // Beside another site, a `jwt_key` is not the wrong key of a `partner_cert`.
  const purposes = purposeWordsOf(value.field ?? "");
  const theirs = site.members.flatMap((member) => purposeWordsOf(member.value.field ?? ""));
  const isOthers = !isKeystore && sites.length > 1 && purposes.length > 0 && theirs.length > 0;
  return isOthers && !purposes.some((word) => theirs.includes(word)) ? undefined : site;
}

/** CAs are part of a site only if they are exactly its chain or its root. Otherwise a rotation would drop some. */
function joinAsIssuers<Value extends SurveyedValue>(
  value: Value,
  sites: Site<Value>[],
  cas: Certificate[],
  areInOneSecret: (a: Value, b: Value) => boolean,
): boolean {
  const [site] = sites;
  // CAs that several sites share must not change when one of them does.
  if (!site || sites.length > 1 || value.refusal || value.layout.container !== "pem") return false;
  // The next chain may have more or fewer elements than this one.
  if (value.array !== undefined) return false;
  const whole = wholeChain(site.leaf, [...materialOf(site).certificates, ...cas]);
  const own = distinct(value.material.certificates);
  const hasExactly = (wanted: Certificate[]) =>
    own.length === wanted.length && wanted.every((one) => own.some(({ sha256 }) => sha256 === one.sha256));
  const neighbours = site.members.filter((member) => areInOneSecret(member.value, value));
  const intermediates = whole.filter((issuer) => !isSelfSigned(issuer));

  if (hasExactly(whole.filter(isSelfSigned))) {
    // A root in a secret of its own is there for clients to trust.
    if (neighbours.length) site.members.push({ value, parts: { ...NO_PARTS, root: true }, hasRoot: false });
    return neighbours.length > 0;
  }
  const hasRoot = !hasExactly(intermediates);
  if (hasRoot && !hasExactly(whole)) return false;
  // One destination has one `includeRoot`.
  if (neighbours.some((member) => member.parts.chain && member.hasRoot !== hasRoot)) return false;
  site.members.push({ value, parts: { ...NO_PARTS, chain: true }, hasRoot });
  return true;
}

/** With the root, where that is among the certificates. */
function wholeChain(leaf: Certificate, certificates: Certificate[]): Certificate[] {
  try {
    return buildChain(leaf, certificates, { includeRoot: certificates.some(isSelfSigned) });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return buildChain(leaf, certificates);
  }
}
