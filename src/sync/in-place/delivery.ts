// Which version of a secret in place is the job's delivery.
import type { Destination } from "../../config/sync.ts";
import { type Fault, isFault } from "../../model/fault.ts";
import { type Content, fieldsOf, isSameContent } from "../../model/fields.ts";
import type { Present } from "../../stores/store.ts";
import { contentOf, type DestinationState, type Mark } from "../destinations/driver.ts";
import { readSlot } from "../destinations/slots.ts";

export type InPlace = DestinationState & { snapshot: Present; mark: Mark };

export const isMarkable = (state: DestinationState | Fault): state is InPlace => !isFault(state) && Boolean(state.mark);

/** Whether two values of a secret are the same in all that this destination writes. */
export function haveSameSlots({ slots }: Destination, a: Content | undefined, b: Content | undefined): boolean {
  return slots.every((slot) => {
    const [first, second] = [readSlot(a, slot), readSlot(b, slot)];
    return first && second ? first.equals(second) : first === second;
  });
}

/** Whether the secret has the accepted bytes. Its version may be a later one, and other fields may have changed. */
export function isAcceptedCurrent(state: DestinationState): boolean {
  const accepted = state.mark?.accepted;
  if (!accepted) return false;
  return accepted === state.snapshot || haveSameSlots(state.destination, accepted.content, contentOf(state));
}

/** A replaced delivery that is the source again, for as long as nothing newer is in the secret. */
export const deliveryOf = (state: DestinationState): Present | undefined =>
  state.mark?.delivery && (state.mark.isDeliveryHidden || isAcceptedCurrent(state)) ? state.mark.delivery : undefined;

/** Storing the accepted value once more is a newer delivery too. A write that changes some other field is not. */
export function replacesEarlyDelivery(current: Present, { note, accepted }: Mark): boolean {
  if (note.delivery !== "early" || !accepted || accepted.version === current.version) return false;
  return isSameContent(fieldsOf(accepted.content) ?? accepted.content, fieldsOf(current.content) ?? current.content);
}

/** The version to take the source from, where that is not the current one. */
export const replacementOf = (state: DestinationState): Present | undefined =>
  state.mark?.isCurrentOutdated ? state.mark.accepted : deliveryOf(state);

/** The mark keeps the current version as a refused delivery, so some process is about to replace it, or died first. */
export function isUndoUnderWay(state: DestinationState): boolean {
  const { mark, snapshot } = state;
  // This undo ends only once the delivery that was pending before it has been judged.
  if (mark?.note.refusedNext) return true;
  if (snapshot.state !== "present" || mark?.record?.delivery !== snapshot.version) return false;
  return mark.note.delivery !== "pending" && !isAcceptedCurrent(state);
}
