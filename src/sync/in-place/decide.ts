// A secret in place is decided like any other, with the accepted version as what is stored. This file then brings
// the secret itself, and its mark, in line with that decision.
import { label } from "../../config/references.ts";
import type { Sync } from "../../config/sync.ts";
import type { RefusalCode } from "../../model/codes.ts";
import { type Fault, failed, isFault, refused } from "../../model/fault.ts";
import { isSameContent } from "../../model/fields.ts";
import { isoTime } from "../../model/text.ts";
import type { Present } from "../../stores/store.ts";
import { describeChange } from "../decide/change.ts";
import { keepPartsTogether } from "../decide/decide.ts";
import {
  type Decision,
  type Found,
  isWrite,
  type Refuse,
  refuse,
  type Wanted,
  type Write,
} from "../decide/decision.ts";
import { lookInto } from "../decide/destination.ts";
import { enforce, howToForce, pastable, propose, type Situation } from "../decide/situation.ts";
import { contentOf, type StoredValue } from "../destinations/driver.ts";
import { materialId } from "../destinations/identity.ts";
import { passwordFieldsOf } from "../destinations/own-passwords.ts";
import { prepareRestore } from "../destinations/secret-driver.ts";
import type { Violation } from "../guards/guard.ts";
import { findViolations } from "../guards/guards.ts";
import { whyDeliveryIsPassedOver, whyPasswordsDiffer, whyRepairWouldDrop } from "../guards/in-place.ts";
import { MOST_WRITES_AN_HOUR } from "../guards/store.ts";
import type { Change } from "../result.ts";
import { deliveryOf, type InPlace, isAcceptedCurrent, isMarkable, replacementOf } from "./delivery.ts";
import { markingOf, markingOfOverlap, markingOfRestore, markingOfUndo } from "./marking.ts";

/** A job may write the parts of a set one by one. */
const HALF_DONE_MS = 300_000;
export const HALF_DONE: RefusalCode[] = ["key_mismatch", "would_lose_key", "key_missing", "chain_incomplete"];
const EARLY: RefusalCode[] = ["not_yet_valid", "not_yet_trusted", "ca_in_use"];
/** An undo would destroy what is not ours, or the delivery is not what is wrong. */
const NEVER_UNDONE: RefusalCode[] = ["would_lose_material", "foreign_content", "too_many_writes"];

/** What the sync would be with its accepted versions back. */
export interface Baseline {
  wanted: Wanted | Fault;
  decisions: Decision[];
}

/** `readBaseline` is called only if a delivery may have to be undone. */
export async function decideInPlace(
  situation: Situation,
  compared: Decision[],
  readBaseline?: () => Promise<Baseline>,
): Promise<Decision[]> {
  const states = situation.destinations.map(({ state }) => (isMarkable(state) ? state : undefined));
  const checks = compared.map((one, index) => (states[index] ? checkDelivery(situation, states[index], one) : one));
  let decisions = keepPartsTogether(await Promise.all(checks));
  const undone = decisions.find((one, index) => states[index] && mayNeedUndo(states[index], one));
  const baseline = undone && (await readBaseline?.());
  // No other destination may get what is about to be taken out of their source.
  if (undone?.action === "refuse") decisions = decisions.map((one) => (isWrite(one) ? refuse(one, undone.fault) : one));
  const repairs = decisions.map((one, index) => {
    const state = states[index];
    return state ? withCurrentSummary(situation, state, withRepair(situation, state, one, baseline)) : one;
  });
  return Promise.all(repairs);
}

/** Until a refused write is undone, readers get that one, so `status` and the metrics describe it. */
async function withCurrentSummary(situation: Situation, state: InPlace, decision: Decision): Promise<Decision> {
  if (decision.action !== "refuse" || isAcceptedCurrent(state)) return decision;
  return { ...decision, summary: (await lookInto(situation, state, state.snapshot)).summary };
}

/** Refuses what cannot be accepted although the comparison with the stored value allows it. */
async function checkDelivery(situation: Situation, state: InPlace, decision: Decision): Promise<Decision> {
  const { sync, wanted, force, isRollback, now } = situation;
  const { destination, mark } = state;
  if (mark.record && !mark.accepted && !force && !isRollback) {
    const message =
      `${label(destination.secret)}: the accepted version ${mark.record.version} is gone, so the current one cannot ` +
      `be compared with it, and it cannot be brought back. Check version ${state.snapshot.version}. ${howToForce(sync)}`;
    return refuse(decision, failed(message));
  }
  const passedOver = decision.action !== "refuse" && (await findPassedOver(situation, state));
  if (passedOver) return refuse(decision, refused(passedOver.code, passedOver.message));
  if (isAcceptedCurrent(state) && mark.record && !isWrite(decision)) return decision;

  const violations: Violation[] = [];
  const isReplaced = isWrite(decision) || (mark.accepted && !isAcceptedCurrent(state));
  if (isReplaced || (decision.action === "refuse" && decision.fault.code === "foreign_content")) {
    const stored = await valuesIn(situation, state, state.snapshot);
    const accepted = mark.accepted && (await valuesIn(situation, state, mark.accepted));
    const loss = whyRepairWouldDrop(stored, isFault(wanted) ? undefined : wanted, destination, { now, accepted });
    if (loss) violations.push(withOtherCause(loss, decision));
  }
  const passwordsDiffer = isReplaced && !isRollback && decision.action !== "refuse" && whyPasswordsDiffer(state);
  if (passwordsDiffer) violations.push(passwordsDiffer);
  if (!mark.record && !isFault(wanted) && decision.action !== "refuse") {
    // Nothing was accepted before, so the material is judged as a first write would be.
    const first = propose(situation, wanted, [{ action: "keep", destination, stored: [] }]);
    violations.push(...findViolations("destination", first), ...findViolations("sync", first));
  }
  return enforce(decision, violations, situation);
}

