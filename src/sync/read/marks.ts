// Reads the marks beside a secret: the accepted version of one in place, and a rollback's hold.
import type { Reference } from "../../config/references.ts";
import type { Destination } from "../../config/sync.ts";
import { StoreError } from "../../model/errors.ts";
import { isFault, toFault } from "../../model/fault.ts";
import { isSameContent } from "../../model/fields.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import type { AcceptedMarks, Present, Store } from "../../stores/store.ts";
import type { DestinationInput, Hold, Mark } from "../destinations/driver.ts";
import { contentDigestOf, heldIds, markPartOf } from "../destinations/identity.ts";
import { EMPTY_NOTE, type Note, parseNote } from "../in-place/note.ts";

export function acceptedMarksOf({ marks }: Store): AcceptedMarks {
  if (marks?.accepted) return marks.accepted;
  throw new StoreError("this store cannot keep a secret in place. Write to another secret.");
}

interface MarkOptions {
  /** Other syncs keep other fields of the secret in place, so this one has a mark of its own. */
  isShared: boolean;
  force?: boolean;
}

export function readMark(
  destination: Destination,
  current: Present,
  { isShared, force }: MarkOptions,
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
    return {
      part,
      record,
      note,
      accepted: record.value,
      deliveredAt: record.currentWrittenAt,
      delivery: isWanted ? await marks.readDelivery(name, record, part) : undefined,
      hidden: await findHidden(store, name, current, note),
    };
  });
}

/** A process died after its write and before it could mark it. Gives the newest version that the write hid. */
async function findHidden({ versions }: Store, name: string, current: Present, { writing }: Note) {
  if (!versions || !writing || writing.base === current.version) return undefined;
  if (writing.digest !== contentDigestOf(current.content)) return undefined;
  const listed = await versions.list(name);
  const [ours = -1, base = -1] = [current.version, writing.base].map((one) =>
    listed.findIndex(({ version }) => version === one),
  );
  for (const { version } of listed.slice(ours + 1, Math.max(base, 0))) {
    const value = await versions.read(name, version);
    if (value && !isSameContent(value.content, current.content)) return value;
  }
  return undefined;
}

/** The accepted value of a secret that another sync keeps in place, if it has one yet. */
export function readAccepted(secret: Reference, current: Present, open: OpenStore): Promise<Present | undefined> {
  return callStore(open, secret, async (store) => (await acceptedMarksOf(store).read(secret.name, current))?.value);
}

/** The same destinations, each with its hold. One that does not exist or could not be read has none to give. */
export function withHolds(inputs: DestinationInput[], open: OpenStore): Promise<DestinationInput[]> {
  async function withHold(input: DestinationInput): Promise<DestinationInput> {
    const { state } = input;
    if (isFault(state) || state.snapshot.state === "absent") return input;
    return { ...input, hold: await readHold(input.destination, state.snapshot, open) };
  }
  return Promise.all(inputs.map(withHold));
}

async function readHold({ secret }: Destination, current: Present, open: OpenStore): Promise<Hold> {
  try {
    const hold = await callStore(open, secret, async (store) => store.marks?.readHold(secret.name, current));
    return hold === undefined ? { state: "none" } : { state: "held", ids: heldIds(hold) };
  } catch (error) {
    return { state: "unknown", fault: toFault(error) };
  }
}
