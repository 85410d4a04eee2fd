// A reader must never get one delivery's leaf with another's CAs, though those are in fields that the leaf's sync does
// not write. So the leaf's write also stores what each sync of such a field would write next. That sync then finds its
// bytes in place, moves its own mark, and reports.
import { secretKey } from "../../config/references.ts";
import { type Destination, hasPart } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { Content } from "../../model/fields.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import { type Assessment, assess } from "../assess.ts";
import { type Decision, isWrite, type Marking, refuse, type Write, writeOf } from "../decide/decision.ts";
import { lostFields, withFields } from "../destinations/lost-fields.ts";
import { withTwinPasswords } from "../destinations/own-passwords.ts";
import { withSlotsOf } from "../destinations/secret-driver.ts";
import type { Run } from "../engine.ts";
import { whyPasswordsDiffer } from "../guards/in-place.ts";
import { type Observation, observe } from "../read/observe.ts";
import { wantedIn } from "../sources.ts";
import { withKeysOfCas } from "./ca-keys.ts";
import { deliveryOf, haveSameSlots } from "./delivery.ts";
import { withDescriptionsCorrected } from "./descriptions.ts";
import { withFieldsOfLeaf } from "./leaf-fields.ts";
import { keeping } from "./marking.ts";
import { formatNote } from "./note.ts";
import { withCorrections, withOtherFieldsNamed } from "./other-fields.ts";
import { deliveredTogether } from "./pair.ts";
import { staleFieldsOfRenewal } from "./stale-fields.ts";

export async function withCasBeside(run: Run, assessment: Assessment): Promise<Assessment> {
  const { observation, warnings } = assessment;
  const index = assessment.decisions.findIndex(
    ({ destination }) => destination.sharesSecret && hasPart(destination, "leaf"),
  );
  const [leaf, state] = [assessment.decisions[index], observation.destinations[index]?.state];
  const decisions = await Promise.all(
    assessment.decisions.map((one) => (one === leaf ? one : described(one, observation))),
  );
  let write = leaf && writeOf(leaf);
  if (!leaf || !write?.marking || !state || isFault(state)) return { ...assessment, decisions };

  if (leaf.action === "keep" && (await wouldMarkRefusedCas(run, observation, leaf, write))) {
    return { ...assessment, decisions: decisions.with(index, { ...leaf, repair: undefined }) };
  }

  const { rollback } = run.options;
  // The version that the leaf is taken from, where that is not the current one.
  const origin = isWrite(leaf) ? (rollback?.content ?? deliveryOf(state)?.content) : state.mark?.accepted?.content;
  const isUndo = leaf.action === "refuse";
  const isReplaced = isUndo || (isWrite(leaf) && origin !== undefined);
  if (rollback?.lastWhole) write = withOverwrittenFields(write, rollback.lastWhole);
  if (rollback && whyPasswordsDiffer(state)) {
    write = withCorrections(write, withTwinPasswords(write.request.content, state));
  }
  const context = { passwords: observation.passwords, now: assessment.now };
  const followed = origin && isReplaced ? await withFieldsOfLeaf(write, origin, run.planned, context) : undefined;
  if (followed?.locksOutField && !state.sharesPassword) {
    // The password stays at its newest, so the earlier key has to be locked with that.
    const input = { ...observation.destinations[index], destination: leaf.destination };
    const destinations = observation.destinations.with(index, { ...input, state: { ...state, sharesPassword: true } });
    return withCasBeside(run, await assess(run, { ...observation, destinations }, assessment.wanted));
  }
  write = followed?.write ?? write;

  const acceptedCas: Destination[] = [];
  for (const planned of run.planned.casBeside ?? []) {
    if (!isAsked(run, planned, observation, leaf, isReplaced)) continue;
    const cas = await decideCas({ ...run, planned, leafDecision: leaf }, run.planned, observation, leaf);
    // Half a rollback is worse than none. Otherwise, trouble with the CAs must not keep a bad leaf in the secret.
    if (rollback && cas?.action === "refuse") {
      return { ...assessment, decisions: decisions.map((one) => refuse(one, cas.fault)) };
    }
    if (cas) write = joined(write, cas, isUndo);
    if (cas && cas.action !== "refuse" && !rollback) acceptedCas.push(cas.destination);
  }
  if (origin && isReplaced) write = await withKeysOfCas(write, origin, observation.passwords);
  write = await withDescriptionsCorrected(write, observation.passwords);
  if (origin && isReplaced) write = withOtherFieldsNamed(write, origin, acceptedCas);
  const accepted = isWrite(leaf) && !isReplaced ? state.mark?.accepted?.content : undefined;
  const { sync, destination, sharers = [destination] } = state;
  const stale = accepted && (await staleFieldsOfRenewal(write, accepted, sharers, { ...context, sync, destination }));
  return {
    ...assessment,
    decisions: decisions.with(index, isWrite(leaf) ? write : { ...leaf, repair: write }),
    warnings: [
      ...warnings.filter(({ code }) => !isReplaced || code !== "stale_ca_field"),
      ...(followed?.warnings ?? stale ?? []),
    ],
  };
}

