import { covers, named, namesOf } from "../../canon/certificates.ts";
import { listed } from "../../model/text.ts";
import { type Proposal, storedLeaves } from "../guards/guard.ts";
import type { Warning } from "../result.ts";
import type { Wanted } from "./decision.ts";

const MOST_IGNORED_LEAVES_NAMED = 3;

/** What is doubtful about a source, whether or not anything is written. */
export function sourceWarnings({ canonical, material }: Wanted): Warning[] {
  const warnings: Warning[] = [];
  if (canonical.kind === "certificate") {
    for (const { message } of canonical.passedOver.slice(0, MOST_IGNORED_LEAVES_NAMED)) {
      warnings.push({ code: "newer_leaf_ignored", message });
    }
  }
  // A renewal may be in the archive, beside the old files.
  const archive = material.findings.find(({ code }) => code === "archive_skipped");
  if (archive) warnings.push({ code: "archive_skipped", message: `${archive.message}. Unpack it, or \`exclude\` it.` });
  return warnings;
}

/** What is doubtful about a write that no guard holds back. */
export function writeWarnings(proposal: Proposal): Warning[] {
  const { canonical } = proposal;
  if (canonical.kind !== "certificate") return [];
  const storedNames = new Set(storedLeaves(proposal).flatMap(namesOf));
  const dropped = [...storedNames].filter((name) => !covers(canonical.leaf, name));
  if (!dropped.length) return [];
  const message = `${named(canonical.leaf)} no longer covers ${listed(dropped, 10)}. Reissue it if those are still served.`;
  return [{ code: "names_dropped", message, isAboutOneWrite: true }];
}
