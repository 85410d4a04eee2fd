// Jobs write straight into a secret that certcanon keeps in place. A delivery's mark is its age, or -Infinity if it is bad.
import { markPartOf as partOfSlots } from "../../../src/sync/destinations/identity.ts";
import { crlf } from "../../support/pki.ts";
import { AUTHORITIES, BAD_SETS, BUNDLES, EARLY, RENEWALS, VALID_AFTER_MS } from "../material.ts";
import { isStoreOfFields, STORES } from "../stores.ts";
import { withReceiver } from "./announcements.ts";
import { composeValue, destinationOf, partsOf } from "./destinations.ts";
import { neighbourEvent } from "./renewals.ts";
import { Source } from "./source.ts";

const FIELDS = { crt: "fullchain", key: "private_key" };
const ERROR_PAGE = "<html><body><h1>502 Bad Gateway</h1></body></html>\n";
const STYLES = [(text) => text, (text) => `\n${text}\n\n`, crlf, (text) => `Bag Attributes\n${text}\n`];
const [asCanonical, ...RE_EXPORT_STYLES] = STYLES;

/** The leaf from before the first renewal. Only `--force` gets it accepted. */
export const FORCED = -1;

/** For each format and text of sound material, in any style: its age, and whether it is canonical. */
const KNOWN = new Map();
for (const [age, { formats }] of [[FORCED, BAD_SETS.older], ...RENEWALS.entries(), ...BUNDLES.entries()]) {
  for (const [format, text] of Object.entries(formats)) {
    for (const style of STYLES) KNOWN.set(format + style(text), { age, isCanonical: style === asCanonical });
  }
}

const factsOf = ({ format, text }) => KNOWN.get(format + text);
const ageOfPart = (part) => factsOf(part)?.age;

/** Undefined unless all of our parts of the value belong to one renewal or bundle. */
export function ageOf(destination, value) {
  const [first, ...others] = partsOf(destination, value).map(ageOfPart);
  return others.every((age) => age === first) ? first : undefined;
}

export const isCanonicalPart = (part) => factsOf(part)?.isCanonical === true;

/** Bytes that were adopted are published again, so the invariants in place judge whether a part is canonical. */
const JUDGE = {
  leaves: RENEWALS,
  isCanonical: (part) => Boolean(factsOf(part)),
  goesBack: (part, before) => ageOfPart(part) < ageOfPart(before),
  includes: (part, mark) => ageOfPart(part) >= mark,
  renewalsOf: (part) => [ageOfPart(part)],
  describe: (part) => `the ${part.format} of age ${ageOfPart(part)}${isCanonicalPart(part) ? "" : ", not canonical"}`,
};

/** One job and its sync. It reads the secret and writes it back, so fields that are not its own stay. */
class Job {
  newest = 0;

  constructor(random, world, store, { sync, kind, layout }) {
    const series = kind === "bundle" ? BUNDLES : RENEWALS;
    const source = new Source(world, store, "shop", { isWhole: true });
    const options = { inPlace: true, adopt: random.chance(0.6) };
    const destination = { ...destinationOf(store, "shop", layout, options), sync, source, hasJob: true };
    Object.assign(this, { random, world, series, source, destination });
    const from = destination.fields ? Object.keys(layout).map((field) => `${source.reference}#${field}`) : [];
    this.sync = { name: sync, kind, from: from.length ? from : [source.reference], to: [destination.entry] };
    this.deliver(0);
  }

  /** `textOf(format)` gives each part's text, or undefined to leave that field as it is. */
  write(textOf) {
    const { world, destination, source } = this;
    let value = composeValue(destination, textOf);
    if (destination.fields) {
      value = JSON.stringify({ ...JSON.parse(world.stateOf(destination).value ?? "{}"), ...JSON.parse(value) });
    }
    source.deliver(value, ageOf(destination, value) ?? -Infinity);
  }

  deliver(age, styles = STYLES) {
    const style = this.random.pick(styles);
    this.write((format) => style(this.series[age].formats[format]));
  }

  /** With no mark yet, whatever is sound by itself would be accepted, another site's certificate too. */
  onceMarked = (label, act) => ({
    label: `${this.sync.name}: ${label}`,
    act,
    isReady: ({ history }) => this.#isMarked(history),
  });

  /** On Key Vault, the other sync's first mark can erase this one's for as long as a write of it is under way. */
  #isMarked({ accepted, steps }) {
    const marks = accepted.get(this.destination);
    if (!marks.at(-1)?.version) return false;
    if (this.destination.store !== "azure" || !this.destination.markPart) return true;
    const { step } = marks.findLast((_mark, index) => !marks[index - 1]?.version);
    return steps.slice(step - 1).some(({ isAtRest }) => isAtRest);
  }

  renewal = () => ({ label: `${this.sync.name}: a renewal`, act: () => this.deliver(++this.newest) });
  reExport = () => this.onceMarked("a re-export", () => this.deliver(this.newest, RE_EXPORT_STYLES));
  bad = (label, formats) => this.onceMarked(label, () => this.write((format) => formats[format] ?? ERROR_PAGE));
}

const minutesPass = (minutes) => ({ take: (simulation) => simulation.runQuietly(minutes * 60_000) });

