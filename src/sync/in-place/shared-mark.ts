// Where several syncs keep fields of one secret in place, each has a mark of its own. The mark that Terraform reads
// moves to a version only once all of them have accepted their fields in it.
import type { Destination } from "../../config/sync.ts";
import { callStore, type OpenStore } from "../../stores/pool.ts";
import { markPartOf } from "../destinations/identity.ts";
import { acceptedMarksOf, readMark } from "../read/marks.ts";
import { haveSameSlots } from "./delivery.ts";

/** `sharers` are all the secret's destinations in place, `destination` among them. */
export function moveSharedMark(destination: Destination, sharers: Destination[], open: OpenStore): Promise<void> {
  const { name } = destination.secret;
  return callStore(open, destination.secret, async (store) => {
    const marks = acceptedMarksOf(store);
    const current = await store.read(name);
    if (current.state !== "present") return;
    const shared = await marks.read(name, current);
    if (shared?.value === current) return;
    for (const sharer of sharers) {
      const own = (await marks.read(name, current, markPartOf(sharer))) ?? shared;
      if (!own?.value || !haveSameSlots(sharer, own.value.content, current.content)) return;
    }
    await marks.write(name, { value: current, note: "" }, shared);
  });
}

/**
 * Our `version` left the other syncs' fields as they were accepted. Their marks follow it now, since a sync that has
 * had its turn in this pass would otherwise write in the next one.
 */
export function moveOtherMarks(destination: Destination, sharers: Destination[], version: string, open: OpenStore) {
  const { name } = destination.secret;
  return callStore(open, destination.secret, async (store) => {
    const current = await store.read(name);
    if (current.state !== "present" || current.version !== version) return;
    for (const other of sharers.filter((sharer) => sharer !== destination)) {
      const { record, part, hidden } = await readMark(other, current, { isShared: true }, open);
      if (!record?.value || record.value === current || hidden) continue;
      if (!haveSameSlots(other, record.value.content, current.content)) continue;
      const next = { value: current, delivery: record.delivery, note: record.note };
      await acceptedMarksOf(store).write(name, next, record, part);
    }
  });
}
