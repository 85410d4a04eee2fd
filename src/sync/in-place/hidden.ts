// Without compare-and-swap, a write of ours can land on top of a job's delivery, or after another process has accepted
// something else. This finds both from the secret's history, so it does not matter who wrote, or how late.
import type { Destination } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { Present, TracedVersion } from "../../stores/store.ts";
import type { Write } from "../decide/decision.ts";
import type { DestinationInput, Mark } from "../destinations/driver.ts";
import { haveSameSlots } from "./delivery.ts";
import type { Note } from "./note.ts";

/** Starts the record of a write that brings accepted bytes back. */
const RESTORES = "z";
/** As many as fit in `WriteRequest.note`. */
const MOST_MARKS = 7;

/**
 * What a write is recorded with, for each mark that it serves: the material that was accepted when it was decided, and
 * then x if an operator forces it, or y if it is a rollback, with the id of its own material.
 */
export function sentNoteOf({ marking, casMarkings = [], change }: Write): string {
  const parts = [marking, ...casMarkings].slice(0, MOST_MARKS).map((one) => {
    const forced = one?.before?.note.forced;
    return [one?.mark.note.accepted, forced && (forced.isRollback ? "y" : "x"), forced?.id].join("");
  });
  return [change.reason === "restored" ? RESTORES : "", ...parts].join("");
}

/** A slow writer can replace a mark's note on Key Vault and Vault, but not what the write was recorded with. */
function forcedIn(sentNote: string, { accepted = "", forced }: Note): Note["forced"] {
  const [, kind, id] = sentNote.match(`${accepted}([xy])(\\w{12})`) ?? [];
  return id ? { id, isRollback: kind === "y" } : forced;
}

/** Adds to a mark what the history shows. `versions` are those after the accepted one, newest first. */
export function withHistory(mark: Mark, destination: Destination, versions: TracedVersion[]): Mark {
  const { accepted, note, record } = mark;
  const changes = changesAmong(destination, versions, accepted);
  const [latest] = changes;
  if (!latest?.sent) return mark;

  const { base } = latest.sent;
  const replaced = versions.find(({ value }) => value.version === base)?.value;
  const carriesNewerDelivery = replaced && !latest.sent.note.startsWith(RESTORES);
  const isCurrentOutdated =
    accepted !== undefined &&
    !carriesNewerDelivery &&
    !latest.sent.note.includes(note.accepted ?? "") &&
    !haveSameSlots(destination, accepted.content, latest.value.content);

  const delivery = changes.find(({ sent }) => !sent)?.value;
  let hidden: Present | undefined;
  if (delivery) {
    const wasSeen = replaced && haveSameSlots(destination, replaced.content, delivery.content);
    const isNoted = !record || record.delivery === base;
    if (isCurrentOutdated || !wasSeen || !isNoted) hidden = delivery;
  } else if (!replaced && base !== accepted?.version && note.delivery !== "refused") {
    // Our write is older than the mark, so the delivery that waits must not give way to it.
    hidden = mark.delivery;
  }
  return { ...mark, note: { ...note, forced: forcedIn(latest.sent.note, note) }, hidden, isCurrentOutdated };
}

/** The state in which a hidden delivery is the source at once, whatever the current version has. */
export function withHiddenAsSource(input: DestinationInput): DestinationInput {
  const { destination, state } = input;
  if (isFault(state) || !state.mark?.hidden) return input;
  const { hidden, isCurrentOutdated, ...mark } = state.mark;
  return { destination, state: { ...state, mark: { ...mark, delivery: hidden, isDeliveryHidden: true } } };
}

/** Leaves out the versions that changed only other writers' fields. */
function changesAmong(destination: Destination, versions: TracedVersion[], accepted?: Present): TracedVersion[] {
  if (!destination.sharesSecret) return versions;
  return versions.filter(({ value }, index) => {
    const before = versions[index + 1]?.value ?? accepted;
    return !before || !haveSameSlots(destination, before.content, value.content);
  });
}
