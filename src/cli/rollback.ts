import { loadConfig } from "../config/load.ts";
import { hasPlaceholder } from "../config/template.ts";
import { openLog } from "../events/sinks/log.ts";
import { UsageError } from "../model/errors.ts";
import { connect } from "../sync/connect.ts";
import type { RunOptions } from "../sync/engine.ts";
import { faultyResult, toFault } from "../sync/result.ts";
import { earlierMaterial, LIFTED_BY_ROLLBACK } from "../sync/rollback.ts";
import type { Io } from "../system/io.ts";
import { runOnePass } from "./one-pass.ts";
import { selectSyncs } from "./select.ts";

interface Options {
  config: string;
  only: string;
  dryRun?: boolean;
}

export async function rollback({ only, dryRun, config: file }: Options, io: Io): Promise<number> {
  if (hasPlaceholder(only)) throw new UsageError("--only takes the name of a single sync, not of a pattern.");
  const log = openLog(io);
  const config = await loadConfig(file);
  const connection = await connect(config);
  let selected = await selectSyncs(config, connection.open, [only]);
  const options: RunOptions = { trigger: "rollback", dryRun };
  const sync = selected.syncs[0]?.sync;
  if (sync && !sync.paused) {
    throw new UsageError(
      `sync "${only}" is not paused, so its next pass would undo a rollback. ` +
        "Set `paused: true` on it, wherever it runs, and try again.",
    );
  }
  if (sync) {
    try {
      options.rollback = { material: await earlierMaterial(sync, connection), allowed: LIFTED_BY_ROLLBACK };
    } catch (error) {
      selected = { syncs: [], unresolved: [faultyResult(sync, toFault(error))] };
    }
  }
  const counts = await runOnePass({ config, connection, log, ...selected, options });
  return !counts || counts.refused || counts.failed ? 1 : 0;
}
