// What is doubtful about writes that no guard holds back. Such changes are often meant.
import { canIssue, covers, isIssuedBy, isSelfSigned, named, namesOf } from "../../canon/certificates.ts";
import { cameWithoutIssuer } from "../../canon/fixes.ts";
import { hasPart } from "../../config/sync.ts";
import { allowsPurpose, demandsStapling, isLogged, issuerSerialOf, purposesOf } from "../../decode/x509/extensions.ts";
import { ALIAS, includesAlias } from "../../formats/format.ts";
import type { Certificate } from "../../model/material.ts";
import { DAY, listed, shownName } from "../../model/text.ts";
import { droppedCrossSign, isNamedAsRoot, newPathOf, storedPathOf } from "../guards/chain.ts";
import { isPlaceholder } from "../guards/defects.ts";
import { type Proposal, type StoredSet, storedSetOf } from "../guards/guard.ts";
import { droppedUsages } from "../guards/leaf.ts";
import type { Warning } from "../result.ts";
import { compareIssuers } from "./difference.ts";

const BROWSERS_CURVES = ["EC P-256", "EC P-384"];
/** This limit holds for private CAs too. */
const APPLES_MOST_DAYS = 825;

const WRITE_CHECKS = [
  namesDropped,
  clientRenamed,
  usageDropped,
  clientsDropped,
  chainMissing,
  rootChanged,
  crossSignDropped,
  staleCaFields,
  aliasChanged,
  leafInBundle,
];

export function writeWarnings(proposal: Proposal): Warning[] {
  const set = storedSetOf(proposal);
  return WRITE_CHECKS.flatMap((check) => check(proposal, set)).map((warning) => ({
    ...warning,
    isAboutOneWrite: true,
  }));
}

function namesDropped({ canonical }: Proposal, { leaves }: StoredSet): Warning[] {
  if (canonical.kind !== "certificate") return [];
  const storedNames = new Set(leaves.flatMap(namesOf));
  const dropped = [...storedNames].filter((name) => !covers(canonical.leaf, name));
  if (!dropped.length) return [];
  const message = `${named(canonical.leaf)} no longer covers ${listed(dropped, 10)}. Reissue it if those are still served.`;
  return [{ code: "names_dropped", message }];
}

/** Kubernetes, Kafka and many databases give a client its rights by its subject. A public CA changes that as it likes. */
function clientRenamed({ canonical }: Proposal, { leaves }: StoredSet): Warning[] {
  if (canonical.kind !== "certificate" || isLogged(canonical.leaf)) return [];
  const { leaf } = canonical;
  const isClient = (one: Certificate) => purposesOf(one)?.includes("clientAuth") && !isPlaceholder(one);
  const stored = leaves.find((one) => isClient(one) && one.names.length > 0 && one.subject !== leaf.subject);
  if (!stored || !allowsPurpose(leaf, "clientAuth")) return [];
  const message = `${named(leaf)} no longer has the subject "${stored.subject}". Check the servers that know this client by it.`;
  return [{ code: "names_dropped", message }];
}

function usageDropped({ canonical, replacements }: Proposal, set: StoredSet): Warning[] {
  if (canonical.kind !== "certificate") return [];
  const [leaf, ...issuers] = newPathOf(canonical, set);
  const [dropped, deniedByChain] = [new Set<string>(), new Set<string>()];
  for (const stored of replacements.flatMap((one) => one.stored)) {
    if (!stored.leaf) continue;
    const [storedLeaf, ...storedIssuers] = storedPathOf(stored.leaf, stored.material, set);
    for (const usage of droppedUsages(storedLeaf, leaf)) dropped.add(usage);
    // A CA's own usages limit those of all below it.
    for (const usage of issuers.flatMap((ca) => droppedUsages(storedLeaf, ca))) {
      const wasAllowed = storedIssuers.length > 0 && storedIssuers.every((ca) => allowsPurpose(ca, usage));
      if (wasAllowed && allowsPurpose(leaf, usage)) deniedByChain.add(usage);
    }
  }
  const losses: string[] = [];
  if (dropped.size) losses.push(`no longer has the usage ${listed([...dropped])}`);
  if (deniedByChain.size) losses.push(`has a new chain that does not allow the usage ${listed([...deniedByChain])}`);
  if (!losses.length) return [];
  const message = `${named(canonical.leaf)} ${losses.join(", and ")}. Whatever relies on that needs another certificate.`;
  return [{ code: "usage_dropped", message }];
}

