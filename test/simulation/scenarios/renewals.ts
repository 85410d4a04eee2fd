// A vendor rotates and re-exports a site's certificate, and is sometimes caught halfway.
import { cutShort, exportOf, PASSWORD, RENEWALS, renewalsIn } from "../material.ts";
import { isOnDisk, labelOf, STORES } from "../stores.ts";
import { composeValue, destinationOf, formatsOf } from "./destinations.ts";
import { Source } from "./source.ts";

export const SOURCES = [...STORES, "aws", "drops"];
export const TLS_FIELDS = { "tls.crt": "fullchain", "tls.key": "private_key" };
const WHOLE_LAYOUTS = [
  { weight: 2, layouts: ["json"] },
  { weight: 1, layouts: ["combined"] },
  { weight: 1, layouts: ["json", "combined"] },
  { weight: 1, layouts: ["pfx"] },
  { weight: 2, layouts: [TLS_FIELDS] },
];
const SPLIT_LAYOUTS = [
  { weight: 2, layouts: ["fullchain", "private_key"] },
  { weight: 2, layouts: ["private_key", "certificate", "chain"] },
  { weight: 1, layouts: [{ cert: "certificate", ca: "chain" }, { key: "private_key" }] },
];

const agesOf = ({ format, text }) => renewalsIn(format, text);

/** A delivery's mark is its place in `RENEWALS`. */
export const judgeRenewals = (source) => ({
  leaves: RENEWALS,
  isCanonical: (part) => agesOf(part).some((age) => age <= source.markFor()),
  goesBack: (part, before) => agesOf(part).at(-1) < agesOf(before)[0],
  includes: (part, mark) => agesOf(part).at(-1) >= mark,
  renewalsOf: agesOf,
  describe: (part) => `the ${part.format} of renewal ${agesOf(part).join(" or ")}`,
});

export function renewals(random, world) {
  return build(random, world, random.pick(SOURCES), [...WHOLE_LAYOUTS, ...SPLIT_LAYOUTS]);
}

/** The case with the most ways to go wrong, which would be too rare among the others. */
export function laggingSplitSets(random, world) {
  return build(random, world, "drops", SPLIT_LAYOUTS);
}

/** Each write is followed by a prune, which races the next rotation. */
export function prunedRenewals(random, world) {
  const layouts = [WHOLE_LAYOUTS[0], ...SPLIT_LAYOUTS];
  return build(random, world, random.pick(SOURCES), layouts, { keepVersions: random.between(1, 2) });
}

function build(random, world, sourceStore, layouts, settings = {}) {
  const source = new Source(world, sourceStore, "in-shop");
  const password = { store: random.pick(["env", "env", "env", "file", "aws"]), name: "VENDOR_PASSWORD" };
  if (password.store === "env") process.env[password.name] = PASSWORD;
  else world.put(password, PASSWORD);

  // Kubernetes keeps no earlier versions.
  const stores = STORES.filter((store) => !settings.keepVersions || store !== "kubernetes");
  const sharedStore = random.chance(0.6) ? random.pick(stores) : undefined;
  const destinations = random.weighted(layouts).layouts.map((layout, index) => {
    const options = layout === "pfx" ? { ...settings, password: labelOf(password) } : settings;
    return destinationOf(sharedStore ?? random.pick(stores), `out${index}-shop`, layout, options);
  });
  // Only the product can make a canonical PFX, so that destination starts empty.
  const isLive = random.chance(0.7) && !formatsOf(destinations[0]).includes("pfx");
  for (const destination of destinations) {
    const oldest = composeValue(destination, (format) => RENEWALS[0].formats[format]);
    if (isLive) world.put(destination, oldest);
    else if (random.chance(0.5)) world.servers[destination.store]?.create?.(destination.name);
  }

  const events = vendorEvents(random, source, isLive);
  for (const destination of destinations.filter(({ isShared }) => isShared)) {
    for (const setting of ["one", "two"]) {
      events.splice(random.between(0, events.length), 0, neighbourEvent(world, destination, setting));
    }
  }
  const sync = {
    name: "shop",
    from: [source.reference],
    passwords: [labelOf(password)],
    to: destinations.map(({ entry }) => entry),
  };
  const syncs = [random.chance(0.15) ? asPattern(sync) : sync];
  return { config: { syncs }, source, destinations, events, ...judgeRenewals(source) };
}

const asPattern = (sync) => JSON.parse(JSON.stringify(sync).replaceAll("shop", "{name}"));

/** Another program sets a field of its own beside ours. */
export function neighbourEvent(world, destination, setting) {
  return {
    label: `a neighbour sets its field of ${labelOf(destination)}`,
    act() {
      const fields = JSON.parse(world.stateOf(destination).value ?? "{}");
      world.put(destination, JSON.stringify({ ...fields, neighbour: setting }));
    },
  };
}

/** Makes the first delivery, and gives the later ones. */
export function vendorEvents(random, source, isLive) {
  let newest = isLive ? random.between(0, 1) : 0;

  function deliver(files) {
    source.deliver(isOnDisk(source.store) ? files : random.shuffled(Object.values(files)).join("\n"), newest);
  }
  function deliverNext(spoil) {
    newest++;
    deliver(spoil(exportOf(RENEWALS[newest], random)));
  }
  function halfWritten(files) {
    const damaged = random.pick(Object.keys(files));
    const flaws = [{ [damaged]: cutShort(files[damaged], random) }, { key: RENEWALS[newest - 1].keyPem }];
    // With nothing stored to compare it to, a leaf without its chain or key is good material.
    if (isLive) flaws.push({ chain: "" }, { key: "" });
    return { ...files, ...random.pick(flaws) };
  }

  const rotation = { label: "a rotation", act: () => deliverNext((files) => files) };
  const halfRotation = { label: "a half-written rotation", act: () => deliverNext(halfWritten) };
  const reExport = { label: "a whole export", act: () => deliver(exportOf(RENEWALS[newest], random)) };
  reExport.act();
  const choices = [[rotation], [rotation], [reExport], [halfRotation, reExport]];
  return Array.from({ length: random.between(1, 3) }, () => random.pick(choices)).flat();
}
