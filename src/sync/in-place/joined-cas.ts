// A reader must never get one delivery's leaf with another's CAs, though those are in fields that the leaf's sync does
// not write. So the leaf's write also stores what each sync of such a field would write next. That sync then finds its
// bytes in place, moves its own mark, and reports.
import { secretKey } from "../../config/references.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import type { Fault } from "../../model/fault.ts";
import { fieldsOf } from "../../model/fields.ts";
import { findField } from "../../model/pointer.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import { assess } from "../assess.ts";
import { type Decision, isWrite, type Marking, type Write, writeOf } from "../decide/decision.ts";
import { withFieldsFrom } from "../destinations/lost-fields.ts";
import { passwordFieldsOf } from "../destinations/own-passwords.ts";
import { withSlotsOf } from "../destinations/secret-driver.ts";
import type { Run } from "../engine.ts";
import { type Observation, observe } from "../read/observe.ts";
import { wantedIn } from "../sources.ts";
import { haveSameSlots } from "./delivery.ts";
import { keeping } from "./marking.ts";
import { formatNote } from "./note.ts";
import { deliveredTogether } from "./pair.ts";

/** What was decided for the destination that has the leaf, and the write that goes with that. */
export interface LeafWrite {
  leaf: Decision;
  write: Write;
  /** The write takes its leaf from another version than the current one. */
  isReplaced: boolean;
}

/** Gives the write, and the destinations whose CAs it accepts. Or else the fault for which a rollback must stop. */
export async function withCasJoined(
  run: Run,
  observation: Observation,
  { leaf, write: given, isReplaced }: LeafWrite,
): Promise<{ write: Write; accepted: Destination[] } | Fault> {
  const { rollback } = run.options;
  const accepted: Destination[] = [];
  let write = given;
  for (const planned of run.planned.casBeside ?? []) {
    if (!isAsked(run, planned, observation, leaf, isReplaced)) continue;
    const cas = await decideCas({ ...run, planned, leafDecision: leaf }, run.planned, observation, leaf);
    if (!cas) continue;
    // Half a rollback is worse than none. Otherwise, trouble with the CAs must not keep a bad leaf in the secret.
    if (rollback && cas.action === "refuse") return cas.fault;
    write = joined(write, cas, planned.sync, leaf.action === "refuse");
    if (cas.action !== "refuse" && !rollback) accepted.push(cas.destination);
  }
  return { write, accepted };
}

/** A leaf's mark follows any write that leaves it as it was. But its renewal is compared with the CAs of that version too. */
export async function wouldMarkRefusedCas(
  run: Run,
  observation: Observation,
  leaf: Decision,
  { marking, request }: Write,
) {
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

function joined(write: Write, cas: Decision, sync: Sync, isUndo: boolean): Write {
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
  const withPasswords = withFieldsFrom(
    casWrite.request.content,
    changedPasswordsOf(casWrite, sync),
    write.request.content,
  );
  const content = withSlotsOf(casWrite, withPasswords, marking.mark.agreed ?? marking.mark.accepted);
  return { ...write, request: { ...write.request, content }, casMarkings };
}

/** The undo of a truststore brings its password back. */
function changedPasswordsOf({ destination, request: { base, content } }: Write, sync: Sync): string[] {
  const [before, after] = [fieldsOf(base.state === "present" ? base.content : undefined), fieldsOf(content)];
  return passwordFieldsOf({ sync, destination }).filter(
    (field) => `${findField(before, field)}` !== `${findField(after, field)}`,
  );
}

/** Refused CAs are noted as pending, so that their own sync judges and reports them. */
function leftPending(marking: Marking, isDenied: boolean): Marking {
  const delivery = isDenied ? undefined : marking.before?.delivery;
  return { ...marking, before: delivery ? keeping(marking.after.note, delivery, "pending") : undefined };
}
