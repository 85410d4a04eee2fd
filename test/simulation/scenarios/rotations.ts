// A private root is replaced. The bundle has several copies, and the leaves and the bundle arrive in any order.
import { authority, bundleFormat, crlf, issue, pems } from "../../support/pki.ts";
import { STORES } from "../stores.ts";
import { composeValue, destinationOf } from "./destinations.ts";
import { Source } from "./source.ts";

const OLD = authority("Old Root");
const NEW = authority("New Root", undefined, { days: [-30, 3000] });

/** The leaves, oldest first. One is an ordinary renewal that races the rotation. */
export const LEAVES = [OLD, OLD, NEW].map((root, index) => {
  const issuer = authority(`Issuing CA ${index} of ${root.subject}`, root);
  const leaf = issue("api.example.test", issuer, { days: [index - 20, 300] });
  const formats = {
    combined: pems(leaf, issuer) + leaf.keyPem,
    fullchain: pems(leaf, issuer),
    private_key: leaf.keyPem,
  };
  return { ...leaf, root, formats };
});
const BUNDLES = [bundleFormat(OLD), bundleFormat(OLD, NEW), bundleFormat(NEW)];
const OVERLAP_HOURS = 0.05;

const ageOf = ({ format, text }) =>
  format === "bundle" ? BUNDLES.indexOf(text) : LEAVES.findIndex(({ formats }) => formats[format] === text);

/** A delivery's mark is its place in `LEAVES` or `BUNDLES`. */
const JUDGE = {
  leaves: LEAVES,
  isCanonical: (part) => ageOf(part) >= 0,
  goesBack: (part, before) => ageOf(part) < ageOf(before),
  includes: (part, mark) => ageOf(part) >= mark,
  renewalsOf: (part) => [ageOf(part)],
  describe: (part) =>
    part.format === "bundle"
      ? ["the old root", "both roots", "the new root"][ageOf(part)]
      : `the ${part.format} of leaf ${ageOf(part)}`,
};

/** A job appends the new root and later removes the old one, without waiting for the leaves. */
export const rotationByJob = (random, world) => rotation(random, world, [1, 2], {});

/** The source only ever shows the current root, as Vault's does. */
export const rotationWithOverlap = (random, world) => rotation(random, world, [2], { overlapHours: OVERLAP_HOURS });

function rotation(random, world, bundleAges, options) {
  const roots = new Source(world, random.pick(STORES), "in-roots");
  const certificates = new Source(world, random.pick(STORES), "in-api");
  const of = (sync, source) => (name, layout) => ({
    ...destinationOf(random.pick(STORES), name, layout),
    sync,
    source,
  });
  const copies = Array.from({ length: random.between(1, 3) }, (_, index) => of("trust", roots)(`ca${index}`, "bundle"));
  const leaves = random
    .pick([["combined"], ["combined", "combined"], ["fullchain", "private_key"]])
    .map((layout, index) => of("api", certificates)(`api${index}`, layout));
  for (const one of [...copies, ...leaves]) {
    const oldest = composeValue(one, (format) => LEAVES[0].formats[format] ?? BUNDLES[0]);
    world.putLongAgo(one, oldest);
  }

  const bundleEvent = (age) => ({
    label: `the source has ${JUDGE.describe({ format: "bundle", text: BUNDLES[age] })}`,
    act: () => roots.deliver(crlf(BUNDLES[age]), age),
  });
  const leafEvent = (age) => ({
    label: `leaf ${age} is issued under the ${LEAVES[age].root.subject}`,
    act: () => certificates.deliver(LEAVES[age].formats.combined + LEAVES[age].root.pem, age),
  });
  bundleEvent(0).act();
  leafEvent(0).act();
  const events = bundleAges.map(bundleEvent);
  // Without an overlap, a source that has dropped the old root before any pass saw both can never be taken up.
  if (bundleAges.length > 1)
    events[1].isReady = () => copies.every((one) => world.stateOf(one).value.length > 1.5 * BUNDLES[0].length);
  let place = 0;
  for (const age of random.pick([[2], [1, 2]])) {
    place = random.between(place, events.length);
    events.splice(place++, 0, leafEvent(age));
  }

  const entriesOf = (destinations) => destinations.map(({ entry }) => entry);
  const syncs = random.shuffled([
    { name: "trust", kind: "bundle", from: [roots.reference], to: entriesOf(copies), ...options },
    { name: "api", from: [certificates.reference], to: entriesOf(leaves) },
  ]);
  const destinations = [...copies, ...leaves];
  // Trust both, switch the leaves, and wait out the overlap: each may take a pass.
  const ending = { extraPasses: 3, isSharded: random.chance(0.3) };
  return { config: { syncs }, source: roots, destinations, events, isRotation: true, ...ending, ...JUDGE };
}
