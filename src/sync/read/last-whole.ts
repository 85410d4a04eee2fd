// Other programs may have changed their fields since the accepted version, before a job's write replaced the secret whole.
import type { OpenStore } from "../../stores/pool.ts";
import type { Present } from "../../stores/store.ts";
import { lostFields } from "../destinations/lost-fields.ts";
import { readSlot } from "../destinations/slots.ts";
import { haveSameSlots, type InPlace, isAcceptedCurrent } from "../in-place/delivery.ts";
import { versionsOf } from "./earlier-versions.ts";

/** A job that keeps failing is undone at each pass, so the version is never far back. */
const MOST_SEARCHED = 20;

/** The newest version since the accepted one that has other fields beside ours, if the current one has none of either. */
export async function readLastWhole(state: InPlace, open: OpenStore): Promise<Present | undefined> {
  const { destination, snapshot, mark } = state;
  if (!destination.sharesSecret || !mark.accepted || isAcceptedCurrent(state)) return undefined;
  const hasOurs = ({ content }: Present) => destination.slots.some((slot) => readSlot(content, slot));
  const hasOthers = ({ content }: Present) => lostFields(content, undefined, destination).length > 0;
  const { content: accepted, version: oldest } = mark.accepted;
  const isWhole = (value: Present) =>
    hasOurs(value) &&
    hasOthers(value) &&
    !lostFields(accepted, value.content, destination).some((one) => one.isOverwritten);
  if (isWhole(snapshot) || (hasOurs(snapshot) && !hasOthers(mark.accepted))) return undefined;

  let searched = 0;
  for await (const value of versionsOf(destination.secret, open)) {
    if (!value || value.version === oldest || ++searched > MOST_SEARCHED) break;
    // Whoever removed fields and left ours as they were did so on purpose.
    if (isWhole(value) || haveSameSlots(destination, value.content, accepted)) return value;
  }
  return undefined;
}
