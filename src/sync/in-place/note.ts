// What certcanon keeps beside the accepted mark of a secret in place. Its text is stored, so it carries a version.
import { StoreError } from "../../model/errors.ts";

/** As many as fit in the 160 characters that every store can keep. */
const MOST_EARLIER = 7;

/**
 * What is to become of the delivery that the mark keeps. A `refused` one waits for `--force`. An `early` one is judged
 * on every pass until a newer delivery comes. A `pending` one is judged even then: it has passed the guards and is being
 * written, or our own write hid it.
 */
export type DeliveryState = "refused" | "early" | "pending";

/** Material is named by its `materialId`. */
export interface Note {
  accepted?: string;
  /** What was accepted before, newest first, less what a rollback took back. */
  earlier: string[];
  delivery?: DeliveryState;
  /** The version of a delivery that was refused while another was pending. The mark keeps it once that one is judged. */
  refusedNext?: string;
  /** An operator is writing this material. Whoever finds it in the secret accepts it, so a kill cannot undo that. */
  forced?: { id: string; isRollback: boolean };
}

export const EMPTY_NOTE: Note = { earlier: [] };

const STATES: Record<string, DeliveryState> = { r: "refused", e: "early", p: "pending" };
/** A part that starts with w is no longer written, and means nothing. */
const NOTE = /^1(?:-d([rep]))?(?:-([fb])(\w{12}))?(?:-w\w+)?(?:-a((?:\w{12})+))?(?:-r([a-z0-9-]+))?$/;
/** A job on AWS may choose a version id that a note cannot contain. "0" then stands for it, and names no version. */
const FITS_NOTE = /^[a-z0-9-]{1,40}$/;

export function formatNote({ accepted, earlier, delivery, forced, refusedNext }: Note): string {
  const parts = ["1"];
  if (delivery) parts.push(`d${delivery[0]}`);
  if (forced) parts.push(`${forced.isRollback ? "b" : "f"}${forced.id}`);
  if (accepted) parts.push(`a${accepted}${earlier.slice(0, MOST_EARLIER).join("")}`);
  if (refusedNext) parts.push(`r${FITS_NOTE.test(refusedNext) ? refusedNext : "0"}`);
  return parts.join("-");
}

export function parseNote(text: string): Note {
  // Somebody set the mark by hand.
  if (text === "") return EMPTY_NOTE;
  const match = text.match(NOTE);
  if (!match) throw new StoreError("its accepted mark is damaged, or a later release wrote it. Upgrade certcanon.");
  const [, state, forcedBy, id, ids, refusedNext] = match;
  const [accepted, ...earlier] = ids?.match(/.{12}/g) ?? [];
  return {
    accepted,
    earlier,
    delivery: state ? STATES[state] : undefined,
    refusedNext,
    forced: id ? { id, isRollback: forcedBy === "b" } : undefined,
  };
}

/** The note once this material is accepted. Nothing that was under way outlasts it. */
export function noteAfterAccepting({ accepted, earlier }: Note, id: string, isRollback: boolean): Note {
  if (id === accepted) return { accepted, earlier };
  if (isRollback) return { accepted: id, earlier: earlier.slice(earlier.indexOf(id) + 1) };
  const before = accepted ? [accepted, ...earlier] : earlier;
  return { accepted: id, earlier: before.filter((other) => other !== id) };
}
