// Compares a new leaf with the stored one.
import {
  compareAge,
  covers,
  isIssuedBy,
  isSelfSigned,
  named,
  namesOf,
  subjectAndKey,
} from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import { cameWithoutIssuer } from "../../canon/fixes.ts";
import { allowsPurpose, alternativeNamesOf, isLogged, NAME_TAG, purposesOf } from "../../decode/x509/extensions.ts";
import type { Certificate } from "../../model/material.ts";
import { DAY, HOUR, isoTime, listed } from "../../model/text.ts";
import { isDenied, whyDenied, withKeysOfCertificates } from "../denied-keys.ts";
import { newPathOf, storedPathOf } from "./chain.ts";
import { findNewDefect, isPlaceholder, type Path, whyLessStrict } from "./defects.ts";
import type { Comparison, Guard, Regression } from "./guard.ts";

const LOOPBACK_NAME = /^(localhost(\.localdomain)?|127\.0\.0\.1|[0:]+:1)$/;

export function leafIsValid({ canonical, now }: Pick<Comparison, "canonical" | "now">): Regression[] {
  if (canonical.kind !== "certificate") return [];
  const { leaf } = canonical;
  if (now > leaf.notAfter) {
    const message = `${named(leaf)} expired at ${isoTime(leaf.notAfter)}`;
    return [{ code: "expired", message, fix: "Deliver a renewed one" }];
  }
  if (now < leaf.notBefore) {
    const message = `${named(leaf)} is not valid before ${isoTime(leaf.notBefore)}`;
    return [{ code: "not_yet_valid", message, fix: "The first pass after that writes it" }];
  }
  return [];
}

/** A script that passes the CA's key where the site's belongs gets a valid certificate, and would publish that key. */
export const hasKeyOfItsOwn: Guard = {
  scope: "sync",
  check({ canonical, material }, { stored }, set) {
    if (canonical.kind !== "certificate" || !canonical.key || canonical.leaf.isCa) return [];
    const { leaf, root } = canonical;
    const known = [material, ...stored.map((value) => value.material)].flatMap(({ certificates }) => certificates);
    known.push(...set.chain, ...set.besideNewLeaf, ...(root ? [root] : []));
    // A self-signed placeholder is often marked as a CA too, and the real certificate may keep its key.
    const hasIssued = (ca: Certificate) => known.some((one) => !isSelfSigned(one) && isIssuedBy(one, ca));
    const ca = known.find((one) => one.isCa && one.spkiSha256 === leaf.spkiSha256 && hasIssued(one));
    if (!ca) return [];
    const message = `${named(leaf)} has the private key of the CA "${ca.subject}", which its readers would get. Have it reissued for a key of its own, and treat the CA's as exposed.`;
    return [{ code: "downgrade", message }];
  },
};

/** `denyKeys` may name a key by its certificate's hash, and a reissued certificate may have that key again. */
export const avoidsDeniedKey: Guard = {
  scope: "sync",
  check({ sync, canonical, deniedKeys }, { destination, stored }) {
    if (!sync.deniedKeys.size) return [];
    const hashes = new Set([...sync.deniedKeys, ...(deniedKeys?.get(destination) ?? [])]);
    const certificates = stored.flatMap(({ material }) => material.certificates);
    const message = whyDenied(canonical, withKeysOfCertificates(hashes, certificates));
    return message ? [{ code: "key_denied", message }] : [];
  },
};

export function isNoDowngrade(comparison: Comparison): Regression[] {
  const { canonical, material, stored, set, secret } = comparison;
  if (canonical.kind !== "certificate" || !stored.leaf) return [];
  const storedPath = storedPathOf(stored.leaf, stored.material, set);
  const path = newPathOf(canonical, set);
  const hasIssuer = !cameWithoutIssuer(canonical, material) || set.besideNewLeaf.some((ca) => isIssuedBy(path[0], ca));
  // A missing chain is `chain_incomplete`, and may yet arrive. A root in `trust` is one that the operator chose.
  const skipsRoots = canonical.isTrusted || (storedPath.length > 1 && !hasIssuer);
  const why =
    whyWorse(path, storedPath, comparison, !skipsRoots) ??
    whyNamesAreGarbled(path[0], stored.leaf) ??
    whyWildcardFails(path[0], stored.leaf) ??
    whyPrivateChainIsLessStrict(path, storedPath, comparison) ??
    whyNoClientLeaf(path[0], stored.leaf, `${secret} ${stored.slot?.field}`) ??
    whyEndsAtOnce(path, storedPath, comparison) ??
    whyIssuerEndsSooner(path, storedPath, comparison.now);
  if (!why) return [];
  const message = `${named(canonical.leaf)} ${why}, unlike the certificate in ${secret}`;
  return [{ code: "downgrade", message, fix: "Check how it was issued, and deliver a proper renewal" }];
}

