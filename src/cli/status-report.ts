import { isFault } from "../model/fault.ts";
import { counted, isoTime, printable } from "../model/text.ts";
import { daysLeft } from "../report/run-events.ts";
import type { Outcome, RunResult } from "../sync/result.ts";
import { drawTable, shortVersion } from "./table.ts";

/** A copy in a namespace that is no longer chosen or, with `unlisted`, why such copies could not be looked for. */
export interface LeftCopy {
  sync: string;
  secret: string;
  unlisted?: string;
}

type Report = ReturnType<typeof statusReport>;
type Row = Report["destinations"][number];

export function statusReport(results: RunResult[], leftCopies: LeftCopy[], now: number) {
  const warnings = results.flatMap(({ sync, warnings }) =>
    warnings.map(({ code, message }) => ({ sync, code, message })),
  );
  return {
    destinations: results.flatMap(({ sync, destinations }) => destinations.map((one) => rowOf(sync, one, now))),
    leftCopies,
    // The table says that a sync is paused.
    warnings: warnings.filter(({ code }) => code !== "paused"),
  };
}

function rowOf(sync: string, outcome: Outcome, now: number) {
  const { secret, version, stored } = outcome;
  const fault = isFault(outcome) ? outcome : undefined;
  return {
    sync,
    secret,
    version: version ?? null,
    subject: stored?.subject ?? null,
    sha256: stored?.sha256 ?? null,
    notAfter: stored ? isoTime(stored.notAfter) : null,
    daysLeft: stored ? daysLeft(stored, now) : null,
    expired: stored !== undefined && stored.notAfter < now,
    expiredCas: stored?.earlierCas?.filter(({ notAfter }) => notAfter < now).map(({ subject }) => subject) ?? [],
    keyDenied: Boolean(outcome.holdsDeniedKey),
    inSync: outcome.outcome === "unchanged",
    outcome: outcome.outcome,
    reason: "reason" in outcome ? outcome.reason : undefined,
    code: fault?.code,
    message: fault?.message,
  };
}

/** The table, and under it the cause of each refusal and warning. */
export function drawStatus({ destinations, leftCopies, warnings }: Report): string {
  const rows = destinations.map((row) => {
    const { sync, secret, version, subject, daysLeft } = row;
    return [sync, secret, version && shortVersion(version), subject, daysLeft, stateOf(row)];
  });
  const notes = new Set<string>();
  for (const { sync, message } of destinations) {
    if (message) notes.add(`${sync}: ${message}`);
  }
  for (const { sync, code, message } of warnings) notes.add(`${sync}: ${code}: ${message}`);
  for (const { sync, secret, unlisted } of leftCopies) {
    if (unlisted) notes.add(`${sync}: copies in other namespaces could not be looked for. ${unlisted}`);
    else rows.push([sync, secret, null, null, null, "left behind: its namespace is no longer chosen"]);
  }
  const lines = drawTable(["SYNC", "SECRET", "VERSION", "SUBJECT", "DAYS LEFT", "STATE"], rows);
  if (notes.size) lines.push("", ...[...notes].map(printable));
  return `${lines.join("\n")}\n`;
}

function stateOf({ inSync, expired, expiredCas, keyDenied, outcome, reason, code }: Row): string {
  const states: string[] = [];
  if (keyDenied) states.push("holds a denied key");
  if (expired) states.push("expired");
  if (inSync && !expired) states.push("in sync");
  if (reason) states.push(`to be ${reason}`);
  if (code) states.push(`${code === "rolled_back" ? "on hold" : outcome}: ${code}`);
  if (outcome === "paused") states.push(outcome);
  if (expiredCas.length) states.push(counted(expiredCas.length, "expired CA"));
  return states.join(", ");
}
