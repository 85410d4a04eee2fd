// What the accepted mark is to say before a write in place, and after it. Whatever a kill between the two leaves,
// the next pass can finish from the first.
import type { Present } from "../../stores/store.ts";
import type { MarkContent, Marking } from "../decide/decision.ts";
import type { Situation } from "../decide/situation.ts";
import { deliveryOf, type InPlace, isAcceptedCurrent } from "./delivery.ts";
import { type DeliveryState, formatNote, type Note, noteAfterAccepting } from "./note.ts";

/** For new material, or for the first that is accepted. `isStored` says that the secret has the right bytes already. */
export function markingOf({ force, isRollback = false }: Situation, state: InPlace, id: string, isStored: boolean) {
  const { destination, mark, snapshot } = state;
  const forced = force || isRollback ? { id, isRollback } : mark.note.forced;
  const note = noteAfterAccepting(mark.note, id, forced?.id === id && forced.isRollback);
  // A delivery that was refused behind the pending one is kept for --force, unless this is a newer one.
  const refused = isStored || deliveryOf(state) ? mark.note.refusedNext : undefined;
  const after = refused ? keeping(note, refused, "refused") : { note };
  // Where only the mark moves, the delivery is still noted first if a replica may be about to undo a forced one, or if
  // another sync's write of its own mark may erase ours.
  const mayBeErased = mark.part !== undefined && destination.secret.store.traits.replacesMarksTogether;
  if (!mark.accepted || (isStored && !force && !mayBeErased)) return { mark, after };

  // Should a job write again before our version is marked, the delivery that passed is still found.
  const isDelivered = !isRollback && !isAcceptedCurrent(state);
  const delivery = deliveryOf(state)?.version ?? (isDelivered ? snapshot : undefined);
  const before = delivery
    ? keeping({ ...mark.note, forced, refusedNext: refused }, delivery, "pending")
    : { note: { ...mark.note, forced } };
  return { mark, before, after };
}

/** For material that stays as it was accepted. Undefined when the secret and its mark need nothing. */
export function markingOfRestore({ isRollback }: Situation, state: InPlace, id: string): Marking | undefined {
  const { mark } = state;
  const note = { ...mark.note, accepted: id };
  const kept = mark.record?.delivery;
  let after: MarkContent = { note: { ...note, delivery: undefined } };
  if (kept && note.delivery) {
    // A waiting delivery has had its turn if it was the source just now, is gone, or a newer one has come.
    const staysPending = note.delivery === "pending" && mark.delivery && !isAcceptedCurrent(state) && !isRollback;
    after = staysPending ? keeping(note, kept, "pending") : keeping(note, note.refusedNext ?? kept, "refused");
  }
  if (isAcceptedCurrent(state)) return isMarkedSo(state, after) ? undefined : { mark, after };
  // An operator's command is about to move the mark. Writing the mark as it is fails once that has happened.
  return { mark, before: note.forced && { note: mark.note, delivery: kept }, after };
}

/** For a refused delivery. Undefined when it was undone before, and the mark says all that there is to say. */
export function markingOfUndo(state: InPlace, verdict: DeliveryState | "denied"): Marking | undefined {
  const { mark, snapshot } = state;
  const { note } = mark;
  // Some stores would keep a copy of the delivery for us, and no force can bring a denied key in.
  if (verdict === "denied") return { mark, after: { note: { ...note, delivery: undefined, refusedNext: undefined } } };
  const waiting = deliveryOf(state);
  if (waiting) {
    const after = note.refusedNext
      ? keeping(note, note.refusedNext, "refused")
      : keeping(note, waiting.version, verdict);
    return isMarkedSo(state, after) ? undefined : { mark, after };
  }
  // The mark keeps one delivery. One that has passed comes before a refused one, but an early one is the job's last word.
  if (
    verdict === "refused" &&
    note.delivery === "pending" &&
    mark.delivery &&
    mark.delivery.version !== snapshot.version
  ) {
    const both = keeping({ ...note, refusedNext: snapshot.version }, mark.delivery.version, "pending");
    return { mark, before: both, after: both };
  }
  return { mark, before: keeping(note, snapshot, verdict), after: keeping(note, snapshot.version, verdict) };
}

/**
 * `overlapHours` has added CAs to a delivery. That delivery must stay the source, or they would never leave.
 * Undefined when the mark says so already.
 */
export function markingOfOverlap(state: InPlace, id: string): Marking | undefined {
  const { mark, snapshot } = state;
  const note = noteAfterAccepting(mark.note, id, false);
  const source = deliveryOf(state);
  const after = keeping(note, (source ?? snapshot).version, "early");
  if (source) return isMarkedSo(state, after) ? undefined : { mark, after };
  return { mark, before: keeping(mark.note, snapshot, "early"), after };
}

export const keeping = (note: Note, delivery: Present | string, state: DeliveryState): MarkContent => ({
  note: { ...note, delivery: state, refusedNext: state === "pending" ? note.refusedNext : undefined },
  delivery,
});

function isMarkedSo({ mark: { record }, snapshot }: InPlace, { note, delivery }: MarkContent): boolean {
  return record?.version === snapshot.version && record.note === formatNote(note) && record.delivery === delivery;
}