/** A script may put a list, a URL or a port where one host belongs. Dropping a name is often meant, but this is not. */
function whyNamesAreGarbled(leaf: Certificate, stored: Certificate): string | undefined {
  const hosts = alternativeNamesOf(leaf).filter(({ tag }) => tag === NAME_TAG.dns);
  for (const host of hosts.map(({ content }) => content.toString().toLowerCase())) {
    const parts = host.split(/[\s,;:/"']+/).map((part) => part.replace(/\.$/, ""));
    const lost = stored.names.find((name) => parts.includes(name) && !covers(leaf, name));
    if (lost) return `has ${lost} only within the malformed name "${host}"`;
  }
  return undefined;
}

/** Clients take no wildcard for a whole top-level domain, and OpenSSL matches none to a label with an underscore. */
function whyWildcardFails(leaf: Certificate, stored: Certificate): string | undefined {
  const isMatched = (name: string) => /^[a-z\d-]+(\.[^.]+){2,}$/i.test(name);
  const lost = stored.names.find((name) => covers(leaf, name) && !leaf.names.includes(name) && !isMatched(name));
  return lost && `has ${lost} only by a wildcard, which OpenSSL and other clients do not match to that name`;
}

/** A public chain may go on to an old CA that breaks the strict rules, and is trusted further down. */
function whyPrivateChainIsLessStrict(path: Path, storedPath: Path, { hasPublicIssuer }: Comparison) {
  const why = whyLessStrict(path, storedPath);
  return why && hasPublicIssuer && path.some(hasPublicIssuer) ? whyLessStrict([path[0]], storedPath) : why;
}

/** A stored leaf for clients only may be a mistake that the new one mends, unless the name of its place says that it is meant. */
function whyNoClientLeaf(leaf: Certificate, stored: Certificate, place: string): string | undefined {
  const isForClients = !allowsPurpose(stored, "serverAuth") && /client/i.test(place);
  return isForClients && droppedUsages(stored, leaf).includes("clientAuth") ? "lacks the usage clientAuth" : undefined;
}

/** A renewal may be for a shorter time than the stored leaf has left. But one in its own last hours is stale. */
function whyEndsAtOnce(path: Path, storedPath: Path, comparison: Comparison): string | undefined {
  const { now } = comparison;
  const isEnding = ({ notBefore, notAfter }: Certificate) =>
    notAfter - now < Math.max(HOUR, Math.min(DAY, (notAfter - notBefore) / 10));
  const ending = path.find((one) => one.notAfter >= now && isEnding(one));
  if (!ending || storedPath.some(isEnding) || !isUsable(storedPath[0], comparison)) return undefined;
  if (whyWorse(storedPath, path, comparison, true)) return undefined;
  const end = isoTime(ending.notAfter);
  return ending === path[0]
    ? `is about to expire (at ${end})`
    : `has the CA "${ending.subject}" in its chain, which is about to expire (at ${end})`;
}

/** A job may still have the copy of an intermediate from before its CA extended it. One that has ended is `expired`. */
function whyIssuerEndsSooner([leaf, ...issuers]: Path, [, ...storedIssuers]: Path, now: number): string | undefined {
  const isOutlasted = (ca: Certificate) =>
    storedIssuers.some(
      (one) => subjectAndKey(one) === subjectAndKey(ca) && one.issuerId === ca.issuerId && one.notAfter > ca.notAfter,
    );
  const stale = issuers.find((ca) => ca.notAfter >= now && ca.notAfter < leaf.notAfter && isOutlasted(ca));
  return (
    stale &&
    `has an issue of the CA "${stale.subject}" in its chain that expires before it does (at ${isoTime(stale.notAfter)})`
  );
}

export function keepsNames({ canonical, stored, secret }: Comparison): Regression[] {
  if (canonical.kind !== "certificate" || !stored.leaf) return [];
  const { leaf } = canonical;
  const storedNames = namesOf(stored.leaf);
  // Any two sites of a private CA may both list these.
  const ownNames = storedNames.filter((name) => !LOOPBACK_NAME.test(name));
  if ((ownNames.length ? ownNames : storedNames).some((name) => covers(leaf, name))) return [];
  const message = `${named(leaf)} covers ${listed(namesOf(leaf))}, but ${secret} serves ${listed(storedNames)}`;
  return [{ code: "different_names", message, fix: "Check that the right certificate was delivered" }];
}

/** The extended key usages that the new leaf lacks. A leaf that lists none serves every purpose. */
export function droppedUsages(stored: Certificate, leaf: Certificate): string[] {
  if (isPlaceholder(stored)) return [];
  return (purposesOf(stored) ?? ["clientAuth"]).filter((purpose) => !allowsPurpose(leaf, purpose));
}

export function isNoOlder(comparison: Comparison): Regression[] {
  const { canonical, stored, set, secret, settings } = comparison;
  const replaced = stored.leaf;
  if (canonical.kind !== "certificate" || !replaced || compareAge(canonical.leaf, replaced) >= 0) return [];
  const { leaf } = canonical;
  // A stored leaf of another type than `keyType` asks for is no later issue of this one.
  const isOtherType = settings.keyType !== undefined && replaced.keyType !== settings.keyType;
  if (isOtherType || !isUsable(replaced, comparison)) return [];

  // A real certificate is often backdated, and so is older than the placeholder or the mistake before it.
  const storedPath = storedPathOf(replaced, stored.material, set);
  const areRootsComparable = storedPath.length > 1 || isFromStagingCa(replaced);
  if (whyWorse(storedPath, newPathOf(canonical, set), comparison, areRootsComparable)) return [];

  const message = `${named(leaf)}, valid ${lifeOf(leaf)}, is older than the certificate in ${secret}, valid ${lifeOf(replaced)}`;
  return [{ code: "older_than_stored", message, fix: "Put the current one back in the source" }];
}

function isUsable(leaf: Certificate, { now, revoked, settings }: Comparison): boolean {
  const isWithdrawn = revoked?.has(leaf.sha256) || isDenied(leaf, settings.deniedKeys);
  return leaf.notAfter >= now && !leaf.isPrecertificate && !isWithdrawn;
}

const lifeOf = ({ notBefore, notAfter }: Certificate): string => `${isoTime(notBefore)} to ${isoTime(notAfter)}`;

const isFromStagingCa = ({ issuer }: Certificate): boolean => /\b(staging|Fake LE|Pebble)\b/i.test(issuer);

const isFromTestCa = (leaf: Certificate): boolean => isFromStagingCa(leaf) || /\bTest\d*\b/.test(leaf.issuer);

/**
 * A stored value seldom has its root, and may have no chain. So that both sides are judged by the same CAs, each path
 * goes on through those that came with the new leaf.
 */
function completed([leaf, ...issuers]: Path, { canonical, set }: Comparison): Path {
  if (canonical.kind !== "certificate") return [leaf, ...issuers];
  // The path keeps its own CAs, since a reissue of one may have a defect that it has not.
  const isInPath = (ca: Certificate) => issuers.some((one) => subjectAndKey(one) === subjectAndKey(ca));
  const chain = buildChain(leaf, [...issuers, ...canonical.chain().filter((ca) => !isInPath(ca))]);
  const top = chain.at(-1) ?? leaf;
  // A root may be reissued with other constraints, so a stored leaf keeps the copy that was stored with it.
  const storedCas = leaf.sha256 === canonical.leaf.sha256 ? [] : set.chain;
  const roots = [storedCas, canonical.root ?? [], set.besideNewLeaf].flat().filter(isSelfSigned);
  const root = isSelfSigned(top) ? undefined : roots.find((one) => isIssuedBy(top, one));
  return root ? [leaf, ...chain, root] : [leaf, ...chain];
}

/** Completes a sentence about the first leaf, if it is plainly worse than the second. */
function whyWorse(path: Path, otherPath: Path, comparison: Comparison, comparesRoots: boolean): string | undefined {
  const defect = findNewDefect(completed(path, comparison), completed(otherPath, comparison));
  if (defect || !comparesRoots) return defect;

  const { hasPublicIssuer } = comparison;
  // Most renewals keep their chain, and those need not load the roots.
  const isSameChain = path.length > 1 && path.at(-1)?.sha256 === otherPath.at(-1)?.sha256;
  if (!hasPublicIssuer || isSameChain) return undefined;
  const [[leaf], [other]] = [path, otherPath];
  // A leaf that is alone does not show its root, but a public CA logs its leaves. So does a test CA, which says what it is.
  const isEitherAlone = path.length === 1 || otherPath.length === 1;
  const looksPublic = (one: Certificate) => isEitherAlone && isLogged(one) && !isFromStagingCa(one);
  if (path.some(hasPublicIssuer) || (looksPublic(leaf) && (!isFromTestCa(leaf) || isFromTestCa(other))))
    return undefined;
  if (looksPublic(other) || otherPath.some(hasPublicIssuer)) {
    return `comes from "${leaf.issuer}" and has no chain to a root that Node trusts`;
  }
  // The other leaf's root may be private, or newer than Node's list.
  const becomesStaging = isFromStagingCa(leaf) && !isFromStagingCa(other);
  return becomesStaging && !isPlaceholder(other) ? `comes from the staging CA "${leaf.issuer}"` : undefined;
}
