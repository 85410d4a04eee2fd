// Which destinations of a sync are parts of one certificate set, and so must not change without each other.
import { groupBy } from "../model/group.ts";
import { type Destination, hasPart } from "./sync.ts";

const PARTS = ["leaf", "chain", "key"] as const;

const hasPartThatLacksIn = (a: Destination, b: Destination): boolean =>
  PARTS.some((part) => hasPart(a, part) && !hasPart(b, part));

/** A reader may combine two destinations only if each has a part that the other lacks. */
const complete = (a: Destination, b: Destination): boolean => hasPartThatLacksIn(a, b) && hasPartThatLacksIn(b, a);

/**
 * Names each part's set. A store that has every part by itself is a set of its own, since nobody would read the rest
 * from another store. If any other store's parts would then be left without their rest, all parts are one set.
 */
export function withSets(destinations: Destination[]): Destination[] {
  const all = destinations.filter((one) => destinations.some((other) => complete(one, other)));
  const hasEveryPart = (some: Destination[]) =>
    PARTS.every((part) => some.some((one) => hasPart(one, part)) === all.some((one) => hasPart(one, part)));
  const byStore = [...groupBy(all, ({ secret }) => [secret.store.name]).values()];
  const wholeStores = byStore.filter(hasEveryPart);
  const rest = byStore.filter((parts) => !wholeStores.includes(parts)).flat();
  const sets = !rest.length || hasEveryPart(rest) ? [...wholeStores, rest] : [all];

  const names = new Map(sets.flatMap((parts, index) => parts.map((part) => [part, `${index}`] as const)));
  return destinations.map((one) => (names.has(one) ? { ...one, set: names.get(one) } : one));
}