/** A service mesh may want any of these, so they are no `downgrade`. */
function clientsDropped({ canonical }: Proposal, { leaves }: StoredSet): Warning[] {
  if (canonical.kind !== "certificate") return [];
  const { leaf } = canonical;
  const isNew = (has: (one: Certificate) => boolean) => has(leaf) && !leaves.every(has);
  const messages: string[] = [];
  if (isNew(({ keyType, keyAlgorithm }) => keyType !== "rsa" && !BROWSERS_CURVES.includes(keyAlgorithm))) {
    const kind = `a key (${leaf.keyAlgorithm}) that some browsers and other clients do not take`;
    messages.push(`${named(leaf)} has ${kind}, unlike the stored one. Check that all of its peers do.`);
  }
  if (isNew(demandsStapling)) {
    messages.push(
      `${named(leaf)} now demands OCSP stapling, so Firefox rejects a server that does not staple. Check yours.`,
    );
  }
  if (isNew(livesTooLongForApple) && !leaves.some(isPlaceholder)) {
    const days = Math.round((leaf.notAfter - leaf.notBefore) / DAY);
    messages.push(
      `${named(leaf)} is valid for ${days} days, and Apple's clients reject a server's that is valid for over ${APPLES_MOST_DAYS}. Check its lifetime.`,
    );
  }
  return messages.map((message) => ({ code: "usage_dropped", message }));
}

const livesTooLongForApple = (leaf: Certificate): boolean =>
  !leaf.isCa && allowsPurpose(leaf, "serverAuth") && leaf.notAfter - leaf.notBefore > APPLES_MOST_DAYS * DAY;

function rootChanged({ canonical, material, replacements, hasPublicIssuer }: Proposal, set: StoredSet): Warning[] {
  const stored = replacements.flatMap((one) => one.stored).find(({ leaf }) => leaf && !isPlaceholder(leaf));
  if (canonical.kind !== "certificate" || !stored?.leaf) return [];
  const path = newPathOf(canonical, set);
  const storedPath = storedPathOf(stored.leaf, stored.material, set);
  const [top, storedTop] = [path.at(-1), storedPath.at(-1)] as [Certificate, Certificate];
  // A leaf that is stored alone does not show its root, unless a root would sign the new leaf directly too.
  if (storedPath.length === 1 && path.length > 1 && !isNamedAsRoot(storedTop.issuer)) return [];
  const cas = [...material.certificates, ...stored.material.certificates, ...set.chain, ...set.besideNewLeaf];
  const issuers = compareIssuers(top, storedTop, canonical.root ? [canonical.root, ...cas] : cas);
  if (issuers === "same") {
    if (!namesOtherIssue(top, storedTop, cas)) return [];
    const message = `the chain of ${named(canonical.leaf)} may name another issue of the root "${top.issuer}" than the stored one, by its key identifier or serial number. Check that all clients have that issue.`;
    return [{ code: "root_changed", message }];
  }
  if (issuers === "perhaps rebuilt") {
    const message =
      `${named(canonical.leaf)} comes from another key of "${top.subject}" than the stored one, and nothing shows whether ` +
      `the root "${top.issuer}" is new too. Check that all clients trust it, or add it to the source.`;
    return [{ code: "root_changed", message }];
  }
  const isAtHand = canonical.root !== undefined || set.besideNewLeaf.some((ca) => isIssuedBy(top, ca));
  if (path.length === 1 && cameWithoutIssuer(canonical, material) && !isAtHand) {
    // Another name may be only another intermediate's, and `changes` shows it. Nothing else shows another key.
    const message = `${named(canonical.leaf)} comes from another key of "${top.issuer}" than the stored one. If that is a root, check that all clients trust the new one.`;
    return top.issuerId === storedTop.issuerId ? [{ code: "root_changed", message }] : [];
  }
  const other = top.issuer === storedTop.issuer ? "another of that name" : `another, "${storedTop.issuer}"`;
  const isSurelyRoot = isAtHand || isNamedAsRoot(top.issuer) || hasPublicIssuer?.(top);
  const doubt = isSurelyRoot ? "" : " Its name leaves a doubt: if it is an intermediate, add it to the source.";
  const message = `${named(canonical.leaf)} chains to the root "${top.issuer}", and the certificate that it replaces to ${other}. Check that all clients trust the new root.${doubt}`;
  return [{ code: "root_changed", message }];
}

/** A root keeps its name and key when it is reissued, but OpenSSL and Java take only the issue that a chain names. */
function namesOtherIssue(top: Certificate, storedTop: Certificate, cas: Certificate[]): boolean {
  if (top.issuerId !== storedTop.issuerId) return false;
  if (top.authorityKeyId && storedTop.authorityKeyId && top.authorityKeyId !== storedTop.authorityKeyId) return true;
  const [serial, storedSerial] = [issuerSerialOf(top), issuerSerialOf(storedTop)];
  if (!serial || storedSerial) return Boolean(serial) && serial !== storedSerial;
  // Only a root that is older than the stored chain shows that clients have the issue with this serial number.
  return !cas.some((root) => root.serial === serial && isIssuedBy(top, root) && root.notBefore <= storedTop.notBefore);
}

