import { loadConfig } from "../config/load.ts";
import type { Sync } from "../config/sync.ts";
import { hasPlaceholder } from "../config/template.ts";
import { idsToHold, placeHold, requireHolds } from "../history/hold.ts";
import type { GuardCode } from "../model/codes.ts";
import { Refusal, UsageError } from "../model/errors.ts";
import { isFault, toError, toFault } from "../model/fault.ts";
import type { PlannedSync } from "../plan/planned.ts";
import { type Log, openLog } from "../report/log.ts";
import { type Connection, connect } from "../sync/connect.ts";
import { decodeInputs, findWanted } from "../sync/decide/wanted.ts";
import { materialId } from "../sync/destinations/identity.ts";
import { fillSlots } from "../sync/destinations/slots.ts";
import type { RunOptions } from "../sync/engine.ts";
import { DryRunWrites } from "../sync/read/dry-run-writes.ts";
import { type Observation, observe } from "../sync/read/observe.ts";
import { faultyResult, type Outcome } from "../sync/result.ts";
import { runSync } from "../sync/run.ts";
import { traceLineages } from "../sync/versions/lineage.ts";
import { findRollback, LIFTED_BY_ROLLBACK, type Rollback } from "../sync/versions/rollback.ts";
import { readTimelines } from "../sync/versions/timelines.ts";
import type { Io } from "../system/io.ts";
import { runOnePass } from "./one-pass.ts";
import { selectSyncs } from "./select.ts";

const ALREADY_CURRENT =
  "that version's material is already current, so nothing was rolled back and nothing was held. " +
  "Give --to the version to go back to, which `history` lists.";
const CAS_NOT_ROLLED_BACK =
  "the CAs beside the leaf could not be rolled back with it, so the leaf stays too. Fix that error, and run it again.";

interface Options {
  config: string;
  only: string;
  to?: string;
  hold?: boolean;
  dryRun?: boolean;
}

export const rollback = (given: Options, io: Io): Promise<number> => rollBackOne(given, io);

async function rollBackOne(given: Options, io: Io, firstHalves?: string[]): Promise<number> {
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
    if (planned) options = await prepare(planned, given, { connection, log, io });
  } catch (error) {
    if (error instanceof UsageError) throw error;
    selection = {
      syncs: [],
      unresolved: selection.syncs.map(({ sync }) => faultyResult({ sync, fault: toFault(error) })),
    };
  }
  const counts = await runOnePass({ config, connection, log, ...selection, options: { ...options, firstHalves } });
  return !counts || counts.refused || counts.failed ? 1 : 0;
}

interface Context {
  connection: Connection;
  log: Log;
  io: Io;
}

/** Finds what to go back to. A hold is placed before the writes, since a daemon would undo them at once. */
async function prepare(
  planned: PlannedSync,
  given: Options,
  context: Context,
  areCasBack = false,
): Promise<RunOptions> {
  const { to, hold = true, dryRun } = given;
  const { connection, log, io } = context;
  const { sync, casBeside } = planned;
  const observation = await observe(planned, connection.open);
  const timelines = await readTimelines(observation, connection);
  const fault = timelines.find((timeline) => timeline.fault)?.fault;
  if (fault) throw toError(fault);
  const sourceId = await sourceIdOf(sync, observation, connection.clock.now());
  const lineages = traceLineages(sync, timelines, sourceId);
  if (hold || to === undefined) requireHolds(lineages);

  const { material, id, withCas } = findRollback(sync, lineages, to);
  const cas = casBeside && !areCasBack ? withCas : undefined;
  // Where the CAs go back too, trust is judged once, before anything is written, so that both go back or neither does.
  const onceJudged: GuardCode[] = [...LIFTED_BY_ROLLBACK, "not_yet_trusted"];
  const tried = { material, allowed: areCasBack ? onceJudged : LIFTED_BY_ROLLBACK };
  const options = { trigger: "rollback", dryRun, rollback: cas ? { material, allowed: onceJudged } : tried };
  const outcomes = await tryRollback(planned, tried, cas, connection);
  // A rollback that is refused everywhere must not leave the stored certificate on hold.
  const refusal = cas || outcomes.every(isFault) ? outcomes.find(isFault) : undefined;
  if (isFault(refusal)) throw toError(refusal);

  if (cas && casBeside) {
    // The CAs go first, so that after a kill the same command still finds the leaf to take back.
    const { name } = casBeside.sync;
    const status = await rollBackOne({ ...given, only: name, to: cas.version }, io, [name]);
    if (status !== 0) throw new Refusal("chain_incomplete", CAS_NOT_ROLLED_BACK);
    if (!dryRun) return prepare(planned, given, context, true);
  }
  if (!hold) return options;

  const ids = idsToHold(lineages, id, sourceId);
  if (!ids.length && outcomes.every(({ outcome }) => outcome === "unchanged")) {
    throw new Refusal("no_material", ALREADY_CURRENT);
  }
  if (dryRun) return options;
  const secrets = await placeHold(sync, ids, lineages, connection);
  if (ids.length && secrets.length) log.emit({ type: "held", sync: sync.name, secrets });
  return options;
}

/** A dry run. It sees the CAs of both leaves in the field beside them, so that the guards can follow each to its root. */
async function tryRollback(
  planned: PlannedSync,
  rollback: RunOptions["rollback"],
  cas: Rollback["withCas"],
  engine: Connection,
): Promise<Outcome[]> {
  const pending = new DryRunWrites([planned]);
  const list = planned.casBeside?.sync.to.find((destination) => planned.casBeside?.sharers?.has(destination));
  if (cas && list) {
    const pem = Buffer.from(cas.certificates.map((certificate) => certificate.x509().toString()).join(""));
    pending.add(
      list.secret,
      fillSlots(
        list,
        list.slots.map(() => pem),
        cas.content,
      ),
    );
  }
  const { destinations } = await runSync({
    engine,
    // What a run reads of the bundles is cached by `peers`, and the real run must not get what this one read.
    planned: { ...planned, peers: { ...planned.peers } },
    options: { trigger: "rollback", dryRun: true, rollback, pending },
    listener: { onWritten() {}, onFinished() {} },
  });
  return destinations;
}

/** A rollback needs no source, so one that is missing or broken gives nothing. */
async function sourceIdOf(sync: Sync, observation: Observation, now: number): Promise<string | undefined> {
  // An id names the leaf alone, so a chain that would have to be fetched to reach `trust` is left unchecked.
  const decoded = await decodeInputs({ ...sync, trust: [] }, observation);
  const wanted = findWanted(sync, decoded, now);
  return isFault(wanted) ? undefined : materialId(wanted.canonical);
}
