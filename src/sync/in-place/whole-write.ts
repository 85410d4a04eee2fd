// A leaf and the CAs beside it each have a sync, but a reader must never get one delivery's leaf with another's CAs.
// So the leaf's write also stores what the CAs' sync would write next. That sync then finds its bytes in place, moves
// its own mark, and reports.
import { secretKey } from "../../config/references.ts";
import { type Assessment, assess } from "../assess.ts";
import { type Decision, isWrite, type Marking, refuse, type Write, writeOf } from "../decide/decision.ts";
import { withSlotsOf } from "../destinations/secret-driver.ts";
import type { Run } from "../engine.ts";
import { observe } from "../read/observe.ts";
import { wantedIn } from "../sources.ts";
import { keeping } from "./marking.ts";
import { deliveredTogether } from "./pair.ts";

export async function withCasBeside(run: Run, { decisions, observation }: Assessment): Promise<Decision[]> {
  const { casBeside, sharers } = run.planned;
  const { dryRun, rollback } = run.options;
  const leaf = decisions.find(({ destination }) => sharers?.has(destination));
  const write = leaf && writeOf(leaf);
  if (!casBeside || !leaf || !write?.marking) return decisions;
  const isForced = Boolean(run.options.force && isWrite(leaf));
  const isNeeded = rollback
    ? Boolean(rollback.cas)
    : !dryRun && !casBeside.sync.paused && !observation.reader.usedPrefetch && (isForced || !write.isStored);
  if (!isNeeded) return decisions;

  const force = isForced && Boolean(await deliveredTogether(run.planned, casBeside, run.engine.open));
  const options = { ...run.options, force };
  const cas = await decideCas({ ...run, planned: casBeside, options, leafDecision: leaf }, observation, write);
  // Half a rollback is worse than none. Otherwise, trouble with the CAs must not keep a bad leaf in the secret.
  if (rollback && cas?.action === "refuse") return decisions.map((one) => refuse(one, cas.fault));
  const whole = cas && joined(leaf, write, cas);
  if (!whole) return decisions;
  return decisions.map((one) => (one !== leaf ? one : isWrite(one) ? whole : { ...one, repair: whole }));
}

/** The leaf's own reader is used, so both decisions are about one version. */
async function decideCas(run: Run, { reader }: Assessment["observation"], { destination }: Write) {
  const { force, rollback } = run.options;
  const observation = await observe(run.planned, run.engine.open, { reader, force, skipSources: Boolean(rollback) });
  const { decisions } = await assess(run, observation, await wantedIn(run, observation));
  return decisions.find((one) => secretKey(one.destination.secret) === secretKey(destination.secret));
}

/** Undefined where the CAs need nothing from this write. */
function joined(leaf: Decision, write: Write, cas: Decision): Write | undefined {
  const casWrite = writeOf(cas);
  const marking = casWrite?.marking;
  if (!casWrite || !marking?.mark.accepted) return undefined;
  // An accepted leaf fits the accepted CAs, so their own sync can undo them later, and may yet find them sound.
  if (cas.action === "refuse" && leaf.action !== "refuse") return undefined;

  const casMarking = cas.action === "refuse" ? markingOfUnreported(write, marking) : marking;
  if (write.isStored || casWrite.isStored) return { ...write, casMarking };
  const content = withSlotsOf(casWrite, write.request.content, marking.mark.agreed ?? marking.mark.accepted);
  return { ...write, request: { ...write.request, content }, casMarking };
}

/** Refused CAs are left pending, so that their own sync judges and reports them. A denied key's delivery is kept by neither. */
function markingOfUnreported(leafUndo: Write, marking: Marking): Marking {
  const delivery = leafUndo.marking?.after.delivery && marking.before?.delivery;
  return { ...marking, before: delivery ? keeping(marking.after.note, delivery, "pending") : undefined };
}
