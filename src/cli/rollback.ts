import { loadConfig } from "../config/load.ts";
import type { PlannedSync } from "../config/plan.ts";
import { hasPlaceholder } from "../config/template.ts";
import { type Log, openLog } from "../events/sinks/log.ts";
import { UsageError } from "../model/errors.ts";
import { type Connection, connect } from "../sync/connect.ts";
import type { RunOptions } from "../sync/engine.ts";
import { placeHold } from "../sync/history/hold.ts";
import { findRollback, LIFTED_BY_ROLLBACK } from "../sync/history/rollback.ts";
import { faultyResult, isFault, toFault } from "../sync/result.ts";
import type { Io } from "../system/io.ts";
import { dryRunOf, runOnePass } from "./one-pass.ts";
import { selectSyncs } from "./select.ts";

interface Options {
  config: string;
  only: string;
  to?: string;
  hold?: boolean;
  dryRun?: boolean;
}

export async function rollback(given: Options, io: Io): Promise<number> {
  const { only, hold, dryRun } = given;
  if (hasPlaceholder(only)) throw new UsageError("--only takes the name of a single sync, not of a pattern.");
  const log = openLog(io);
  const config = await loadConfig(given.config);
  const connection = await connect(config);
  let selection = await selectSyncs(config, connection.open, [only]);
  const [planned] = selection.syncs;
  if (planned && !planned.sync.paused && !hold) {
    throw new UsageError(
      `sync "${only}" is not paused, so its next pass would undo a rollback. ` +
        "Add --hold, or set `paused: true` on it wherever it runs.",
    );
  }
  let options: RunOptions = { trigger: "rollback", dryRun };
  try {
    if (planned) options = await prepare(planned, given, connection, log);
  } catch (error) {
    if (error instanceof UsageError) throw error;
    selection = { syncs: [], unresolved: selection.syncs.map(({ sync }) => faultyResult(sync, toFault(error))) };
  }
  const counts = await runOnePass({ config, connection, log, ...selection, options });
  return !counts || counts.refused || counts.failed ? 1 : 0;
}

/** Finds what to go back to. A hold is placed before the writes, since a daemon would undo them at once. */
async function prepare(
  planned: PlannedSync,
  { to, hold, dryRun }: Options,
  connection: Connection,
  log: Log,
): Promise<RunOptions> {
  const found = await findRollback(planned.sync, connection, to);
  const options = { trigger: "rollback", dryRun, rollback: { material: found.earlier, allowed: LIFTED_BY_ROLLBACK } };
  if (!hold || dryRun) return options;
  // A rollback that is refused everywhere must not leave the stored certificate on hold.
  const [trial] = await dryRunOf([planned], connection, { ...options, concurrency: 1 });
  if (trial?.destinations.every(isFault)) return options;
  const secrets = await placeHold(planned, found, connection);
  if (secrets.length) log.emit({ type: "held", sync: planned.sync.name, secrets });
  return options;
}
