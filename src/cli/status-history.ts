// What `status` finds in the destinations' history. A pass does not look there, since an idle one must stay cheap.
import PQueue from "p-queue";
import { label } from "../config/references.ts";
import { isFault, toFault } from "../model/fault.ts";
import type { PlannedSync } from "../plan/planned.ts";
import { callStore, type OpenStore } from "../stores/pool.ts";
import { ignoreStoreError } from "../stores/transport/failure.ts";
import { assess } from "../sync/assess.ts";
import { howToForce } from "../sync/decide/situation.ts";
import { findDeniedKeys } from "../sync/denied-certificates.ts";
import type { DestinationState, StoredValue } from "../sync/destinations/driver.ts";
import type { Engine, Run } from "../sync/engine.ts";
import { deliveryOf } from "../sync/in-place/delivery.ts";
import { observe } from "../sync/read/observe.ts";
import type { Outcome, RunResult, Summary, Warning } from "../sync/result.ts";
import { wantedIn } from "../sync/sources.ts";

/** The results of a dry run, with the jobs' writes that were undone and the keys that only history shows to be denied. */
export async function withHistory(syncs: PlannedSync[], results: RunResult[], engine: Engine, concurrency: number) {
  const byName = new Map(syncs.map((planned) => [planned.sync.name, planned]));
  const stored = results.flatMap(({ destinations }) => destinations.flatMap(certificatesOf));
  const keys = [...new Set(stored.map(({ spkiSha256 }) => spkiSha256))];
  const denied = new Set<string>();

  async function search(result: RunResult): Promise<RunResult> {
    const planned = byName.get(result.sync);
    if (!planned) return result;
    try {
      const found = planned.sync.deniedKeys.size ? await deniedKeysOf(planned, result, keys, engine) : [];
      for (const key of found) denied.add(key);
    } catch (error) {
      return { ...result, destinations: result.destinations.map((one) => ({ ...one, ...toFault(error) })) };
    }
    if (!result.destinations.some(({ hasUndoneWrite }) => hasUndoneWrite)) return result;
    return { ...result, warnings: [...result.warnings, ...(await undoneWrites(planned, engine))] };
  }
  const searched = await new PQueue({ concurrency }).addAll(results.map((result) => () => search(result)));
  const isDenied = (outcome: Outcome) => certificatesOf(outcome).some(({ spkiSha256 }) => denied.has(spkiSha256));
  return searched.map((result) => ({
    ...result,
    destinations: result.destinations.map((one) => (isDenied(one) ? { ...one, hasDeniedKey: true } : one)),
  }));
}

const certificatesOf = ({ stored }: Outcome): Summary[] => stored?.cas ?? (stored ? [stored] : []);

/** A renewal may have kept the key of a denied certificate, and so may another sync's leaf. */
async function deniedKeysOf(planned: PlannedSync, result: RunResult, keys: string[], { open, clock }: Engine) {
  const { sync } = planned;
  const own = new Set(result.destinations.flatMap(certificatesOf).map(({ spkiSha256 }) => spkiSha256));
  const isLast = (values: StoredValue[]) => values.some(({ leaf }) => leaf && !own.has(leaf.spkiSha256));
  const { destinations, passwords } = await observe(planned, open, { skipSources: true });
  const found: string[] = [];
  for (const { state } of destinations) {
    if (!isFault(state))
      found.push(...(await findDeniedKeys(state, { sync, passwords, now: clock.now(), keys, isLast }, open)));
  }
  return found;
}

/** Judges the refused write again, to say why it did not go live. */
async function undoneWrites(planned: PlannedSync, engine: Engine): Promise<Warning[]> {
  const listener = { onWritten() {}, onFinished() {} };
  const run: Run = { engine, planned, listener, options: { trigger: "status", dryRun: true } };
  const observation = await observe(planned, engine.open, { force: true });
  const { decisions } = await assess(run, observation, await wantedIn(run, observation));
  const warnings: Warning[] = [];
  for (const [index, decision] of decisions.entries()) {
    const state = observation.destinations[index]?.state;
    if (!state || isFault(state) || decision.action === "keep" || !(await isJobsLastWrite(state, planned, engine.open)))
      continue;
    const secret = label(decision.destination.secret);
    const cause =
      decision.action === "refuse"
        ? `${decision.fault.code}: ${decision.fault.message}`
        : `It would pass now. ${howToForce(planned.sync)}`;
    const message = `the job's last write to ${secret} was undone, so the earlier version is in service. ${cause}`;
    warnings.push({ code: "undone", message, secrets: [secret] });
  }
  return warnings;
}

/** Only an undo by each of the secret's syncs has been written since. Where the store has no history, that is assumed. */
async function isJobsLastWrite(state: DestinationState, { sharers }: PlannedSync, open: OpenStore): Promise<boolean> {
  const delivery = deliveryOf(state);
  if (!delivery || (state.snapshot.state === "present" && state.snapshot.isOurs === false)) return false;
  const { secret } = state.destination;
  const listed = await callStore(open, secret, async ({ versions }) => versions?.list(secret.name)).catch(
    ignoreStoreError,
  );
  return (
    (listed?.findIndex(({ version }) => version === delivery.version) ?? 0) <=
    (sharers?.get(state.destination)?.length ?? 1)
  );
}
