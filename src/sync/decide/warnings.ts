import { named } from "../../canon/certificates.ts";
import { label } from "../../config/references.ts";
import { hasPart, type Sync } from "../../config/sync.ts";
import { hasKeyMarker } from "../../decode/salvage.ts";
import { isFault } from "../../model/fault.ts";
import { isBlank } from "../../model/fields.ts";
import { listed } from "../../model/text.ts";
import type { DestinationInput } from "../destinations/driver.ts";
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
