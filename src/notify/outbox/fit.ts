// Makes any number of entries fit the outbox's secret, by keeping less about each.
import { idOf } from "../notice.ts";
import { type Backlog, type Delivery, deliveryKey, type Entries, type Entry, type Intent } from "./document.ts";

export interface Fitted {
  kept: Entries;
  /** What stands for the others in the stored outbox. */
  standIns: Entries;
  isSummary?: boolean;
}

/**
 * Keeps up to `most` intents and deliveries whole, and of the others the names of their syncs. If even those are too
 * many, each receiver gets one summary. `isNew` chooses the intents that are kept first.
 */
export function fit(
  entries: ReadonlyMap<string, Entry>,
  { most, now, isNew }: { most: number; now: number; isNew(key: string): boolean },
  fits: (entries: Entries) => boolean,
): Fitted {
  const others: Entries = new Map();
  const ranks: Record<"first" | "next" | "last", string[]> = { first: [], next: [], last: [] };
  for (const key of entries.keys()) {
    const entry = entries.get(key) as Entry;
    if (entry.kind === "intent") ranks[isNew(key) ? "first" : "next"].push(key);
    // With the intents, these are what shows that a split set is half written.
    else if (entry.kind === "delivery") ranks[entry.set === undefined ? "last" : "next"].push(key);
    else others.set(key, entry);
  }
  const detailed = ranks.first.concat(ranks.next, ranks.last);
  const entryOf = (key: string) => entries.get(key) as Intent | Delivery;

  for (let count = Math.min(most, detailed.length); ; count = Math.floor(count / 2)) {
    const fitted = {
      kept: new Map([...others, ...detailed.slice(0, count).map((key) => [key, entryOf(key)] as const)]),
      standIns: backlogsOf(detailed.slice(count).map(entryOf)),
    };
    if (fits(new Map([...fitted.kept, ...fitted.standIns]))) return fitted;
    if (!count) return { ...fitted, standIns: summariesOf(fitted.standIns, now), isSummary: true };
  }
}

/** A problem that is left out needs nothing: it is found again, and has no reminder until it is sent. */
function backlogsOf(leftOut: (Intent | Delivery)[]): Entries {
  const groups = new Map<string, Backlog>();
  function add(receiver: string, sync = "", isUnconfirmed?: boolean, failure?: string): void {
    const key = isUnconfirmed ? `${receiver} unconfirmed` : receiver;
    const backlog = groups.get(key) ?? { kind: "backlog", receiver, syncs: [], failure, isUnconfirmed };
    groups.set(key, backlog);
    backlog.syncs.push(sync);
    backlog.failure ??= failure;
  }
  for (const one of leftOut) {
    if (one.kind === "intent") for (const receiver of one.to) add(receiver, one.data.sync, true);
    else if (!one.reminder) add(one.receiver, one.notice.data.sync, one.isUnconfirmed, one.failure);
  }
  const backlogs = [...groups.values()].map((one) => ({ ...one, syncs: [...new Set(one.syncs)].sort() }));
  return new Map(backlogs.map((one) => [`backlog ${idOf(one.receiver, one.isUnconfirmed, one.syncs)}`, one]));
}

function summariesOf(backlogs: Entries, now: number): Entries {
  const summaries = [...(backlogs as Map<string, Backlog>)].map(([key, { receiver, syncs, failure }]) => ({
    ...summary(key, receiver, syncs.length, now),
    failure,
  }));
  return new Map(summaries.map((one) => [deliveryKey(one), one]));
}

export function summary(id: string, receiver: string, count: number, at: number): Delivery {
  const msg = "more syncs were written than the outbox can name. The log has each write.";
  return { kind: "delivery", receiver, notice: { id: idOf(id), at, data: { event: "summary", msg, count } } };
}
