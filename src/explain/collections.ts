/** The map's value for `key`, which is computed and stored if there is none. */
export function cached<Key, Value>(
  cache: Pick<Map<Key, Value>, "has" | "get"> & { set(key: Key, value: Value): unknown },
  key: Key,
  compute: () => Value,
): Value {
  if (!cache.has(key)) cache.set(key, compute());
  return cache.get(key) as Value;
}

/** Thousands of attributes can share one expression, parent or data source, so this computes once for each object. */
export function memoized<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const cache = new WeakMap<Key, Value>();
  return (key) => cached(cache, key, () => compute(key));
}

export function grouped<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) cached(groups, keyOf(item), (): Item[] => []).push(item);
  return groups;
}

/** Something of the old state, and its counterpart in the planned one. */
export interface Sides<Value> {
  before: Value;
  after: Value;
}

export type Side = keyof Sides<unknown>;

export const SIDES = ["before", "after"] as const;

export const mapSides = <From, To>({ before, after }: Sides<From>, map: (side: From) => To): Sides<To> => ({
  before: map(before),
  after: map(after),
});

export const bothSides = <Item>({ before, after }: Sides<Item[]>): Item[] => before.concat(after);

/** The items that only one side has, each once. */
export function difference<Item>({ before, after }: Sides<Item[]>, idOf: (item: Item) => string): Sides<Item[]> {
  function without(items: Item[], others: Item[]): Item[] {
    const seen = new Set(others.map(idOf));
    const kept: Item[] = [];
    for (const item of items) {
      if (!seen.has(idOf(item))) kept.push(item);
      seen.add(idOf(item));
    }
    return kept;
  }
  return { before: without(before, after), after: without(after, before) };
}