const valuesIn = async (situation: Situation, state: InPlace, version: Present): Promise<StoredValue[]> =>
  (await lookInto(situation, state, version)).stored;

async function findPassedOver(situation: Situation, state: InPlace): Promise<Violation | undefined> {
  const { wanted, isRollback, now } = situation;
  const { accepted } = state.mark;
  const delivery = replacementOf(state) ?? (isAcceptedCurrent(state) ? undefined : state.snapshot);
  if (!delivery || !accepted || isRollback || isFault(wanted)) return undefined;
  const delivered = await valuesIn(situation, state, delivery);
  return whyDeliveryIsPassedOver(delivered, wanted, await valuesIn(situation, state, accepted), now);
}

/** Whoever moves the other content away, or forces the write, must know that the certificate itself is wrong too. */
function withOtherCause(loss: Violation, decision: Decision): Violation {
  if (decision.action !== "refuse" || NEVER_UNDONE.some((code) => code === decision.fault.code)) return loss;
  const { code, message } = decision.fault;
  const { cause = message } = decision;
  return { ...loss, message: `${loss.message} Its readers get a value that is refused as ${code} too: ${cause}` };
}

/** Whether this refusal is of a delivery that may have to be undone, which takes a `Baseline` to tell. */
function mayNeedUndo(state: InPlace, decision: Decision): boolean {
  if (decision.action !== "refuse" || decision.fault.outcome !== "refused" || !state.mark.accepted) return false;
  return !NEVER_UNDONE.includes(decision.fault.code) && (!isAcceptedCurrent(state) || Boolean(deliveryOf(state)));
}

/** Adds what the secret and its mark need. `baseline` is given if some refusal may need an undo. */
function withRepair(situation: Situation, state: InPlace, decision: Decision, baseline?: Baseline): Decision {
  const { wanted } = situation;
  if (decision.action === "refuse") {
    if (baseline && mayNeedUndo(state, decision)) return withUndo(situation, state, decision, baseline);
    return withoutAdviceToForce(situation, state, decision);
  }
  if (isFault(wanted)) return decision;
  const id = materialId(wanted.canonical);
  const hasKeptCas = Boolean(wanted.overlap?.kept.length);
  if (isWrite(decision)) {
    const isStored = decision.payload.isStoredIn(contentOf(state));
    const marking = hasKeptCas ? markingOfOverlap(state, id) : undefined;
    return { ...decision, isStored, marking: marking ?? markingOf(situation, state, id, isStored) };
  }

  const repair = restoring(wanted, state, decision);
  const marking = hasKeptCas ? markingOfOverlap(state, id) : markingOfRestore(situation, state, id);
  if (!repair.isStored) return withinLimits(situation, wanted, { ...repair, marking });
  return marking ? { ...decision, repair: { ...repair, marking, isSilent: true } } : decision;
}

/** The accepted value itself is refused, as after a change of the config. A force would take the job's undone write instead. */
function withoutAdviceToForce({ isRollback }: Situation, state: InPlace, refusal: Refuse): Decision {
  const { note, record } = state.mark;
  if (!refusal.cause || isRollback || note.delivery !== "refused" || !isAcceptedCurrent(state)) return refusal;
  const message =
    `${refusal.cause} To write it anyway, put ${refusal.fault.code} in the sync's \`allow\` for one pass. ` +
    `Do not force it, since that accepts version ${record?.delivery}, which was undone.`;
  return { ...refusal, fault: { ...refusal.fault, message } };
}

