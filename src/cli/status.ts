import PQueue from "p-queue";
import type { Config } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import type { Sync } from "../config/sync.ts";
import { DAY, isoTime, printable } from "../model/text.ts";
import { needsListing } from "../plan/namespaces.ts";
import { findOrphans, type OrphanSearch } from "../report/orphans.ts";
import { notServed, type Problem } from "../report/problem.ts";
import { type Contents, certificatesIn, problemsOf } from "../report/run-problems.ts";
import { checkEndpoint } from "../serving/check.ts";
import { readStoredSet, whenWritten } from "../serving/stored-set.ts";
import { type Connection, connect } from "../sync/connect.ts";
import { pastable } from "../sync/decide/situation.ts";
import type { RunResult } from "../sync/result.ts";
import type { Io } from "../system/io.ts";
import { printJson } from "./json.ts";
import { dryRunOf } from "./one-pass.ts";
import { type Selection, selectSyncs } from "./select.ts";
import { withHistory } from "./status-history.ts";
import { inventoryCsv, type Survey, statusReport } from "./status-report.ts";
import { drawProblems, drawStatus } from "./status-text.ts";

interface Options {
  config: string;
  json?: boolean;
  csv?: boolean;
  all?: boolean;
  only?: string[];
  /** In days. */
  expiringWithin?: number;
}

/** Makes the daemon's checks once, with a dry run in place of a pass. */
export async function status(options: Options, io: Io): Promise<number> {
  const config = await loadConfig(options.config);
  const connection = await connect(config);
  const survey = await check(config, connection, options.only).finally(() => connection.stores.close());
  const report = statusReport(survey);

  if (options.json) printJson(report, io);
  else if (options.csv) io.stdout.write(inventoryCsv(report));
  else io.stdout.write(drawStatus(survey, report, options));
  if (options.csv && survey.problems.length) io.stderr.write(drawProblems(survey, options));
  const contents = [...survey.results.flatMap(({ destinations }) => destinations), ...survey.orphans];
  const endingSoon = describeEndingSoon(contents, options.expiringWithin, survey.now);
  for (const line of endingSoon) io.stderr.write(`${printable(line)}\n`);
  return endingSoon.length || report.problems.some(({ severity }) => severity === "error") ? 1 : 0;
}

async function check(config: Config, connection: Connection, only?: string[]): Promise<Survey> {
  const { concurrency } = config;
  const selection = await selectSyncs(config, connection.open, only);
  const { syncs, unresolved, unresolvedAfter } = selection;
  const { owed, owesCommand, countUnannounced } = await readOutbox(config, connection);
  const runs = await dryRunOf(syncs, connection, { trigger: "status", concurrency, named: only, owesCommand });
  const existing = runs.filter((one) => !one.isDeletedMatch);
  const results = [
    ...(await withHistory(syncs, existing, connection, concurrency)),
    ...unresolved,
    ...(unresolvedAfter?.(runs) ?? []),
  ];

  const queue = new PQueue({ concurrency });
  const serving = syncs.filter(({ sync }) => sync.serves.length);
  const [endpoints, { orphans, problems: ofOrphans }] = await Promise.all([
    queue.addAll(
      serving.map(
        ({ sync }) =>
          () =>
            checkEndpoints(sync, connection),
      ),
    ),
    searchOrphans(config, connection, selection, runs, only),
  ]);
  const chosen = new Set(results.map(({ sync }) => sync));
  const ofDeliveries = owed.filter(({ sync }) => !only || !sync || chosen.has(sync));
  const now = connection.clock.now();
  const ofRuns = results.flatMap((result) => problemsOf(result, now)).map((one) => withConfigNamed(one, config));
  const problems = [...ofRuns, ...endpoints.flat(), ...ofDeliveries, ...ofOrphans];
  return { results, orphans, problems, unannounced: countUnannounced?.(results), now };
}

/** A run does not know its config's path. With it, a command in a message can be pasted. */
const withConfigNamed = (problem: Problem, { file }: Config): Problem => ({
  ...problem,
  message: problem.message.replace(" -c FILE ", ` -c ${pastable(file, "FILE")} `),
});

/** The deliveries that have failed. While a bundle's command is among them, a pass refuses the leaves of its new CA. */
async function readOutbox(config: Config, connection: Connection) {
  if (!config.outbox) return { owed: [] };
  const [{ countUnannounced, readOwed }, { receiverName }] = await Promise.all([
    import("../notify/owed.ts"),
    import("../notify/receiver.ts"),
  ]);
  const { entries, problems: owed } = await readOwed(config, config.outbox, connection);
  const commands = config.notify?.flatMap((one, index) => (one.type === "command" ? receiverName(one, index) : []));
  const owesCommand = async (name: string) =>
    owed.some(({ sync, receiver = "" }) => sync === name && commands?.includes(receiver));
  return { owed, owesCommand, countUnannounced: (results: RunResult[]) => countUnannounced(entries, results) };
}

async function checkEndpoints(sync: Sync, connection: Connection): Promise<Problem[]> {
  const { clock, open } = connection;
  // What keeps a destination from being read is reported by the sync's run.
  const { set } = await readStoredSet(sync, connection);
  if (!set) return [];
  const checks = await Promise.all(sync.serves.map((endpoint) => checkEndpoint(endpoint, set, clock)));
  const unserved = checks.filter(({ state }) => state !== "current");
  // Where the store does not say when the leaf was written, no grace is given.
  const writtenAt = (unserved.length && (await whenWritten(set, open))) || -Infinity;
  return unserved.map((one) => {
    const problem = notServed(sync.name, one, clock.now());
    const graceEnd = Math.min(writtenAt, clock.now()) + one.endpoint.graceMs;
    if (graceEnd <= clock.now()) return problem;
    const message = `${problem.message} This becomes an error at ${isoTime(graceEnd - (graceEnd % 1000))}, when \`graceMinutes\` is over.`;
    return { ...problem, code: "not_served_yet", message, failsClients: false };
  });
}

async function searchOrphans(
  config: Config,
  connection: Connection,
  selection: Selection,
  runs: RunResult[],
  only?: string[],
): Promise<OrphanSearch> {
  const entries = config.syncs.filter((entry) => needsListing(entry) && (!only || only.includes(entry.name)));
  // A sync that `--only` leaves out still renews its destinations.
  const { syncs, unresolved } = only && entries.length ? await selectSyncs(config, connection.open) : selection;
  const deleted = new Set(runs.filter((one) => one.isDeletedMatch).map(({ sync }) => sync));
  const live = syncs.map(({ sync }) => sync).filter(({ name }) => !deleted.has(name));
  return findOrphans({ entries, live, unresolved }, connection);
}

function describeEndingSoon(contents: Contents[], days: number | undefined, now: number): string[] {
  if (days === undefined) return [];
  return contents.flatMap(({ secret, stored }) =>
    certificatesIn(stored)
      .filter(({ notAfter }) => notAfter <= now + days * DAY)
      .map(({ subject, notAfter }) => {
        const verb = notAfter < now ? "ended" : "ends";
        return `expiring: "${subject}" in ${secret} ${verb} at ${isoTime(notAfter)}.`;
      }),
  );
}
