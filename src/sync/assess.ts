import type { Destination, Sync } from "../config/sync.ts";
import { GUARD_CODES } from "../model/codes.ts";
import { type Fault, isFault } from "../model/fault.ts";
import type { Present } from "../stores/store.ts";
import { decide } from "./decide/decide.ts";
import { type Decision, isWrite, type Wanted } from "./decide/decision.ts";
import type { Situation } from "./decide/situation.ts";
import { holdMarkOf } from "./destinations/identity.ts";
import type { Engine, RunOptions } from "./engine.ts";
import type { DestinationInput } from "./read/inputs.ts";
import { readHolds, readPinned } from "./read/marks.ts";
import type { Warning } from "./result.ts";
import type { Reading } from "./write/freshness.ts";

/** A reading, and what was decided on it. */
export interface Assessment extends Reading {
  wanted: Wanted | Fault;
  decisions: Decision[];
  warnings: Warning[];
  /** The reading's destinations, with a fault in place of each one whose pin or hold could not be read. */
  destinations: DestinationInput[];
  pinned?: ReadonlyMap<Destination, Present | undefined>;
  /** The destinations whose hold ends once they are rotated. */
  marked: Destination[];
  now: number;
}

/** Decides on a reading, and reads what only turns out to matter on the way. */
export async function assess(
  { sync, reading, wanted, now }: { sync: Sync; reading: Reading; wanted: Wanted | Fault; now: number },
  { force, rollback }: RunOptions,
  { open, writeRate }: Engine,
): Promise<Assessment> {
  const situation: Situation = {
    sync,
    wanted,
    now,
    destinations: reading.inputs.destinations,
    passwords: reading.inputs.passwords,
    force,
    isRollback: Boolean(rollback),
    allowed: force ? GUARD_CODES : [...sync.allow, ...(rollback?.allowed ?? [])],
    recentWrites: ({ secret }) => writeRate.withinTheHour(secret),
  };
  if (!isFault(wanted) && sync.to.some(({ pin }) => pin)) {
    const { found, destinations } = await readPinned(situation.destinations, wanted.canonical, open);
    Object.assign(situation, { pinned: found, destinations });
  }

  let decided = await decide(situation);
  let marked: Destination[] = [];
  // Holds are read only before a write, so that an idle pass pays nothing for them.
  if (!isFault(wanted) && !rollback && decided.decisions.some(isWrite)) {
    const { found, destinations } = await readHolds(situation.destinations, wanted.canonical, open);
    const hasFailed = destinations.some((input, index) => input !== situation.destinations[index]);
    // A hold on the wanted material itself may have been placed since this run wrote it, and only force ends that.
    const isOver = (mark?: string) => mark && (force || mark !== holdMarkOf(wanted.canonical));
    marked = [...found.keys()].filter((destination) => isOver(found.get(destination)));
    situation.onHold = destinationsOnHold(sync, found, holdMarkOf(wanted.canonical));
    situation.destinations = destinations;
    if (situation.onHold.size || hasFailed) decided = await decide(situation);
  }
  const { destinations, pinned } = situation;
  return { ...reading, ...decided, wanted, destinations, pinned, marked, now };
}

/**
 * A mark holds back the whole sync, except that one on a namespace's copy holds back only that namespace, whose owner
 * could have put it there. Marks on the copies of several namespaces, with none left out, are taken for a rollback's.
 */
function destinationsOnHold({ to }: Sync, marks: Map<Destination, string | undefined>, mark: string): Set<Destination> {
  const existing = [...marks.keys()];
  const marked = new Set(existing.filter((one) => marks.get(one) === mark).map(({ namespace }) => namespace));
  const isOnEveryCopy = marked.size > 1 && existing.every(({ namespace }) => !namespace || marked.has(namespace));
  if (marked.has(undefined) || isOnEveryCopy) return new Set(to);
  return new Set(to.filter(({ namespace }) => marked.has(namespace)));
}
