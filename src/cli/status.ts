import { loadConfig } from "../config/load.ts";
import { certificatesIn, daysLeft } from "../events/run-events.ts";
import { counted, DAY, isoTime, printable } from "../model/text.ts";
import { connect } from "../sync/connect.ts";
import { isFault, type Outcome, type RunResult } from "../sync/result.ts";
import { runPass } from "../sync/schedule/pass.ts";
import { SyncQueue } from "../sync/schedule/queue.ts";
import type { Io } from "../system/io.ts";
import { selectSyncs } from "./select.ts";
import { drawTable, shortVersion } from "./table.ts";

interface Options {
  config: string;
  json?: boolean;
  only?: string[];
  /** In days. */
  expiringWithin?: number;
}

type Row = ReturnType<typeof rowOf>;

/** A dry run, shown as what each destination holds. */
export async function status(options: Options, io: Io): Promise<number> {
  const config = await loadConfig(options.config);
  const connection = await connect(config);
  const { syncs, unresolved } = await selectSyncs(config, connection.open, options.only);
  const queue = new SyncQueue(connection, { concurrency: config.concurrency, onWritten() {}, onFinished() {} });
  const results = await runPass(queue, syncs, { trigger: "status", dryRun: true });
  const rows = [...results, ...unresolved].flatMap(({ sync, destinations }) =>
    destinations.map((one) => rowOf(sync, one)),
  );
  const escaped = (_key: string, value: unknown) => (typeof value === "string" ? printable(value) : value);
  io.stdout.write(`${options.json ? JSON.stringify({ destinations: rows }, escaped, 2) : table(rows)}\n`);
  await connection.stores.close();
  const endingSoon = options.expiringWithin === undefined ? [] : describeEndingSoon(results, options.expiringWithin);
  for (const line of endingSoon) io.stderr.write(`${printable(line)}\n`);
  return endingSoon.length || rows.some(({ code }) => code) ? 1 : 0;
}

function describeEndingSoon(results: RunResult[], days: number): string[] {
  const limit = Date.now() + days * DAY;
  return results
    .flatMap(({ destinations }) => destinations)
    .flatMap(({ secret, stored }) =>
      certificatesIn(stored)
        .filter(({ notAfter }) => notAfter <= limit)
        .map(({ subject, notAfter }) => `expiring: "${subject}" in ${secret} ends at ${isoTime(notAfter)}.`),
    );
}

function rowOf(sync: string, outcome: Outcome) {
  const { secret, version, stored } = outcome;
  const fault = isFault(outcome) ? outcome : undefined;
  return {
    sync,
    secret,
    version: version ?? null,
    subject: stored?.subject ?? null,
    sha256: stored?.sha256 ?? null,
    notAfter: stored ? isoTime(stored.notAfter) : null,
    daysLeft: stored ? daysLeft(stored, Date.now()) : null,
    expired: stored !== undefined && stored.notAfter < Date.now(),
    expiredCas: stored?.earlierCas?.filter(({ notAfter }) => notAfter < Date.now()).map(({ subject }) => subject) ?? [],
    inSync: outcome.outcome === "unchanged",
    outcome: outcome.outcome,
    reason: "reason" in outcome ? outcome.reason : undefined,
    code: fault?.code,
    message: fault?.message,
  };
}

function stateOf({ inSync, expired, expiredCas, outcome, reason, code }: Row): string {
  const states: string[] = [];
  if (expired) states.push("expired");
  if (inSync && !expired) states.push("in sync");
  if (reason) states.push(`to be ${reason}`);
  if (code) states.push(`${outcome}: ${code}`);
  if (outcome === "paused") states.push(outcome);
  if (expiredCas.length) states.push(counted(expiredCas.length, "expired CA"));
  return states.join(", ");
}

function table(rows: Row[]): string {
  const lines = drawTable(
    ["SYNC", "SECRET", "VERSION", "SUBJECT", "DAYS LEFT", "STATE"],
    rows.map((row) => [
      row.sync,
      row.secret,
      row.version && shortVersion(row.version),
      row.subject,
      row.daysLeft,
      stateOf(row),
    ]),
  );
  const causes = new Set(rows.flatMap(({ sync, message }) => (message ? printable(`${sync}: ${message}`) : [])));
  if (causes.size) lines.push("", ...causes);
  return lines.join("\n");
}
