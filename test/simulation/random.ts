import { createHash } from "node:crypto";

/** Choices that depend on nothing but the seed and their order. */
export function seeded(seed) {
  let state = createHash("sha256").update(`${seed}`).digest().readInt32BE();
  /** A counter, scrambled by MurmurHash3's finalizer. */
  function next() {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return {
    fraction: next,
    between,
    chance: (probability) => next() < probability,
    pick: (items) => items[between(0, items.length - 1)],
    /** One of the items, in proportion to its `weight`. */
    weighted(items) {
      let rest = next() * items.reduce((sum, { weight }) => sum + weight, 0);
      for (const item of items) {
        rest -= item.weight;
        if (rest < 0) return item;
      }
    },
    shuffled: (items) =>
      items
        .map((item) => ({ item, place: next() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
