// What `status` prints for programs: JSON, and the inventory as CSV.
import { isFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { isoTime } from "../model/text.ts";
import type { Orphan } from "../report/orphans.ts";
import { isOutage, type Problem, secretsOf, severityOf } from "../report/problem.ts";
import { type Contents, daysLeft } from "../report/run-problems.ts";
import type { Outcome, RunResult, Summary } from "../sync/result.ts";
import { drawCsv } from "./table.ts";

/** All that the checks found. */
export interface Survey {
  results: RunResult[];
  orphans: Orphan[];
  problems: Problem[];
  /** How many syncs have a write that the outbox has yet to announce. */
  unannounced?: number;
  now: number;
}

export type StatusReport = ReturnType<typeof statusReport>;

export function statusReport({ results, orphans, problems, now }: Survey) {
  const warnings = results.flatMap(({ sync, warnings }) =>
    warnings.map(({ code, message }) => ({ sync, code, message })),
  );
  return {
    problems: worstFirst(problems).flatMap(problemEntries),
    rotations: results.flatMap(({ sync, rotation = [] }) =>
      rotation.map(({ until, ...ca }) => ({ sync, ...ca, until: until === undefined ? null : isoTime(until) })),
    ),
    destinations: results.flatMap(({ sync, destinations }) =>
      destinations.map((one) => destinationEntry(sync, one, now)),
    ),
    orphans: orphans.map((orphan) => inventoryEntry(orphan.sync, orphan, now)),
    leftCopies: orphans.filter(({ isLeftCopy }) => isLeftCopy).map(({ sync, secret }) => ({ sync, secret })),
    warnings: warnings.filter(({ code }) => code !== "paused"),
  };
}

/** Outages, then other errors, then warnings. Within each, the certificate that ends first comes first. */
export function worstFirst(problems: Problem[]): Problem[] {
  const rank = (problem: Problem) => (isOutage(problem) ? 0 : 1) + (severityOf(problem) === "error" ? 0 : 1);
  const end = ({ certificate }: Problem) => certificate?.notAfter ?? Number.MAX_SAFE_INTEGER;
  return problems.toSorted((a, b) => rank(a) - rank(b) || end(a) - end(b));
}

/** One entry for each destination that has the problem. */
function problemEntries(problem: Problem) {
  const { sync, code, message, endpoint, receiver } = problem;
  const entry = { sync, code, severity: severityOf(problem), message, address: endpoint?.address, receiver };
  const secrets = secretsOf(problem);
  return (secrets.length ? secrets : [undefined]).map((secret) => ({ ...entry, secret }));
}

function certificateEntry(certificate: Summary | undefined, now: number) {
  return {
    subject: certificate?.subject ?? null,
    names: certificate?.names ?? [],
    issuer: certificate?.issuer ?? null,
    serial: certificate?.serial ?? null,
    keyAlgorithm: certificate?.keyAlgorithm ?? null,
    spkiSha256: certificate?.spkiSha256 ?? null,
    sha256: certificate?.sha256 ?? null,
    notBefore: certificate ? isoTime(certificate.notBefore) : null,
    notAfter: certificate ? isoTime(certificate.notAfter) : null,
    daysLeft: certificate ? daysLeft(certificate, now) : null,
  };
}

/** The copies of a bundle share their list of CAs, and so its entries. */
const caEntries = new WeakMap<Summary[], ReturnType<typeof certificateEntry>[]>();

function caEntriesOf(cas: Summary[] | undefined, now: number) {
  if (!cas) return [];
  const entries = caEntries.get(cas) ?? cas.map((ca) => certificateEntry(ca, now));
  caEntries.set(cas, entries);
  return entries;
}

function inventoryEntry(sync: string, { secret, version, writtenAt, stored, hasDeniedKey }: Contents, now: number) {
  return {
    sync,
    secret,
    version: version ?? null,
    writtenAt: writtenAt === undefined ? null : isoTime(writtenAt),
    ...certificateEntry(stored, now),
    cas: caEntriesOf(stored?.cas, now),
    expired: stored !== undefined && stored.notAfter < now,
    expiredCas: stored?.earlierCas?.filter(({ notAfter }) => notAfter < now).map(({ subject }) => subject) ?? [],
    keyDenied: Boolean(hasDeniedKey),
  };
}

function destinationEntry(sync: string, outcome: Outcome, now: number) {
  const fault = isFault(outcome) ? outcome : undefined;
  return Object.assign(inventoryEntry(sync, outcome, now), {
    inSync: outcome.outcome === "unchanged",
    outcome: outcome.outcome,
    reason: "reason" in outcome ? outcome.reason : undefined,
    code: fault?.code,
    message: fault?.message,
  });
}

const CSV_COLUMNS = [
  "sync",
  "secret",
  "version",
  "writtenAt",
  "subject",
  "names",
  "issuer",
  "serial",
  "keyAlgorithm",
  "spkiSha256",
  "sha256",
  "notBefore",
  "notAfter",
  "daysLeft",
] as const;

/** A bundle or a chain has a row for each of its certificates. */
export function inventoryCsv(report: StatusReport): string {
  const problemsAt = problemLookup(report);
  const rows = [...report.destinations, ...report.orphans].flatMap((entry) => {
    const codes = [...new Set(problemsAt(entry).map(({ code }) => code))].join(" ");
    return (entry.cas.length ? entry.cas.map((ca) => ({ ...entry, ...ca })) : [entry]).map((row) => [
      ...CSV_COLUMNS.map((column) => (column === "names" ? row.names.join(" ") : row[column])),
      codes,
    ]);
  });
  return drawCsv([...CSV_COLUMNS, "problems"], rows);
}

/** Gives a destination's own problems, and those of its sync as a whole. */
export function problemLookup({ problems }: StatusReport) {
  const keyOf = (sync?: string, secret?: string) => JSON.stringify([sync, secret]);
  const byKey = groupBy(problems, ({ sync, secret }) => [keyOf(sync, secret)]);
  return ({ sync, secret }: { sync: string; secret: string }) => [
    ...(byKey.get(keyOf(sync, secret)) ?? []),
    ...(byKey.get(keyOf(sync)) ?? []),
  ];
}