/** A leaf's mark follows any write that leaves it as it was. But its renewal is compared with the CAs of that version too. */
async function wouldMarkRefusedCas(run: Run, observation: Observation, leaf: Decision, { marking, request }: Write) {
  const { accepted, record } = marking?.mark ?? {};
  const onlyMoves =
    marking && formatNote(marking.after.note) === record?.note && marking.after.delivery === record.delivery;
  if (!accepted || !onlyMoves || run.options.rollback || run.options.dryRun) return false;
  for (const planned of run.planned.casBeside ?? []) {
    const cas = [...(planned.sharers?.keys() ?? [])];
    if (planned.sync.paused || cas.every((one) => haveSameSlots(one, accepted.content, request.content))) continue;
    if ((await decideCas({ ...run, planned }, run.planned, observation, leaf))?.action === "refuse") return true;
  }
  return false;
}

/** For a destination without the leaf, such as one of CAs. Its undo may bring lost fields back too. */
async function described(decision: Decision, { passwords }: Observation): Promise<Decision> {
  const given = writeOf(decision);
  if (!given?.marking || given.request.base.state !== "present") return decision;
  const accepted = decision.action === "refuse" && given.marking.mark.accepted;
  const withKeys = accepted ? await withKeysOfCas(given, accepted.content, passwords) : given;
  const write = await withDescriptionsCorrected(withKeys, passwords);
  if (isWrite(decision)) return write;
  return { ...decision, repair: withOtherFieldsNamed(write, given.request.base.content) };
}

function withOverwrittenFields(write: Write, lastWhole: Content): Write {
  const { destination, request } = write;
  const lost = lostFields(lastWhole, request.content, destination).filter(({ isOverwritten }) => isOverwritten);
  return { ...write, request: { ...request, content: withFields(request.content, lost) } };
}

function isAsked({ options }: Run, cas: PlannedSync, { reader }: Observation, leaf: Decision, isReplaced: boolean) {
  if (options.rollback) return Boolean(options.rollback.cas?.has(cas.sync.name));
  if (options.dryRun || cas.sync.paused || reader.usedPrefetch) return false;
  if (options.force && isWrite(leaf)) return true;
  // CAs that serve several leaves are judged once all of those have been, if this write leaves them fitting.
  return !writeOf(leaf)?.isStored && (isReplaced || cas.leavesBeside?.length === 1);
}

/** The leaf's own reader is used, so both decisions are about one version. */
async function decideCas(given: Run, leafSync: PlannedSync, { reader }: Observation, leaf: Decision) {
  const { planned, engine, options } = given;
  const force = options.force && isWrite(leaf) && Boolean(await deliveredTogether(leafSync, planned, engine.open));
  const run = { ...given, options: { ...options, force } };
  const observation = await observe(planned, engine.open, { reader, force, skipSources: Boolean(options.rollback) });
  const { decisions } = await assess(run, observation, await wantedIn(run, observation));
  return decisions.find(({ destination }) => secretKey(destination.secret) === secretKey(leaf.destination.secret));
}

function joined(write: Write, cas: Decision, isUndo: boolean): Write {
  const casWrite = writeOf(cas);
  const marking = casWrite?.marking;
  if (!casWrite || !marking?.mark.accepted) return write;
  // An accepted leaf ends the hold, so the CAs' own sync will not see it.
  if (cas.action === "refuse" && cas.fault.code === "rolled_back" && !isUndo) return write;

  // The leaf's mark keeps no copy of a delivery that has a denied key, and nor may another.
  const isDenied = isUndo && !write.marking?.after.delivery;
  const casMarking = cas.action === "refuse" ? leftPending(marking, isDenied) : marking;
  const casMarkings = [...(write.casMarkings ?? []), casMarking];
  if (write.isStored || casWrite.isStored) return { ...write, casMarkings };
  const content = withSlotsOf(casWrite, write.request.content, marking.mark.agreed ?? marking.mark.accepted);
  return { ...write, request: { ...write.request, content }, casMarkings };
}

/** Refused CAs are noted as pending, so that their own sync judges and reports them. */
function leftPending(marking: Marking, isDenied: boolean): Marking {
  const delivery = isDenied ? undefined : marking.before?.delivery;
  return { ...marking, before: delivery ? keeping(marking.after.note, delivery, "pending") : undefined };
}
