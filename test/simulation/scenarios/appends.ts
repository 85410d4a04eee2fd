// A job appends CAs to, and re-exports, a bundle that is repaired in place, copied to a second secret, or both.
import { AUTHORITIES, authoritiesIn, canonicalBundle } from "../material.ts";
import { holdsFields, lacksSwap, STORES } from "../world.ts";
import { destinationOf } from "./destinations.ts";
import { Source } from "./source.ts";

const holdsAll = (text, other) => authoritiesIn(other).every(({ pem }) => text?.includes(pem.trimEnd()));

/** A delivery's mark is its text. */
export const judgeBundles = (source) => ({
  isCanonical: ({ text }) => Boolean(text) && text === canonicalBundle(text),
  goesBack: (part, before) => !holdsAll(part.text, before.text),
  // A CA that a repair has hidden is no longer in the source. The invariants on going back judge that.
  includes: ({ text }, mark) => holdsAll(text, mark) || !holdsAll(source.current(), mark),
  describe: ({ text }) => `${authoritiesIn(text).length} CAs`,
});

export function inPlaceOf({ store, name }) {
  return destinationOf(store, name, holdsFields(store) ? { value: "bundle" } : "bundle", { inPlace: true });
}

export function appends(random, world) {
  const source = new Source(world, random.pick([...STORES, "aws", "drops"]), "bundle");
  const inPlace = inPlaceOf(source);
  const copy = destinationOf(random.pick(STORES), "copy", "bundle");
  // Where a repair can hide CAs, `would_shrink` would rightly hold a copy back until someone restores them.
  const layouts = [[inPlace], [inPlace], [copy], lacksSwap(source.store) ? [copy] : [inPlace, copy]];
  const destinations = source.store === "drops" ? [copy] : random.pick(layouts);

  const waiting = random.shuffled(AUTHORITIES);
  function append(count) {
    const added = waiting.splice(0, count).map(({ pem }) => pem.trimEnd());
    const text = [source.current() ?? "", ...added].join("\n\n");
    source.deliver(text, text);
  }
  function reExport() {
    const text = `\n${source.current()}`;
    source.deliver(text, text);
  }
  append(2);
  const anAppend = { label: "an append", act: () => append(1) };
  const choices = [anAppend, anAppend, anAppend, { label: "a re-export", act: reExport }];
  const sync = { name: "shop", kind: "bundle", from: [source.reference], to: destinations.map(({ entry }) => entry) };
  return {
    config: { syncs: [sync] },
    source,
    destinations,
    events: Array.from({ length: random.between(1, 4) }, () => random.pick(choices)),
    ...judgeBundles(source),
  };
}
