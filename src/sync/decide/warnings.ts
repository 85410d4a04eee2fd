import { covers, isSelfSigned, named, namesOf } from "../../canon/certificates.ts";
import { cameWithoutIssuer } from "../../canon/fixes.ts";
import { label } from "../../config/references.ts";
import { holdsPart, type Sync } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import { listed } from "../../model/text.ts";
import type { DestinationInput } from "../destinations/driver.ts";
import { type Proposal, storedLeaves } from "../guards/guard.ts";
import { whyPasswordIsLost } from "../guards/key.ts";
import type { Warning } from "../result.ts";
import type { Wanted } from "./decision.ts";
import type { Situation } from "./situation.ts";

const MOST_IGNORED_LEAVES_NAMED = 3;

/** What is doubtful whether or not anything is written. */
export function standingWarnings({ sync, destinations }: Situation, wanted: Wanted): Warning[] {
  const warnings = sourceWarnings(wanted, sync);
  const hasKey = wanted.canonical.kind === "certificate" && wanted.canonical.key;
  for (const input of destinations) {
    if (!hasKey || !holdsPart(input.destination, "key") || !isReadableByAll(input)) continue;
    const message = `${label(input.destination.secret)} holds a private key that every user can read. Set a \`mode\` such as "0640", with a \`group\`.`;
    warnings.push({ code: "key_readable", message });
  }
  return warnings;
}

function isReadableByAll({ destination: { access }, state }: DestinationInput): boolean {
  if (access?.mode !== undefined) return (access.mode & 0o004) !== 0;
  return !isFault(state) && state.snapshot.state === "present" && Boolean(state.snapshot.isWorldReadable);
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
        "the source has both an RSA and an EC certificate, so the newer one is written and they can take turns. " +
        "Choose with `keyType`, or give each a sync of its own.";
      warnings.push({ code: "mixed_key_types", message });
    }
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

const WRITE_CHECKS = [namesDropped, chainMissing, aliasChanged, passwordLost];

/** What is doubtful about writes that no guard holds back. */
export const writeWarnings = (proposal: Proposal): Warning[] =>
  WRITE_CHECKS.flatMap((check) => check(proposal)).map((warning) => ({ ...warning, isAboutOneWrite: true }));

function namesDropped(proposal: Proposal): Warning[] {
  const { canonical } = proposal;
  if (canonical.kind !== "certificate") return [];
  const storedNames = new Set(storedLeaves(proposal).flatMap(namesOf));
  const dropped = [...storedNames].filter((name) => !covers(canonical.leaf, name));
  if (!dropped.length) return [];
  const message = `${named(canonical.leaf)} no longer covers ${listed(dropped, 10)}. Reissue it if those are still served.`;
  return [{ code: "names_dropped", message }];
}

function chainMissing({ isRollback, canonical, material, replacements }: Proposal): Warning[] {
  // A root is not stored, so a leaf that one signed comes back from history without it.
  if (canonical.kind !== "certificate" || isSelfSigned(canonical.leaf) || isRollback) return [];
  const writesChain = replacements.some(({ destination }) => holdsPart(destination, "chain"));
  if (!writesChain || !cameWithoutIssuer(canonical, material)) return [];
  const { leaf } = canonical;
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
    const value = stored.find(({ keystore }) => keystore?.keyAliases.length);
    const alias = value?.keystore?.keyAliases[0];
    const next = destination.alias ?? value?.slot.format.defaultAlias;
    // Java compares aliases without regard to case.
    if (alias === undefined || alias.toLowerCase() === next?.toLowerCase()) return [];
    const message = `the key in ${secret} loses its alias "${alias}". If something asks for the key by that name, set \`alias\`.`;
    return [{ code: "alias_changed", message }];
  });
}

function passwordLost({ replacements }: Proposal): Warning[] {
  const messages = replacements.flatMap((replacement) => whyPasswordIsLost(replacement) ?? []);
  return messages.map((message) => ({ code: "would_lose_password", message }));
}
