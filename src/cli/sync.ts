import { loadConfig } from "../config/load.ts";
import { hasPlaceholder } from "../config/template.ts";
import { UsageError } from "../model/errors.ts";
import { isInShard, type Shard } from "../plan/plan.ts";
import { openLog } from "../report/log.ts";
import { connect } from "../sync/connect.ts";
import { withOtherHalves } from "../sync/in-place/pair.ts";
import type { Io } from "../system/io.ts";
import { collectGarbageSooner, enlargeBufferPool } from "./memory.ts";
import { runOnePass } from "./one-pass.ts";
import { selectSyncs } from "./select.ts";

interface Options {
  config: string;
  only?: string[];
  dryRun?: boolean;
  check?: boolean;
  force?: boolean;
  shard?: Shard;
}

export async function sync({ only, dryRun, check, force, shard, ...options }: Options, io: Io): Promise<number> {
  if (force && (!only || only.some(hasPlaceholder))) {
    throw new UsageError("--force lifts every guard, so it needs --only with the name of a single sync.");
  }
  const log = openLog(io);
  const config = await loadConfig(options.config);
  const connection = await connect(config);
  enlargeBufferPool();
  if (config.notify?.length) collectGarbageSooner();
  const { syncs, unresolved, unresolvedAfter } = await selectSyncs(config, connection.open, only);
  const own = syncs.filter((planned) => !shard || isInShard(planned, shard));
  for (const { sync } of only ? syncs.filter((one) => !own.includes(one) && only.includes(one.sync.name)) : []) {
    const message = "it belongs to another shard, so nothing was done for it. Run it without --shard.";
    log.emit({ type: "warning", code: "other_shard", sync: sync.name, message });
  }
  const counts = await runOnePass({
    config,
    connection,
    log,
    syncs: force ? await withOtherHalves(own, connection.open) : own,
    unresolved,
    unresolvedAfter,
    options: { trigger: "cli", dryRun: dryRun || check, force, named: only },
  });
  return !counts || counts.refused || counts.failed || (check && counts.would_write) ? 1 : 0;
}
