import PQueue from "p-queue";
import { loadConfig } from "../config/load.ts";
import { UsageError } from "../model/errors.ts";
import type { PlannedSync } from "../plan/planned.ts";
import { openLog } from "../report/log.ts";
import { pruneEvent } from "../report/run-events.ts";
import { problemsOf } from "../report/run-problems.ts";
import { connect } from "../sync/connect.ts";
import { type InspectedStep, pruneSync } from "../sync/prune/prune.ts";
import type { PruneStep } from "../sync/result.ts";
import type { Io } from "../system/io.ts";
import { selectSyncs } from "./select.ts";

interface Options {
  config: string;
  keep?: number;
  denied?: boolean;
  force?: boolean;
  only?: string[];
  dryRun?: boolean;
}

export async function prune({ keep, denied, force, only, dryRun, config: file }: Options, io: Io): Promise<number> {
  if (keep === undefined && !denied) throw new UsageError("say what to remove: --keep N, or --denied.");
  if (force && !denied) throw new UsageError("--force goes with --denied.");
  const log = openLog(io);
  const config = await loadConfig(file);
  if (denied && !config.denyKeys.length) throw new UsageError("--denied needs `denyKeys` in the config.");
  const connection = await connect(config);
  const { syncs, unresolved } = await selectSyncs(config, connection.open, only);
  for (const problem of unresolved.flatMap((result) => problemsOf(result, Date.now()))) log.emit(problem);

  async function pruneAndLog(planned: PlannedSync): Promise<InspectedStep[]> {
    const steps = await pruneSync(planned, { keep: denied ? undefined : () => keep, force, dryRun }, connection);
    for (const step of steps) log.emit(pruneEvent(step, { dryRun }));
    return steps;
  }
  const queue = new PQueue({ concurrency: config.concurrency });
  const steps = (await Promise.all(syncs.map((planned) => queue.add(() => pruneAndLog(planned))))).flat();

  const count = (result: PruneStep["result"]) => steps.filter((step) => step.result === result).length;
  const counts = {
    destroyed: count("destroyed"),
    disabled: count("disabled"),
    unlabelled: count("unlabelled"),
    passedOver: countPassedOver(steps),
    failed: count("failed") + unresolved.length,
  };
  log.emit({ type: "prune", counts, dryRun });
  await connection.stores.close();
  await log.drain?.();
  const isDeniedKeyLeft = denied && !dryRun && steps.some(leavesDeniedKey);
  return counts.failed || isDeniedKeyLeft ? 1 : 0;
}

/** A version that has only lost its labels can still be read by its id. */
const leavesDeniedKey = ({ result, mayHaveDeniedKey }: InspectedStep): boolean =>
  Boolean(mayHaveDeniedKey) && (result === "passed_over" || result === "unlabelled");

/** Syncs that share a secret each look at its versions, and one may remove what another passes over. */
function countPassedOver(steps: PruneStep[]): number {
  const passedOver = new Set<string>();
  const removed = new Set<string>();
  for (const step of steps) {
    if (step.result === "failed") continue;
    const versions = step.result === "passed_over" ? passedOver : removed;
    versions.add(JSON.stringify([step.secret, step.version]));
  }
  return [...passedOver].filter((version) => !removed.has(version)).length;
}
