import { loadConfig } from "../config/load.ts";
import { hasPlaceholder } from "../config/template.ts";
import { findHold, isOnHold, placeHold } from "../history/hold.ts";
import { findRollback, LIFTED_BY_ROLLBACK } from "../history/rollback.ts";
import { Refusal, UsageError } from "../model/errors.ts";
import { isFault, toFault } from "../model/fault.ts";
import type { PlannedSync } from "../plan/plan.ts";
import { type Log, openLog } from "../report/log.ts";
import { type Connection, connect } from "../sync/connect.ts";
import type { RunOptions } from "../sync/engine.ts";
import { faultyResult } from "../sync/result.ts";
import type { Io } from "../system/io.ts";
import { dryRunOf, runOnePass } from "./one-pass.ts";
import { selectSyncs } from "./select.ts";

const EARLIER_IS_HELD =
  "a rollback has been made already, and one more step back would restore what it put on hold. " +
  "Nothing was changed. To choose a version, give --to with one that `history` lists.";
const ALREADY_CURRENT =
  "what that version holds is already current, so nothing was rolled back and nothing was held. " +
  "Give --to the version to go back to, which `history` lists.";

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
    selection = {
      syncs: [],
      unresolved: selection.syncs.map(({ sync }) => faultyResult({ sync, fault: toFault(error) })),
    };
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
  // One step back from a rollback is what that took back, and a retry or a colleague means no such thing.
  if (!to && (await isOnHold(planned, found.earlier, connection))) throw new Refusal("rolled_back", EARLIER_IS_HELD);
  const options = { trigger: "rollback", dryRun, rollback: { material: found.earlier, allowed: LIFTED_BY_ROLLBACK } };
  if (!hold) return options;
  // A rollback that is refused everywhere must not leave the stored certificate on hold.
  const [trial] = await dryRunOf([planned], connection, { ...options, concurrency: 1 });
  if (trial?.destinations.every(isFault)) return options;

  const newHold = await findHold(planned, found, connection);
  if (newHold && !dryRun) {
    const secrets = await placeHold(planned.sync, newHold, connection);
    log.emit({ type: "held", sync: planned.sync.name, secrets });
  }
  if (!newHold && trial?.destinations.every(({ outcome }) => outcome === "unchanged")) {
    const isRepeat = found.previous && (await isOnHold(planned, found.previous, connection));
    if (!isRepeat) throw new Refusal("no_material", ALREADY_CURRENT);
  }
  return options;
}