/** Each gives some events in a row. */
function certificateEvents(job, random) {
  const onlyField = (wanted) => () =>
    job.write((format) => (format === wanted ? RENEWALS[job.newest].formats[format] : undefined));
  const firstHalf = job.onceMarked("the certificate of a renewal, without its key", () => {
    job.newest++;
    if (job.destination.fields) onlyField("fullchain")();
    else job.write(() => RENEWALS[job.newest].formats.fullchain);
  });
  const secondHalf = job.onceMarked("the rest of that renewal", () =>
    job.destination.fields ? onlyField("private_key")() : job.deliver(job.newest),
  );
  return [
    () => [job.renewal()],
    () => [job.renewal()],
    () => [job.renewal()],
    () => [job.reExport()],
    () => [job.onceMarked("a stale job stores the first leaf", () => job.deliver(0))],
    ...Object.entries(BAD_SETS).map(([name, { formats }]) => () => [job.bad(`a bad delivery (${name})`, formats)]),
    () => [job.bad("an error page", {})],
    () => [firstHalf, ...random.pick([[], [], [minutesPass(2)], [minutesPass(6)]]), secondHalf],
    () => [firstHalf, ...random.pick([[], [minutesPass(6)]])],
  ];
}

const bundleEvents = (job) => [
  () => [job.renewal()],
  () => [job.renewal()],
  () => [job.reExport()],
  () => [job.bad("the bundle is overwritten with one of its CAs", { bundle: AUTHORITIES[3].pem })],
  () => [job.bad("an error page", {})],
];

const some = (random, choices, most = 3) =>
  Array.from({ length: random.between(1, most) }, () => random.pick(choices)()).flat();

function certificateJob(random, world, store, hasFields = isStoreOfFields(store) || random.chance(0.5)) {
  return new Job(random, world, store, { sync: "shop", kind: "certificate", layout: hasFields ? FIELDS : "combined" });
}

function bundleJob(random, world, store, sync, hasFields = isStoreOfFields(store) || random.chance(0.3)) {
  return new Job(random, world, store, { sync, kind: "bundle", layout: hasFields ? { trust: "bundle" } : "bundle" });
}

function scenarioOf(random, world, jobs, events, more = {}) {
  const [{ source, destination }] = jobs;
  if (destination.fields && random.chance(0.6)) {
    events.splice(random.between(0, events.length), 0, neighbourEvent(world, destination, "set"));
  }
  const config = { syncs: jobs.map(({ sync }) => sync) };
  const scenario = {
    config,
    source,
    destinations: jobs.map((job) => job.destination),
    events,
    ...JUDGE,
    ...more,
  };
  return random.chance(0.4) ? withReceiver(scenario, random, world) : scenario;
}

export function certificateInPlace(random, world) {
  const job = certificateJob(random, world, random.pick(STORES));
  return scenarioOf(random, world, [job], some(random, certificateEvents(job, random)));
}

export function bundleInPlace(random, world) {
  const job = bundleJob(random, world, random.pick(STORES), "shop");
  return scenarioOf(random, world, [job], some(random, bundleEvents(job)));
}

/** The name of a sync's own mark on a secret that it shares. */
const markPartOf = ({ fields }) => partOfSlots({ slots: Object.keys(fields).map((field) => ({ field })) });

/** A certificate and a list of client CAs are fields of one secret, and each has its own job. */
export function twoSyncsInPlace(random, world) {
  const store = random.pick(STORES);
  const jobs = [certificateJob(random, world, store, true), bundleJob(random, world, store, "trust", true)];
  for (const { destination } of jobs) destination.markPart = markPartOf(destination);
  const events = some(random, certificateEvents(jobs[0], random), 2);
  let place = 0;
  for (const event of some(random, bundleEvents(jobs[1]), 2)) {
    place = random.between(place, events.length);
    events.splice(place++, 0, event);
  }
  return scenarioOf(random, world, jobs, events);
}

/** The last delivery is not valid yet. It must be taken up once it is, with no further delivery. */
export function earlyRenewalInPlace(random, world) {
  const job = certificateJob(random, world, random.pick(STORES));
  const early = job.onceMarked("a renewal that is not valid yet", () => job.deliver(EARLY));
  const events = [...some(random, certificateEvents(job, random), 1), early];
  return scenarioOf(random, world, [job], events, { lastWaitMs: VALID_AFTER_MS });
}

/** An operator forces a delivery, before or after it is undone. */
export function forcedInPlace(random, world) {
  const job = certificateJob(random, world, random.pick(STORES));
  const older = job.bad("an older leaf", BAD_SETS.older.formats);
  const force = { take: (simulation) => simulation.runCommand("sync", "--only", "shop", "--force") };
  return scenarioOf(random, world, [job], [...random.pick([[], [job.renewal()]]), older, force]);
}

/** A renewal is accepted and rolled back, and the job stores it again. Kubernetes has no history to go back in. */
export function rollbackInPlace(random, world) {
  const job = certificateJob(random, world, random.pick(STORES.filter((store) => store !== "kubernetes")));
  const events = [job.onceMarked("a renewal", job.renewal().act), ...some(random, [() => [job.reExport()]], 2)];
  return scenarioOf(random, world, [job], events, { rollback: { bad: 1, fix: job.renewal() } });
}