/** The write that brings the accepted bytes back. With no mark yet, those are the current ones. */
function restoring(wanted: Wanted, state: InPlace, found: Found, isUndo = false): Write {
  const { destination, version, stored, summary } = found;
  const payload = prepareRestore(state, wanted.canonical, stored, isUndo);
  const request = payload.toRequest();
  // A reader of the whole JSON would see a job's spacing, though no field has changed.
  const whole = (state.mark.agreed ?? state.mark.accepted)?.content;
  const isRespaced = request.content === whole && !isSameContent(whole, state.snapshot.content);
  const change = describeChange(wanted, found);
  return {
    action: "write",
    destination,
    version,
    stored,
    summary,
    payload,
    request,
    isStored: payload.isStoredIn(contentOf(state)) && !isRespaced,
    change: {
      ...change,
      reason: "restored",
      isUndo: isUndo || undefined,
      findings: [],
      about: withoutChanges(change.about),
    },
    summaryOnceWritten: summary,
  };
}

const withoutChanges = (about: Change["about"]) => ("changes" in about ? { ...about, changes: undefined } : about);

/** The accepted bytes have passed the other guards already. */
function withinLimits(situation: Situation, wanted: Wanted, write: Write): Decision {
  const violations = findViolations("destination", propose(situation, wanted, [write]));
  const limits = violations.filter(({ code }) => code === "too_many_writes" || code === "unstorable");
  return enforce(write, limits, situation);
}

function withUndo(situation: Situation, state: InPlace, refusal: Refuse, baseline: Baseline): Decision {
  const { destination, fault } = refusal;
  const explained = (sentence: string) => ({
    ...refusal,
    fault: { ...fault, message: `${fault.message} ${sentence}` },
  });
  // The accepted version is refused too, so the cause lies elsewhere: in `trust`, `denyKeys` or another source.
  const isSameRefusal = (other: Decision) => other.action === "refuse" && other.fault.code === fault.code;
  if (isFault(baseline.wanted) || baseline.decisions.some(isSameRefusal)) return refusal;

  const isEarly = verdictOf(fault) === "early";
  const secret = label(destination.secret);
  const delivery = deliveryOf(state) ?? state.snapshot;
  const undo = restoring(baseline.wanted, state, refusal, true);
  const marking = markingOfUndo(state, verdictOf(fault));
  const later = isEarly
    ? " It is accepted by itself as soon as the guards allow, unless the job stores another value first."
    : "";
  if (undo.isStored) {
    const repair = marking && { ...undo, marking, isSilent: true };
    return { ...explained(`This is version ${delivery.version} of ${secret}, which was undone.${later}`), repair };
  }

  const undoAt = halfDoneUntil(situation);
  const awaitsPassword = fault.code === "bad_password" && passwordFieldsOf(state).length > 0;
  const isHalfDone =
    (awaitsPassword || HALF_DONE.some((code) => code === fault.code)) &&
    !situation.outOfOrder?.get(destination)?.isWhole;
  if (isHalfDone && undoAt > situation.now && !isHalfUndone(situation, state)) {
    const sentence =
      `Readers of ${secret} get this version, ${delivery.version}, now. Unless the job completes it, the first pass after ` +
      `${isoTime(undoAt)} undoes it. ${howToUndoNow(situation.sync, state)}`;
    return { ...explained(sentence), recheckAt: undoAt };
  }
  if (situation.recentWrites(destination) >= MOST_WRITES_AN_HOUR) {
    const sentence = `Version ${delivery.version} of ${secret} is not undone, since it was written too often within the hour. Stop the job that writes it.`;
    return { ...explained(sentence), recheckAt: situation.now + HALF_DONE_MS };
  }
  const sentence = `Version ${delivery.version} of ${secret} is refused.${later}`;
  return { ...explained(sentence), repair: { ...undo, marking } };
}

/** It names the version, so that it does no harm after a pass has undone the write. */
const howToUndoNow = (sync: Sync, { mark }: InPlace): string =>
  `To undo it at once, run \`certcanon rollback -c FILE --only ${pastable(sync.name, "NAME")} --to ${pastable(mark.accepted?.version ?? "", "VERSION")}\`.`;

function verdictOf({ code }: Fault) {
  if (code === "key_denied") return "denied";
  return EARLY.some((early) => early === code) ? "early" : "refused";
}

/** Another part was undone after the job wrote this one. Then it is our own undo that is half done, as after a kill. */
function isHalfUndone({ destinations }: Situation, { mark: { deliveredAt = Infinity } }: InPlace): boolean {
  const undone = destinations
    .map(({ state }) => state)
    .filter(isMarkable)
    .filter((other) => other.mark.note.delivery === "refused" && isAcceptedCurrent(other));
  return undone.some(({ mark, snapshot }) => (mark.deliveredAt ?? snapshot.writtenAt ?? -Infinity) > deliveredAt);
}

/** The wait runs from the job's latest write to any part. A time far ahead is a wrong clock's, and earns no wait. */
function halfDoneUntil({ destinations, now }: Situation): number {
  const delivered = destinations.map(({ state }) => state).filter(isMarkable);
  const times = delivered.flatMap((state) => (isAcceptedCurrent(state) ? [] : (state.mark.deliveredAt ?? [])));
  return Math.max(...times.filter((time) => time <= now + HALF_DONE_MS)) + HALF_DONE_MS;
}
