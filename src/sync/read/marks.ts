// Reads the marks beside a secret: the accepted version of one in place, and a rollback's hold.
import type { Reference } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { StoreError } from "../../model/errors.ts";
import { isFault, toFault } from "../../model/fault.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { Absent, AcceptedMarks, Present, Store } from "../../stores/store.ts";
import type { Write } from "../decide/decision.ts";
import type { DestinationInput, Hold, Mark } from "../destinations/driver.ts";
import { heldIds, markPartOf } from "../destinations/identity.ts";
import { haveSameSlots, slotsDigestOf, writingOf } from "../in-place/delivery.ts";
import { EMPTY_NOTE, type Note, parseNote } from "../in-place/note.ts";

export function acceptedMarksOf({ marks }: Store): AcceptedMarks {
  if (marks?.accepted) return marks.accepted;
  throw new StoreError("this store cannot keep a secret in place. Write to another secret.");
}

interface MarkOptions {
  /** Other syncs keep other fields of the secret in place, so this one has a mark of its own. */
  isShared: boolean;
  force?: boolean;
  /** What this run has sent, and could not mark. Another process may have replaced the note that says so. */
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
    if (!record) {
      // The secret may have had one sync until now.
      const ofWholeSecret = part === undefined ? undefined : await marks.read(name, current);
      return { part, note: EMPTY_NOTE, accepted: ofWholeSecret?.value, deliveredAt: ofWholeSecret?.currentWrittenAt };
    }
    const note = parseNote(record.note);
    const isWanted = note.delivery && (force || note.delivery !== "refused");
    const landed = ownWrite?.payload.isStoredIn(current.content) ? ownWrite : undefined;
    const hidden = await findHidden(store, destination, current, landed ? writingOf(landed) : note.writing);
    // Our write replaced the very version that another process has accepted since we decided on it.
    const isCurrentOutdated =
      landed !== undefined &&
      note.accepted !== landed.marking?.mark.note.accepted &&
      [landed.version, hidden?.version].includes(record.version);
    return {
      part,
      record,
      note,
      accepted: record.value,
      agreed: part && record.value !== current ? (await marks.read(name, current))?.value : undefined,
      deliveredAt: record.currentWrittenAt,
      delivery: isWanted ? await marks.readDelivery(name, record, part) : undefined,
      hidden: isCurrentOutdated ? undefined : hidden,
      isCurrentOutdated,
    };
  });
}

/** Our last write has not been marked. Gives the newest version that the write hid. */
async function findHidden({ versions }: Store, destination: Destination, current: Present, writing: Note["writing"]) {
  const { name, store } = destination.secret;
  if (store.traits.hasCompareAndSwap) return undefined;
  if (!versions || !writing || writing.base === current.version) return undefined;
  if (writing.digest !== slotsDigestOf(destination, current.content)) return undefined;
  const listed = await versions.list(name);
  const [ours = -1, base = -1] = [current.version, writing.base].map((one) =>
    listed.findIndex(({ version }) => version === one),
  );
  for (const { version } of listed.slice(ours + 1, Math.max(base, 0))) {
    const value = await versions.read(name, version);
    if (value && !haveSameSlots(destination, value.content, current.content)) return value;
  }
  return undefined;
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
