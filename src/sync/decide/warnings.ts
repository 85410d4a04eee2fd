import { canIssue, covers, isIssuedBy, isSelfSigned, named, namesOf } from "../../canon/certificates.ts";
import { cameWithoutIssuer } from "../../canon/fixes.ts";
import { label } from "../../config/references.ts";
import { hasPart, type Sync } from "../../config/sync.ts";
import { hasKeyMarker } from "../../decode/salvage.ts";
import { allowsPurpose } from "../../decode/x509/extensions.ts";
import { ALIAS } from "../../formats/format.ts";
import { isFault } from "../../model/fault.ts";
import { isBlank } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { listed, shownName } from "../../model/text.ts";
import type { DestinationInput } from "../destinations/driver.ts";
import { droppedCrossSign, isNamedAsRoot, newPathOf, storedPathOf } from "../guards/chain.ts";
import { isPlaceholder } from "../guards/defects.ts";
import { type Proposal, type StoredSet, storedSetOf } from "../guards/guard.ts";
import { droppedUsages } from "../guards/leaf.ts";
import type { Warning } from "../result.ts";
import type { Wanted } from "./decision.ts";
import { fieldWarnings } from "./field-warnings.ts";
import type { Situation } from "./situation.ts";

const MOST_IGNORED_LEAVES_NAMED = 3;

/** What is doubtful whether or not anything is written. */
export function standingWarnings({ sync, destinations }: Situation, wanted: Wanted): Warning[] {
  const warnings = [...sourceWarnings(wanted, sync), ...destinations.flatMap(fieldWarnings)];
  const hasKey = wanted.canonical.kind === "certificate" && wanted.canonical.key;
  for (const input of destinations) {
    if (!hasKey || !hasPart(input.destination, "key") || !isReadableByAll(input)) continue;
    const secret = label(input.destination.secret);
    const message = `${secret} contains a private key that every user can read. Set a \`mode\` such as "0640", with a \`group\`.`;
    warnings.push({ code: "key_readable", message, secrets: [secret] });
  }
  return warnings;
}

/** A file that gets its first key loses its access for others. */
function isReadableByAll({ destination: { access }, state }: DestinationInput): boolean {
  if (access?.mode !== undefined) return (access.mode & 0o004) !== 0;
  if (isFault(state) || state.snapshot.state !== "present" || !state.snapshot.isWorldReadable) return false;
  const { content } = state.snapshot;
  return Buffer.isBuffer(content) && !isBlank(content) && (hasKeyMarker(content) || !content.includes("-----BEGIN"));
}

function sourceWarnings({ canonical, material }: Wanted, sync: Sync): Warning[] {
  const warnings: Warning[] = [];
  for (const secret of sync.inNoNamespace ?? []) {
    const message = `${secret} goes nowhere, since its store chooses no namespace. Label one, or check \`namespaceSelector\`.`;
    warnings.push({ code: "no_namespace", message });
  }
  if (canonical.kind === "certificate") {
    for (const { message } of canonical.passedOver.slice(0, MOST_IGNORED_LEAVES_NAMED)) {
      warnings.push({ code: "newer_leaf_ignored", message });
    }
    if (canonical.hasMixedKeyTypes) {
      const message =
        "the source has both an RSA and an EC certificate, so the stored type stays until its certificate expires. " +
        "Choose with `keyType`, or give each a sync of its own.";
      warnings.push({ code: "mixed_key_types", message });
    }
  }
  if (material.distrusted) {
    const message = `the source marks ${listed(material.distrusted.map(named))} as distrusted, so that is left out. Remove it from the source.`;
    warnings.push({ code: "distrusted_ca", message });
  }
  // A renewal may be in the archive, beside the old files.
  const archive = material.findings.find(({ code }) => code === "archive_skipped");
  if (archive) warnings.push({ code: "archive_skipped", message: `${archive.message}. Unpack it, or \`exclude\` it.` });
  const unread = material.findings.find(({ code }) => code === "material_skipped");
  if (unread) {
    const message = `${unread.message}, so it was not read. Put it in one string, or \`exclude\` the file.`;
    warnings.push({ code: "material_skipped", message });
  }
  return warnings;
}

const WRITE_CHECKS = [
  namesDropped,
  usageDropped,
  chainMissing,
  rootChanged,
  crossSignDropped,
  staleCaFields,
  aliasChanged,
  leafInBundle,
];

