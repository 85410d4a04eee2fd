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
  /** An operator is writing this material. Whoever finds it in the secret accepts it, so a kill cannot undo that. */
  forced?: { id: string; isRollback: boolean };
  /** Without compare-and-swap: the write that is about to be sent, so that a later pass can find what it hid. */
  writing?: { digest: string; base: string };
}

export const EMPTY_NOTE: Note = { earlier: [] };

const STATES: Record<string, DeliveryState> = { r: "refused", e: "early", p: "pending" };
const NOTE = /^1(?:-d([rep]))?(?:-([fb])(\w{12}))?(?:-w(\w{8})(\w+))?(?:-a((?:\w{12})+))?$/;

export function formatNote({ accepted, earlier, delivery, forced, writing }: Note): string {
  const parts = ["1"];
  if (delivery) parts.push(`d${delivery[0]}`);
  if (forced) parts.push(`${forced.isRollback ? "b" : "f"}${forced.id}`);
  if (writing) parts.push(`w${writing.digest}${writing.base}`);
  if (accepted) parts.push(`a${accepted}${earlier.slice(0, MOST_EARLIER).join("")}`);
  return parts.join("-");
}

export function parseNote(text: string): Note {
  // Somebody set the mark by hand.
  if (text === "") return EMPTY_NOTE;
  const match = text.match(NOTE);
  if (!match) throw new StoreError("its accepted mark is damaged, or a later release wrote it. Upgrade certcanon.");
  const [, state, forcedBy, id, digest, base, ids] = match;
  const [accepted, ...earlier] = ids?.match(/.{12}/g) ?? [];
  return {
    accepted,
    earlier,
    delivery: state ? STATES[state] : undefined,
    forced: id ? { id, isRollback: forcedBy === "b" } : undefined,
    writing: digest && base ? { digest, base } : undefined,
  };
}

/** The note once this material is accepted. Nothing that was under way outlasts it. */
export function noteAfterAccepting({ accepted, earlier }: Note, id: string, isRollback: boolean): Note {
  if (id === accepted) return { accepted, earlier };
  if (isRollback) return { accepted: id, earlier: earlier.slice(earlier.indexOf(id) + 1) };
  const before = accepted ? [accepted, ...earlier] : earlier;
  return { accepted: id, earlier: before.filter((other) => other !== id) };
}
