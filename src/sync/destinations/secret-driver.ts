import type { Canonical } from "../../canon/canonical.ts";
import { type Destination, holdsPart, isInPlace, type Slot } from "../../config/sync.ts";
import { contentOf, type DestinationDriver, type DestinationState, type StoredValue } from "./driver.ts";
import { isAdoptable } from "./equivalence.ts";
import { fillSlots, readSlot } from "./slots.ts";
import { inspectSlots } from "./stored-value.ts";

/** For a store that gives back the very bytes that it was given. */
export const secretDriver: DestinationDriver = {
  inspect: inspectSlots,

  prepare(state, wanted) {
    const { sync, destination, snapshot } = state;
    const { slots, secret, sharesSecret } = destination;
    const values = slots.map((slot) => renderSlot(slot, wanted, state));
    return {
      isHeldIn: (content) => slots.every((slot, index) => readSlot(content, slot)?.equals(values[index] as Buffer)),
      isEquivalentTo: (stored) =>
        slots.every((slot, index) => mayStay(slot, values[index] as Buffer, stored, wanted, state)),
      toRequest: () => ({
        content: fillSlots(destination, values, contentOf(state)),
        base: snapshot,
        shared: sharesSecret || isInPlace(sync, secret),
        contentType: contentTypeOf(destination),
        expires: wanted.kind === "certificate" && holdsPart(destination, "leaf") ? wanted.leaf.notAfter : undefined,
      }),
    };
  },
};

function renderSlot(
  { format, isBase64 }: Slot,
  wanted: Canonical,
  { destination, password }: DestinationState,
): Buffer {
  const { includeRoot, keyEncoding, encryption, alias } = destination;
  const bytes = format.render(wanted, { includeRoot, keyEncoding, encryption, alias, password });
  return isBase64 ? Buffer.from(bytes.toString("base64")) : bytes;
}

function mayStay(slot: Slot, ours: Buffer, stored: StoredValue[], wanted: Canonical, state: DestinationState): boolean {
  const { adopt, includeRoot } = state.destination;
  const bytes = readSlot(contentOf(state), slot);
  if (!bytes) return false;
  if (bytes.equals(ours)) return true;
  const value = stored.find((candidate) => candidate.slot === slot);
  // A store that takes no empty value can hold a blank in place of an empty chain.
  if (!value) return ours.length === 0;
  if (!isAdoptable(value, wanted, includeRoot)) return false;
  if (adopt) return true;
  // Each signature of one request gives other bytes, so a canonical copy under an earlier signature stays.
  const [request] = value.material.requests;
  return (
    wanted.kind === "csr" && request !== undefined && renderSlot(slot, { ...wanted, request }, state).equals(bytes)
  );
}

function contentTypeOf({ slots }: Destination): string {
  const [{ field, format }] = slots as [Slot];
  return field === undefined ? format.contentType : "application/json";
}
