// Refuses the destinations that two syncs would write in turn.
import { label, type Reference } from "../config/references.ts";
import type { Destination, Sync } from "../config/sync.ts";
import { pathOf } from "../model/pointer.ts";
import { listed, sha256 } from "../model/text.ts";
import type { Claim, PlannedSync } from "./planned.ts";

/** A collision can begin or end through another sync alone, and the daemon runs a sync again when its settings change. */
export function addCollisionsToSettings(planned: PlannedSync): void {
  const { sync, collisions } = planned;
  if (collisions) planned.sync = { ...sync, settings: sync.settings + sha256([...collisions.values()].join()) };
}

export function refuseNamesakes(namesakes: PlannedSync[]): void {
  const sources = listed(namesakes.map(({ sync }) => sourceOf(sync)));
  for (const planned of namesakes) {
    refuse(planned, planned.sync.to, `two syncs are named "${planned.sync.name}": those of ${sources}. Rename one.`);
  }
}

const sourceOf = ({ from }: Sync): string => label(from[0] as Reference);

export function refuse(planned: PlannedSync, destinations: Destination[], message: string): void {
  planned.collisions ??= new Map();
  for (const destination of destinations) planned.collisions.set(destination, message);
}

export function refuseIfContested({ planned, destination }: Claim, rivals: Claim[]): void {
  const blockers = rivals.filter(
    ({ destination: other }) =>
      other !== destination && overlap(destination, other) && (destination.isRespelled || !other.isRespelled),
  );
  if (!blockers.length) return;
  const names = listed(blockers.map(({ planned }) => `"${planned.sync.name}"`));
  // A pattern's match is not in the config, so only its source tells what to rename.
  const syncs = [planned, ...blockers.map((blocker) => blocker.planned)].map(({ sync }) => sync);
  const sources = syncs.some(({ pattern }) => pattern) ? ` The sources are ${listed(syncs.map(sourceOf))}.` : "";
  const message = `${label(destination.secret)} is also a destination of sync ${names}.${sources} Rename one.`;
  refuse(planned, [destination], message);
}

const overlap = (a: Destination, b: Destination): boolean =>
  !a.sharesSecret ||
  !b.sharesSecret ||
  a.slots.some(({ field }) => b.slots.some((slot) => areNested(slot.field, field)));

/** Whether two fields are the same, or one lies within the other. */
export function areNested(a = "", b = ""): boolean {
  const [first, second] = [pathOf(a), pathOf(b)];
  return first.slice(0, second.length).every((step, depth) => step === second[depth]);
}
