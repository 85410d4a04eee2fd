import { loadConfig } from "../config/load.ts";
import { isKeptInPlace, type Sync } from "../config/sync.ts";
import { hasPlaceholder } from "../config/template.ts";
import { casToTakeBack } from "../history/cas-beside.ts";
import { idsToHold, placeHold, requireHolds } from "../history/hold.ts";
import { Refusal, UsageError } from "../model/errors.ts";
import { isFault, toError, toFault } from "../model/fault.ts";
import type { PlannedSync } from "../plan/planned.ts";
import { type Log, openLog } from "../report/log.ts";
import { type Connection, connect } from "../sync/connect.ts";
import { decodeInputs, findWanted } from "../sync/decide/wanted.ts";
import { materialId } from "../sync/destinations/identity.ts";
import type { RunOptions } from "../sync/engine.ts";
import { HALF_DONE } from "../sync/in-place/decide.ts";
import { isAcceptedCurrent } from "../sync/in-place/delivery.ts";
import { sharedStateOf } from "../sync/in-place/pair.ts";
import { type Observation, observe } from "../sync/read/observe.ts";
import { faultyResult } from "../sync/result.ts";
import { traceLineages } from "../sync/versions/lineage.ts";
import { findRollback, LIFTED_BY_ROLLBACK } from "../sync/versions/rollback.ts";
import { readTimelines } from "../sync/versions/timelines.ts";
import type { Io } from "../system/io.ts";
import { dryRunOf, runOnePass } from "./one-pass.ts";
import { selectSyncs } from "./select.ts";

const ALREADY_CURRENT =
  "that version's material is already current, so nothing was rolled back and nothing was held. " +
  "Give --to the version to go back to, which `history` lists.";

interface Options {
  config: string;
  only: string;
  to?: string;
  hold?: boolean;
  dryRun?: boolean;
}

export async function rollback(given: Options, io: Io): Promise<number> {
  const { only, hold = true, dryRun } = given;
  if (hasPlaceholder(only)) throw new UsageError("--only takes the name of a single sync, not of a pattern.");
  const log = openLog(io);
  const config = await loadConfig(given.config);
  const connection = await connect(config);
  let selection = await selectSyncs(config, connection.open, [only]);
  const [planned] = selection.syncs;
  if (planned && !planned.sync.paused && !hold) {
    throw new UsageError(
      `sync "${only}" is not paused, so its next pass would undo a rollback. ` +
        "Leave out --no-hold, or set `paused: true` on it wherever it runs.",
    );
  }
  let options: RunOptions = { trigger: "rollback", dryRun };
  try {
    // The CAs alone would leave the other half of that renewal in the secret.
    const half = planned && (await findHalfRenewal(planned, connection));
    if (half) {
      const status = await rollback({ ...given, only: half.leafSync, to: half.leafVersion }, io);
      if (status !== 0 || half.casVersion.startsWith(given.to ?? "")) return status;
    }
    if (planned) options = await prepare(planned, given, connection, log);
    selection.syncs.push(...(planned?.casBeside ?? []).filter(({ sync }) => options.rollback?.cas?.has(sync.name)));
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
async function prepare(planned: PlannedSync, given: Options, connection: Connection, log: Log): Promise<RunOptions> {
  const { to, hold = true, dryRun } = given;
  const { sync } = planned;
  const observation = await observe(planned, connection.open);
  const timelines = await readTimelines(observation, connection);
  const fault = timelines.find((timeline) => timeline.fault)?.fault;
  if (fault) throw toError(fault);
  const sourceId = await sourceIdOf(sync, observation, connection.clock.now());
  const lineages = traceLineages(sync, timelines, sourceId);
  if (hold || to === undefined) requireHolds(lineages);

  const { material, id, origin, lastWhole } = findRollback(sync, lineages, to);
  const cas = origin && (await casToTakeBack(planned, origin, connection));
  const options = {
    trigger: "rollback",
    dryRun,
    rollback: { material, cas, content: origin?.content, lastWhole, allowed: LIFTED_BY_ROLLBACK },
  };
  const outcomes = await outcomesOfDryRun(planned, options, connection);
  // A rollback that is refused everywhere must not leave the stored certificate on hold.
  const [first] = outcomes;
  if (isFault(first) && outcomes.every(isFault)) throw toError(first);
  if (!hold) return options;

  const ids = idsToHold(lineages, id, sourceId, await isHalfDone(planned, connection));
  if (!ids.length && outcomes.every(({ outcome }) => outcome === "unchanged")) {
    throw new Refusal("no_material", ALREADY_CURRENT);
  }
  if (dryRun) return options;
  const secrets = await placeHold(sync, ids, lineages, connection);
  if (ids.length && secrets.length) log.emit({ type: "held", sync: sync.name, secrets });
  return options;
}

async function outcomesOfDryRun(planned: PlannedSync, options: RunOptions, connection: Connection) {
  const results = await dryRunOf([planned], connection, { ...options, concurrency: 1 });
  return results.flatMap(({ destinations }) => destinations);
}

/** Whether a pass refuses what a job stored in place only because its key or chain is missing or wrong. */
async function isHalfDone(planned: PlannedSync, connection: Connection): Promise<boolean> {
  const { sync } = planned;
  if (sync.kind !== "certificate" || !sync.to.some((destination) => isKeptInPlace(sync, destination))) return false;
  const outcomes = await outcomesOfDryRun(planned, { trigger: "rollback" }, connection);
  return outcomes.some((one) => isFault(one) && HALF_DONE.some((code) => code === one.code));
}

/** Gives the accepted versions, where a job has written the CAs beside a leaf and only a part of the rest. */
async function findHalfRenewal(planned: PlannedSync, connection: Connection) {
  const cas = planned.leavesBeside && (await sharedStateOf(planned, connection.open));
  if (!cas?.mark.accepted || isAcceptedCurrent(cas)) return undefined;
  for (const leafSync of planned.leavesBeside ?? []) {
    const accepted = (await sharedStateOf(leafSync, connection.open))?.mark.accepted;
    if (!accepted || !(await isHalfDone(leafSync, connection))) continue;
    return { leafSync: leafSync.sync.name, leafVersion: accepted.version, casVersion: cas.mark.accepted.version };
  }
  return undefined;
}

/** A rollback needs no source, so one that is missing or broken gives nothing. */
async function sourceIdOf(sync: Sync, observation: Observation, now: number): Promise<string | undefined> {
  // An id names the leaf alone, so a chain that would have to be fetched to reach `trust` is left unchecked.
  const decoded = await decodeInputs({ ...sync, trust: [] }, observation);
  const wanted = findWanted(sync, decoded, now);
  return isFault(wanted) ? undefined : materialId(wanted.canonical);
}
