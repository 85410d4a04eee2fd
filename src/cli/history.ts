import { loadConfig } from "../config/load.ts";
import { hasPlaceholder } from "../config/template.ts";
import { type DestinationHistory, readHistory, type VersionReport } from "../history/history.ts";
import { UsageError } from "../model/errors.ts";
import { isFault, toError } from "../model/fault.ts";
import { counted, listed, printable } from "../model/text.ts";
import { connect } from "../sync/connect.ts";
import type { VersionState } from "../sync/versions/lineage.ts";
import type { Io } from "../system/io.ts";
import { printJson } from "./json.ts";
import { selectSyncs } from "./select.ts";

const STATE_NAMES: Record<VersionState, string> = {
  accepted: "accepted",
  taken_back: "taken back",
  pending: "not accepted yet",
  refused: "refused",
  staged: "staged, never current",
  unknown: "not known to be accepted",
};

export async function history(options: { config: string; only: string; json?: boolean }, io: Io): Promise<number> {
  if (hasPlaceholder(options.only)) throw new UsageError("--only takes the name of a single sync, not of a pattern.");
  const config = await loadConfig(options.config);
  const connection = await connect(config);
  try {
    const { syncs, unresolved } = await selectSyncs(config, connection.open, [options.only]);
    const fault = unresolved[0]?.destinations[0];
    if (isFault(fault)) throw toError(fault);
    const destinations = syncs[0] ? await readHistory(syncs[0], connection) : [];
    if (options.json) printJson({ destinations }, io);
    else io.stdout.write(destinations.map(drawHistory).join("\n"));
    return destinations.some(({ code }) => code) ? 1 : 0;
  } finally {
    await connection.stores.close();
  }
}

function drawHistory({ secret, versions, hasHistory, code, message }: DestinationHistory): string {
  const lines = [secret, ...versions.flatMap(drawVersion)];
  if (message) lines.push(`  ${message}`);
  if (!code && !versions.length) lines.push("  It does not exist yet.");
  if (!code && !hasHistory) lines.push("  This store gives no earlier versions back.");
  return `${lines.map(printable).join("\n")}\n`;
}

function drawVersion(report: VersionReport): string[] {
  const { version, writtenAt, subject, notAfter, issuer, spkiSha256, certificates, problem, refusal } = report;
  const tags = Object.entries({ current: report.current, "on hold": report.held, "denied key": report.keyDenied });
  const heading = [
    `version ${version}`,
    STATE_NAMES[report.state],
    writtenAt && `written ${writtenAt}`,
    ...tags.map(([tag, applies]) => applies && tag),
  ];
  const details: string[] = [];
  if (refusal) details.push(`${refusal.code}: ${refusal.message}`);
  else if (problem) details.push(`cannot be read whole: ${problem}`);
  if (!problem && !refusal && !subject && !certificates && !spkiSha256) details.push("no certificate material");
  if (subject) details.push(notAfter ? `${subject}, valid to ${notAfter.slice(0, 10)}, issued by ${issuer}` : subject);
  if (!subject && certificates) details.push(counted(certificates, "certificate"));
  if (spkiSha256) details.push(`key ${spkiSha256}`);
  if (report.changes) details.push(...describeChanges(report.changes, report.usagesDropped));
  return [`  ${heading.filter(Boolean).join(", ")}`, ...details.map((line) => `    ${line}`)];
}

function describeChanges(changes: NonNullable<VersionReport["changes"]>, usagesDropped: string[]): string[] {
  const lines: string[] = [];
  if ("added" in changes) {
    if (changes.added.length) lines.push(`added ${listed(changes.added)}`);
    if (changes.removed.length) lines.push(`removed ${listed(changes.removed)}`);
  } else {
    const { subject, issuer, root, keyAlgorithm, keyType = keyAlgorithm, names, notAfter, key, sha256 } = changes;
    for (const [what, change] of Object.entries({ subject, issuer, root, "key type": keyType, names, end: notAfter })) {
      if (!change) continue;
      const [from, to] = [change.from, change.to].map((side) => [side].flat().join(" "));
      lines.push(`${what} changed from ${from} to ${from === to ? "another of that name" : to}`);
    }
    if (usagesDropped.length) lines.push(`no longer has the usage ${listed(usagesDropped)}`);
    if (key === "new") lines.push("the key changed");
    if (sha256 && !lines.length) lines.push("reissued with the same issuer, key, names and end");
  }
  return lines.length ? lines : ["the same certificates as the accepted version before it"];
}
