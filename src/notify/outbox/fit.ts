import { groupBy } from "../../model/group.ts";
import { summaryOf } from "../notice.ts";
import { type OutboxDocument, type Owed, sizeOf } from "./document.ts";

/** Makes the document small enough, giving up detail first and intents last, the oldest of them first. */
export function fit(whole: OutboxDocument, maxBytes: number, now: number): OutboxDocument {
  if (sizeOf(whole) <= maxBytes) return whole;
  // A process that still runs replaces its own entries, so to merge them with another's could count a write twice.
  let document = { ...whole, owed: collapse(whole.owed, now) };
  if (sizeOf(document) <= maxBytes) return document;

  const ownerless = document.owed.map((entry) => (isOpen(entry, now) ? entry : { ...entry, by: "" }));
  document = { ...document, owed: collapse(ownerless, now) };
  const told = Object.entries(document.told);
  document.told = Object.fromEntries(lastThatFit(told, maxBytes / 2));
  const intents = document.intents.toSorted((a, b) => a.at - b.at);
  return { ...document, intents: lastThatFit(intents, maxBytes - sizeOf({ ...document, intents: [] })) };
}

export const isOpen = ({ until = 0 }: Owed, now: number): boolean => until > now;

/** One summary for each process and receiver. */
function collapse(owed: Owed[], now: number): Owed[] {
  const singly = owed
    .filter((entry) => !isOpen(entry, now))
    .flatMap((entry) => entry.to.map((key) => ({ entry, key })));
  const groups = groupBy(singly, ({ entry, key }) => [`${entry.by} ${key}`]);
  const summaries = [...groups.values()].map((group): Owed => {
    const [{ entry, key }] = group as [(typeof group)[number]];
    const { id, at, data } = summaryOf(group.map((one) => one.entry));
    return { id, at, by: entry.by, to: [key], data };
  });
  return [...owed.filter((entry) => isOpen(entry, now)), ...summaries];
}

function lastThatFit<Item>(items: Item[], maxBytes: number): Item[] {
  let bytes = 0;
  const lastTooMany = items.findLastIndex((item) => {
    bytes += Buffer.byteLength(JSON.stringify(item)) + 1;
    return bytes > maxBytes;
  });
  return items.slice(lastTooMany + 1);
}
