// A job appends CAs to, and re-exports, a bundle that is repaired in place, copied to a second secret, or both.
import { AUTHORITIES, authoritiesIn, canonicalBundle } from "../material.ts";
import { isStoreOfFields, STORES } from "../stores.ts";
import { destinationOf } from "./destinations.ts";
import { Source } from "./source.ts";

const containsAll = (text, other) => authoritiesIn(other).every(({ pem }) => text?.includes(pem.trimEnd()));

/** A delivery's mark is its text. */
export const JUDGE_BUNDLES = {
  isCanonical: ({ text }) => Boolean(text) && text === canonicalBundle(text),
  goesBack: (part, before) => !containsAll(part.text, before.text),
  includes: ({ text }, mark) => containsAll(text, mark),
  describe: ({ text }) => `${authoritiesIn(text).length} CAs`,
};

export function inPlaceOf({ store, name }) {
  return destinationOf(store, name, isStoreOfFields(store) ? { value: "bundle" } : "bundle", { inPlace: true });
}

export function appends(random, world) {
  const source = new Source(world, random.pick([...STORES, "aws", "drops"]), "bundle");
  const inPlace = inPlaceOf(source);
  const copy = destinationOf(random.pick(STORES), "copy", "bundle");
  const layouts = [[inPlace], [inPlace], [copy], [inPlace, copy]];
  const destinations = source.store === "drops" ? [copy] : random.pick(layouts);

  const waiting = random.shuffled(AUTHORITIES);
  let text = "";
  function append(count) {
    const added = waiting.splice(0, count).map(({ pem }) => pem.trimEnd());
    text = [text, ...added].join("\n\n");
    source.deliver(text, text);
  }
  function reExport() {
    text = `\n${text}`;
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
    ...JUDGE_BUNDLES,
  };
}
