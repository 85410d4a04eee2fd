// Which version of a secret in place is the job's delivery.
import type { Destination } from "../../config/sync.ts";
import type { Content } from "../../model/fields.ts";
import { sha256 } from "../../model/text.ts";
import type { Present } from "../../stores/store.ts";
import type { Write } from "../decide/decision.ts";
import { contentOf, type DestinationState, type Mark } from "../destinations/driver.ts";
import { readSlot } from "../destinations/slots.ts";
import type { Note } from "./note.ts";

export type InPlace = DestinationState & { snapshot: Present; mark: Mark };

/** Whether two values of a secret are the same in all that this destination writes. */
export function haveSameSlots({ slots }: Destination, a: Content | undefined, b: Content | undefined): boolean {
  return slots.every((slot) => {
    const [first, second] = [readSlot(a, slot), readSlot(b, slot)];
    return first && second ? first.equals(second) : first === second;
  });
}

/** Recognises a write of ours among a secret's versions, also after another program has changed its own fields. */
export const slotsDigestOf = ({ slots }: Destination, content: Content): string =>
  sha256(slots.map((slot) => readSlot(content, slot)?.toString("base64")).join()).slice(0, 8);

export const writingOf = ({ destination, request }: Write): Note["writing"] => ({
  digest: slotsDigestOf(destination, request.content),
  base: (request.base as Present).version,
});

/** Whether the secret has the accepted bytes. Its version may be a later one, and other fields may have changed. */
export function isAcceptedCurrent(state: DestinationState): boolean {
  const accepted = state.mark?.accepted;
  if (!accepted) return false;
  return accepted === state.snapshot || haveSameSlots(state.destination, accepted.content, contentOf(state));
}

/** A replaced delivery that is the source again, for as long as nothing newer is in the secret. */
export const deliveryOf = (state: DestinationState): Present | undefined =>
  state.mark?.delivery && isAcceptedCurrent(state) ? state.mark.delivery : undefined;

/** The version to take the source from, where that is not the current one. */
export const replacementOf = (state: DestinationState): Present | undefined =>
  state.mark?.isCurrentOutdated ? state.mark.accepted : deliveryOf(state);

/** The mark keeps the current version as a refused delivery, so some process is about to replace it, or died first. */
export function isUndoUnderWay(state: DestinationState): boolean {
  const { mark, snapshot } = state;
  if (snapshot.state !== "present" || mark?.record?.delivery !== snapshot.version) return false;
  return mark.note.delivery !== "pending" && !isAcceptedCurrent(state);
}