function crossSignDropped({ canonical, replacements, now }: Proposal): Warning[] {
  const withRoot = replacements.filter(({ destination }) => destination.includeRoot && hasPart(destination, "chain"));
  const crossSign = canonical.kind === "certificate" && withRoot.length > 0 && droppedCrossSign(canonical, now);
  if (!crossSign) return [];
  const message =
    `with \`includeRoot\` the chain leaves out the cross-signed ${named(crossSign)}, which clients that know only "${crossSign.issuer}" need. ` +
    "To keep it, add that older root to the source or to `trust`.";
  return [{ code: "cross_sign_dropped", message, secrets: withRoot.map(({ secret }) => secret) }];
}

/** A field that no sync keeps, such as `ca.crt`, that verified the stored leaf and will not verify the new one. */
function staleCaFields({ canonical, replacements, isRollback }: Proposal, set: StoredSet): Warning[] {
  if (canonical.kind !== "certificate") return [];
  const verifies = (cas: Certificate[], path: Certificate[]) =>
    path.some((one) => cas.some((ca) => isIssuedBy(one, ca)));
  const path = newPathOf(canonical, set);
  return replacements.flatMap(({ secret, stored }) => {
    // In place, a rollback takes the CAs beside the leaf back too.
    if (isRollback && stored.some(({ isInPlace }) => isInPlace)) return [];
    const { leaf, material, caFields = [], currentCaFields = [] } = stored.find((value) => value.leaf) ?? {};
    if (!leaf || !material || !caFields.length) return [];
    const storedPath = storedPathOf(leaf, material, set);
    const didVerify = caFields
      .filter(({ certificates }) => verifies(certificates, storedPath))
      .map(({ field }) => field);
    return currentCaFields
      .filter(
        ({ field, certificates, isKept }) => !isKept && didVerify.includes(field) && !verifies(certificates, path),
      )
      .map(({ field }): Warning => {
        const message = `the field "${shownName(field)}" of ${secret} had the CA of the old certificate, and lacks that of the new one. Update it, or add it to \`fields\`.`;
        return { code: "stale_ca_field", message, secrets: [secret] };
      });
  });
}

function chainMissing({ isRollback, canonical, material, replacements }: Proposal, set: StoredSet): Warning[] {
  // A root is not stored, so a leaf that one signed comes back from history without it.
  if (canonical.kind !== "certificate" || isSelfSigned(canonical.leaf) || isRollback) return [];
  const writesChain = replacements.some(({ destination }) => hasPart(destination, "chain"));
  if (!writesChain || !cameWithoutIssuer(canonical, material)) return [];
  const { leaf } = canonical;
  if (set.besideNewLeaf.some((ca) => isIssuedBy(leaf, ca))) return [];
  const address = leaf.issuerUrls.length
    ? ` It is published at ${listed(leaf.issuerUrls)}. To have it fetched, list that host in \`fetchIssuers\`.`
    : "";
  const message =
    `${named(leaf)} is written with an empty chain, which many clients reject. ` +
    `Add its issuer "${leaf.issuer}" to the source.${address}`;
  return [{ code: "chain_missing", message }];
}

/** A Java service may ask its keystore for the key by its alias. */
function aliasChanged({ replacements }: Proposal): Warning[] {
  return replacements.flatMap(({ destination, secret, stored }): Warning[] => {
    const alias = stored.find(({ keystore }) => keystore?.keyAliases.length)?.keystore?.keyAliases[0];
    if (alias === undefined) return [];
    const isKept = destination.alias ? includesAlias([alias], destination.alias) : ALIAS.pattern.test(alias);
    if (isKept) return [];
    const message = `the key in ${secret} loses its alias "${shownName(alias)}". If something asks for the key by that name, correct \`alias\`.`;
    return [{ code: "alias_changed", message, secrets: [secret] }];
  });
}

/** A bundle may pin leaves. But among CAs, a site's certificate is more likely a full chain that was appended whole. */
function leafInBundle({ canonical }: Proposal, set: StoredSet): Warning[] {
  if (canonical.kind !== "bundle" || !canonical.certificates.some(canIssue)) return [];
  const stored = new Set(set.chain.map(({ sha256 }) => sha256));
  const added = canonical.certificates.filter((one) => !canIssue(one) && !stored.has(one.sha256));
  if (!added.length) return [];
  const message = `the bundle gains ${listed(added.map(named))}, which is no CA. Unless it is meant to be pinned, remove it from the source.`;
  return [{ code: "leaf_in_bundle", message }];
}
