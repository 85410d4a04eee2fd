// Reads the marks beside a secret: the accepted version of one in place, and a rollback's hold.
import type { Reference } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { StoreError } from "../../model/errors.ts";
import { isFault, toFault } from "../../model/fault.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { Absent, AcceptedMarks, Present, Store, TracedVersion } from "../../stores/store.ts";
import type { Write } from "../decide/decision.ts";
import type { DestinationInput, Hold, Mark } from "../destinations/driver.ts";
import { heldIds, markPartOf } from "../destinations/identity.ts";
import { haveSameSlots, replacesEarlyDelivery } from "../in-place/delivery.ts";
import { sentNoteOf, withHistory } from "../in-place/hidden.ts";
import { EMPTY_NOTE, parseNote } from "../in-place/note.ts";

const DELIVERY_IS_GONE = "the delivery that was last refused is no longer kept. Store it again, then use --force.";

export function acceptedMarksOf({ marks }: Store): AcceptedMarks {
  if (marks?.accepted) return marks.accepted;
  throw new StoreError("this store cannot keep a secret in place. Write to another secret.");
}

interface MarkOptions {
  /** Other syncs keep other fields of the secret in place, so this one has a mark of its own. */
  isShared: boolean;
  force?: boolean;
  /** What this run has sent, and could not mark. */
  ownWrite?: Write;
}

export function readMark(
  destination: Destination,
  current: Present,
  { isShared, force, ownWrite }: MarkOptions,
  open: OpenStore,
): Promise<Mark> {
  const { name } = destination.secret;
  const part = isShared ? markPartOf(destination) : undefined;
  return callStore(open, destination.secret, async (store): Promise<Mark> => {
    const marks = acceptedMarksOf(store);
    const record = await marks.read(name, current, part);
    async function withHidden(mark: Mark): Promise<Mark> {
      const versions = await marks.readSince?.(name, current, (record ?? mark.accepted)?.version);
      const isOurs = current.isOurs || versions?.some(({ value, sent }) => sent && value.version === current.version);
      // Where the store keeps no history, a change of the metadata gives a new version too.
      const isJobs = !isOurs && store.versions !== undefined;
      const waiting =
        isJobs && !force && replacesEarlyDelivery(current, mark) ? { ...mark, delivery: undefined } : mark;
      return withHistory(waiting, destination, versions ?? traceOwnWrite(current, mark, ownWrite));
    }
    if (!record) {
      // The secret may have had one sync until now.
      const ofWholeSecret = part === undefined ? undefined : await marks.read(name, current);
      return withHidden({
        part,
        note: EMPTY_NOTE,
        accepted: ofWholeSecret?.value,
        deliveredAt: ofWholeSecret?.currentWrittenAt,
      });
    }
    const note = parseNote(record.note);
    const isWanted = note.delivery && (force || note.delivery !== "refused");
    const mark = {
      part,
      record,
      note,
      accepted: record.value,
      agreed: part && record.value !== current ? (await marks.read(name, current))?.value : undefined,
      deliveredAt: record.currentWrittenAt,
      delivery: isWanted ? await marks.readDelivery(name, record, part) : undefined,
    };
    const wasUndone = record.value && haveSameSlots(destination, record.value.content, current.content);
    if (force && wasUndone && note.delivery === "refused" && !mark.delivery) throw new StoreError(DELIVERY_IS_GONE);
    return record.value === current ? mark : withHidden(mark);
  });
}

/**
 * Where values and marks have compare-and-swap, one race is left: another process accepts the very version that our
 * write then replaces. Only the run that made the write knows that it is ours.
 */
function traceOwnWrite(current: Present, { record }: Mark, write?: Write): TracedVersion[] {
  if (!write?.version || write.version !== record?.version || !write.payload.isStoredIn(current.content)) return [];
  return [{ value: current, sent: { base: write.version, note: sentNoteOf(write) } }];
}

/** The accepted value of a secret that another sync keeps in place, if it has one yet. */
export function readAccepted(secret: Reference, current: Present, open: OpenStore): Promise<Present | undefined> {
  return callStore(open, secret, async (store) => (await acceptedMarksOf(store).read(secret.name, current))?.value);
}

/** The same destinations, each with its hold. One that could not be read has none to give. */
export function withHolds(inputs: DestinationInput[], open: OpenStore): Promise<DestinationInput[]> {
  async function withHold(input: DestinationInput): Promise<DestinationInput> {
    const { destination, state } = input;
    if (isFault(state)) return input;
    const hold = await readHold(destination, state.snapshot, open);
    // A secret that does not exist may have been missed by a rollback, so it cannot vouch that there was none.
    return state.snapshot.state === "absent" && hold.state === "none" ? input : { ...input, hold };
  }
  return Promise.all(inputs.map(withHold));
}

async function readHold({ secret }: Destination, snapshot: Present | Absent, open: OpenStore): Promise<Hold> {
  try {
    const hold = await callStore(open, secret, async ({ marks }) =>
      snapshot.state === "present" ? marks?.readHold(secret.name, snapshot) : marks?.readHoldOfAbsent?.(secret.name),
    );
    return hold === undefined ? { state: "none" } : { state: "held", ids: heldIds(hold) };
  } catch (error) {
    return { state: "unknown", fault: toFault(error) };
  }
}