/** What is doubtful about writes that no guard holds back. */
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

function usageDropped({ canonical, replacements }: Proposal, set: StoredSet): Warning[] {
  if (canonical.kind !== "certificate") return [];
  const [leaf, ...issuers] = newPathOf(canonical, set);
  const dropped = new Set<string>();
  for (const stored of replacements.flatMap((one) => one.stored)) {
    if (!stored.leaf) continue;
    const [storedLeaf, ...storedIssuers] = storedPathOf(stored.leaf, stored.material, set);
    for (const usage of droppedUsages(storedLeaf, leaf)) dropped.add(usage);
    // A CA's own usages limit those of all below it.
    for (const usage of issuers.flatMap((ca) => droppedUsages(storedLeaf, ca))) {
      const wasAllowed = storedIssuers.length > 0 && storedIssuers.every((ca) => allowsPurpose(ca, usage));
      if (wasAllowed && allowsPurpose(leaf, usage)) dropped.add(`${usage}, which its new chain does not allow`);
    }
  }
  if (!dropped.size) return [];
  const message = `${named(canonical.leaf)} no longer has the usage ${listed([...dropped])}. Whatever relies on that needs another certificate.`;
  return [{ code: "usage_dropped", message }];
}

function rootChanged({ canonical, material, replacements, hasPublicIssuer }: Proposal, set: StoredSet): Warning[] {
  const stored = replacements.flatMap((one) => one.stored).find(({ leaf }) => leaf && !isPlaceholder(leaf));
  if (canonical.kind !== "certificate" || !stored?.leaf) return [];
  const path = newPathOf(canonical, set);
  const storedPath = storedPathOf(stored.leaf, stored.material, set);
  const [top, storedTop] = [path.at(-1), storedPath.at(-1)] as [Certificate, Certificate];
  // A leaf that is stored alone does not show its root, unless a root would sign the new leaf directly too.
  if (storedPath.length === 1 && path.length > 1) return [];
  if (haveOneIssuer(top, storedTop, canonical.root)) return [];
  if (path.length === 1 && cameWithoutIssuer(canonical, material)) {
    // Another name may be only another intermediate's, and `changes` shows it. Nothing else shows another key.
    const message = `${named(canonical.leaf)} comes from another key of "${top.issuer}" than the stored one. If that is a root, check that all clients trust the new one.`;
    return top.issuerId === storedTop.issuerId ? [{ code: "root_changed", message }] : [];
  }
  const other = top.issuer === storedTop.issuer ? "another of that name" : `another, "${storedTop.issuer}"`;
  const isAtHand = canonical.root !== undefined || set.besideNewLeaf.some((ca) => isIssuedBy(top, ca));
  const isSurelyRoot = isAtHand || isNamedAsRoot(top.issuer) || hasPublicIssuer?.(top);
  const doubt = isSurelyRoot ? "" : " Its name leaves a doubt: if it is an intermediate, add it to the source.";
  const message = `${named(canonical.leaf)} chains to the root "${top.issuer}", and the stored one to ${other}. Check that all clients trust the new root.${doubt}`;
  return [{ code: "root_changed", message }];
}

/** A new root may have the old one's name. Its key shows in the root itself, or else in the key identifiers. */
function haveOneIssuer(a: Certificate, b: Certificate, root?: Certificate): boolean {
  if (root && isIssuedBy(a, root)) return isIssuedBy(b, root);
  const haveOtherKeys = a.authorityKeyId && b.authorityKeyId && a.authorityKeyId !== b.authorityKeyId;
  return a.issuerId === b.issuerId && !haveOtherKeys;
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

/** Another writer's field, such as `ca.crt`, that verified the stored leaf and will not verify the new one. */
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
      .filter(({ field, certificates }) => didVerify.includes(field) && !verifies(certificates, path))
      .map(({ field }): Warning => {
        const message = `the field "${shownName(field)}" of ${secret} has the CA of the old certificate, and not of the new one. Update it. If no sync keeps it, add it to \`fields\`.`;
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
    // Java compares aliases without regard to case.
    const isKept = destination.alias
      ? alias.toLowerCase() === destination.alias.toLowerCase()
      : ALIAS.pattern.test(alias);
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
