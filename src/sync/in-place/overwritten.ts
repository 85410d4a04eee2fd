// A job can store a good renewal, and something bad over it, between two passes. The undo alone would then go back past
// the renewal. So it notes the renewal as pending, and the next round takes that up.
import { label, secretKey } from "../../config/references.ts";
import type { Content } from "../../model/fields.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { Present } from "../../stores/store.ts";
import { type Assessment, assess } from "../assess.ts";
import { type Decision, isWrite, type MarkContent, writeOf } from "../decide/decision.ts";
import { pastable } from "../decide/situation.ts";
import type { Run } from "../engine.ts";
import { DryRunWrites } from "../read/dry-run-writes.ts";
import { observe, observeAsIfCurrent } from "../read/observe.ts";
import type { Warning } from "../result.ts";
import { wantedIn } from "../sources.ts";
import { changesMaterial } from "../write/state.ts";
import { haveSameSlots, type InPlace, isMarkable } from "./delivery.ts";
import { keeping } from "./marking.ts";

const MOST_SEARCHED = 10;

export async function withOverwrittenRenewal(run: Run, assessment: Assessment): Promise<Assessment> {
  const { decisions, observation } = assessment;
  const states = observation.destinations.map(({ state }) => state);
  // Where a set is in several secrets, nothing says which of their versions belong together.
  const [state, another] = states.filter(isMarkable);
  if (!state || another || state.isBesideLeaf || run.options.dryRun || run.options.force) return assessment;
  const index = states.indexOf(state);
  const refusal = decisions[index];
  if (refusal?.action !== "refuse" || !refusal.repair?.marking || refusal.repair.isStored) return assessment;
  const { mark, before, after } = refusal.repair.marking;
  if (mark.hidden || after.note.delivery === "pending" || after.note.delivery === "early") return assessment;

  // The undo is urgent, so it does not wait for a history that cannot be read.
  const renewal = await findRenewal(run, assessment, state).catch(() => undefined);
  if (!renewal) return assessment;
  const pendingFor = ({ note }: MarkContent, refusedNext?: string) =>
    keeping({ ...note, refusedNext }, renewal, "pending");
  const both = pendingFor(after, before && state.snapshot.version);
  let casMarkings = refusal.repair.casMarkings ?? [];
  for (const cas of await casRenewedIn(renewal, state, run, assessment)) {
    if (!isMarkable(cas) || !cas.mark.accepted) return assessment;
    const areAcceptedIn = (content?: Content) => haveSameSlots(cas.destination, cas.mark.accepted?.content, content);
    if (areAcceptedIn(renewal.content)) continue;
    // Later CAs have been accepted, or are about to be, and the renewal's must not replace them.
    if (!areAcceptedIn(mark.accepted?.content) || !areAcceptedIn(refusal.repair.request.content)) return assessment;
    const pending = pendingFor(cas.mark);
    const others = casMarkings.filter((one) => one.mark.part !== cas.mark.part);
    casMarkings = [...others, { mark: cas.mark, before: pending, after: pending }];
  }
  const repair = { ...refusal.repair, marking: { mark, before: both, after: both }, casMarkings };
  return { ...assessment, decisions: decisions.with(index, { ...refusal, repair }) };
}

/** A job may also store the accepted certificate over a renewal: from an old copy, or because the renewal failed. */
export async function replacedRenewalWarnings(run: Run, assessment: Assessment): Promise<Warning[]> {
  const { planned, options, engine } = run;
  const states = assessment.observation.destinations.map(({ state }) => state);
  const [state, another] = states.filter(isMarkable);
  if (!state || another || planned.sync.kind !== "certificate" || options.force || options.rollback) return [];
  const index = states.indexOf(state);
  const decision = assessment.decisions[index];
  const { accepted } = state.mark;
  const isRestored = decision?.action !== "refuse" && decision && writeOf(decision)?.change.reason === "restored";
  if (!isRestored || !accepted || accepted.version === state.snapshot.version) return [];

  for (const version of await readOverwritten(state, engine.open)) {
    if (haveSameSlots(state.destination, version.content, accepted.content)) continue;
    if (!isRenewal(await decideAsIfCurrent(run, assessment, state, version))) continue;
    const secret = label(state.destination.secret);
    const command = `certcanon rollback -c FILE --only ${pastable(planned.sync.name, "NAME")} --to ${pastable(version.version, "VERSION")}`;
    const message = `version ${version.version} of ${secret} was a renewal, but a job stored the earlier certificate over it. Unless that was meant, run \`${command}\`.`;
    return [{ code: "newer_leaf_ignored", message, secrets: [secret], isAboutOneWrite: true }];
  }
  return [];
}

/** The newest version that a pass would have accepted in its time. */
async function findRenewal(run: Run, assessment: Assessment, state: InPlace) {
  for (const version of await readOverwritten(state, run.engine.open)) {
    const decision = await decideAsIfCurrent(run, assessment, state, version);
    if (isRenewal(decision)) return version;
    // The job has gone back to the accepted material since any earlier renewal.
    if (decision && decision.action !== "refuse") return undefined;
  }
  return undefined;
}

const isRenewal = (decision?: Decision): boolean => Boolean(decision && isWrite(decision) && changesMaterial(decision));

async function decideAsIfCurrent(run: Run, { observation }: Assessment, state: InPlace, version: Present) {
  const earlier = await observeAsIfCurrent(run.planned, observation, state, version);
  // The guards then find its own CAs in the fields beside it.
  const pending = new DryRunWrites([run.planned]);
  pending.add(state.destination.secret, version.content);
  const dryRun = { ...run, options: { ...run.options, dryRun: true, prefetch: undefined, pending } };
  const { decisions } = await assess(dryRun, earlier, await wantedIn(dryRun, earlier));
  return decisions.find(({ destination }) => destination === state.destination);
}

/** The fields of CAs that changed along with the renewal. It must not end up beside another delivery's CAs. */
async function casRenewedIn(renewal: Present, leaf: InPlace, { planned, engine }: Run, { observation }: Assessment) {
  const { reader } = observation;
  const others = await Promise.all((planned.casBeside ?? []).map((cas) => observe(cas, engine.open, { reader })));
  return others
    .flatMap(({ destinations }) => destinations)
    .filter(({ destination }) => secretKey(destination.secret) === secretKey(leaf.destination.secret))
    .filter(({ destination }) => !haveSameSlots(destination, leaf.mark.accepted?.content, renewal.content))
    .map(({ state }) => state);
}

/** The versions between the accepted and the current one that readers have had, newest first. */
function readOverwritten({ destination: { secret }, snapshot, mark }: InPlace, open: OpenStore): Promise<Present[]> {
  return callStore(open, secret, async ({ versions }) => {
    const listed = (await versions?.list(secret.name)) ?? [];
    const current = listed.findIndex(({ version }) => version === snapshot.version);
    const accepted = listed.findIndex(({ version }) => version === mark.accepted?.version);
    if (!versions || current < 0 || accepted < current) return [];
    const between = listed.slice(current + 1, accepted).filter(({ isStaged }) => !isStaged);
    // Where versions can be staged, only the last one is known to have been current.
    const readable = between.slice(0, versions.baseOf ? 1 : MOST_SEARCHED).filter(({ isReadable }) => isReadable);
    const values = await Promise.all(readable.map(({ version }) => versions.read(secret.name, version)));
    return values.filter((value) => value !== undefined);
  });
}
