// From an observation to decisions. Some things matter only before a write, such as holds, and are read here, so that
// an idle pass pays nothing for them.
import { isSelfSigned } from "../canon/certificates.ts";
import { holdsPart, type Sync } from "../config/sync.ts";
import { GUARD_CODES } from "../model/codes.ts";
import { type Fault, isFault, toFault } from "../model/fault.ts";
import type { Certificate } from "../model/material.ts";
import type { OpenStore } from "../stores/pool.ts";
import { ignoreStoreError } from "../stores/transport/failure.ts";
import { hasPublicIssuer } from "../system/public-roots.ts";
import { decide } from "./decide/decide.ts";
import { type Decision, isWrite, type Wanted, writeOf } from "./decide/decision.ts";
import { lookInto } from "./decide/destination.ts";
import { destinationsOnHold } from "./decide/holds.ts";
import type { Situation } from "./decide/situation.ts";
import { type Decoded, decodeInputs, findWanted } from "./decide/wanted.ts";
import { type DestinationInput, storedOf } from "./destinations/driver.ts";
import { materialId } from "./destinations/identity.ts";
import type { Run } from "./engine.ts";
import { decideInPlace } from "./in-place/decide.ts";
import { isUndoUnderWay } from "./in-place/delivery.ts";
import { withFirstAccepted } from "./in-place/first-mark.ts";
import { completeSources, storedValuesOf } from "./issuers/complete.ts";
import { checkLeaves, refuseRevoked, revocationWarnings } from "./issuers/revocation.ts";
import { withHolds } from "./read/marks.ts";
import type { Observation } from "./read/observe.ts";
import type { Warning } from "./result.ts";
import { checkOrder } from "./rotation/guards.ts";
import { withOverlap } from "./rotation/overlap.ts";

/** What was decided on one observation. */
export interface Assessment {
  /** Its destinations have their holds, if anything is to be written. */
  observation: Observation;
  wanted: Wanted | Fault;
  decisions: Decision[];
  warnings: Warning[];
  /** When a fetched revocation list is due, and the decisions may change by themselves. */
  dueAt?: number;
  now: number;
}

/** The material that the sources ask for. */
export async function wantedIn(run: Run, observation: Observation): Promise<Wanted | Fault> {
  return refuseRevoked(run, await materialIn(run, observation));
}

async function materialIn(run: Run, observation: Observation): Promise<Wanted | Fault> {
  const { engine, options } = run;
  const { sync } = run.planned;
  const now = engine.clock.now();
  const decoded = await decodeInputs(sync, observation, options.rollback?.material);
  await completeSnapshots(observation, decoded);
  const completed = await completeSources({ sync, inputs: observation, decoded }, options, engine);
  const wanted = findWanted(sync, completed, now);
  if (isFault(wanted) || isFault(completed)) return wanted;
  if (sync.overlapHours !== undefined) return withOverlap(run, observation, wanted);
  if (!lacksRoot(sync, wanted)) return wanted;
  return findWanted(sync, await withStoredRoots(completed, observation, wanted, now), now);
}

/** A prefetch from ACM gives only hashes. Where they are those of the source's certificates, that saves a call. */
async function completeSnapshots({ destinations, reader }: Observation, decoded: Decoded | Fault): Promise<void> {
  for (const input of destinations) {
    const { state } = input;
    if (isFault(state) || state.snapshot.state === "absent" || !state.snapshot.complete) continue;
    const known = isFault(decoded) ? [] : decoded.material.certificates.map(({ der }) => der);
    try {
      state.snapshot = await reader.complete(state.destination.secret, state.snapshot, known);
    } catch (error) {
      input.state = toFault(error);
    }
  }
}

function lacksRoot({ to }: Sync, { canonical }: Wanted): boolean {
  const needsRoot = to.some((one) => holdsPart(one, "root") || (one.includeRoot && holdsPart(one, "chain")));
  return needsRoot && canonical.kind === "certificate" && !canonical.root;
}

/** CAs often deliver a renewal without its root. A stored root serves if the new chain leads to it. */
async function withStoredRoots(decoded: Decoded, observation: Observation, wanted: Wanted, now: number) {
  const certificates = [...decoded.material.certificates];
  for (const { state } of observation.destinations) {
    if (isFault(state)) continue;
    const { stored } = await lookInto({ wanted, passwords: observation.passwords, now }, state, storedOf(state));
    certificates.push(...stored.flatMap(({ material }) => material.certificates.filter(isRoot)));
  }
  return { ...decoded, material: { ...decoded.material, certificates } };
}

const isRoot = (certificate: Certificate) => certificate.isCa && isSelfSigned(certificate);

export async function assess(run: Run, observation: Observation, wanted: Wanted | Fault): Promise<Assessment> {
  const { engine, options } = run;
  const checked = await checkLeaves(run, observation, wanted);
  const revoked = new Set(checked.filter(({ revocation }) => revocation).map(({ leaf }) => leaf.sha256));
  let situation: Situation = { ...situationOf(run, observation, wanted), revoked };
  if (run.planned.sync.to.some(({ pin }) => pin)) situation = await withFirstAccepted(situation, engine.open);

  let decided = await decideAll(run, observation, situation);
  if (!isFault(wanted) && hasUnknownKey(wanted, decided.decisions)) {
    situation = { ...situation, earlierKeys: await readEarlierKeys(situation, engine.open).catch(ignoreStoreError) };
    decided = await decideAll(run, observation, situation);
  }
  if (!isFault(wanted) && decided.decisions.some(({ action }) => action !== "keep")) {
    const { violations, lifted } = await checkOrder(run, wanted, decided.decisions);
    situation = { ...situation, outOfOrder: violations, allowed: [...situation.allowed, ...lifted] };
    if (violations.size || lifted.length) decided = await decideAll(run, observation, situation);
  }
  if (!isFault(wanted) && !options.rollback && decided.decisions.some(needsHolds)) {
    const destinations = await withHolds(situation.destinations, engine.open);
    situation = { ...situation, destinations, onHold: destinationsOnHold(destinations, materialId(wanted.canonical)) };
    if (destinations.some(mayHoldBack)) decided = await decideAll(run, observation, situation);
  }
  const { destinations, now } = situation;
  const { decisions } = decided;
  const warnings = [...decided.warnings, ...revocationWarnings(run, checked, wanted, decisions)];
  const dueAt = Math.min(...checked.flatMap((one) => one.dueAt ?? []));
  return { decisions, warnings, observation: { ...observation, destinations }, wanted, dueAt, now };
}

/** Whether a lone key would be replaced that fits neither the new leaf nor a stored one. */
function hasUnknownKey({ canonical }: Wanted, decisions: Decision[]): boolean {
  if (canonical.kind !== "certificate") return false;
  const values = decisions.flatMap(({ action, stored }) => (action === "keep" ? [] : stored));
  const known = new Set([canonical.leaf, ...values.flatMap(({ leaf }) => leaf ?? [])].map((one) => one.spkiSha256));
  const loneKeys = values.flatMap(({ slot, material }) => (slot.format.parts.leaf ? [] : material.keys));
  return loneKeys.some(({ spkiSha256 }) => !known.has(spkiSha256));
}

const MOST_EARLIER_LEAVES = 10;

/** The keys of the leaves that a sync's split sets stored lately. Undefined where no store has their history. */
async function readEarlierKeys({ destinations, passwords, now }: Situation, open: OpenStore) {
  let keys: Set<string> | undefined;
  for (const { destination, state } of destinations) {
    if (isFault(state) || state.snapshot.state !== "present") continue;
    if (!holdsPart(destination, "leaf") || holdsPart(destination, "key")) continue;
    const { name, store } = destination.secret;
    const { versions } = await open(store);
    if (!versions) continue;
    keys ??= new Set();
    const recent = (await versions.list(name)).filter(({ isReadable }) => isReadable).slice(0, MOST_EARLIER_LEAVES);
    for (const { version } of recent) {
      const snapshot = await versions.read(name, version);
      const input = snapshot && { destination, state: { ...state, snapshot, mark: undefined } };
      const values = input ? await storedValuesOf(input, { passwords, leafIsCa: true, now }) : [];
      for (const { leaf } of values) if (leaf) keys.add(leaf.spkiSha256);
    }
  }
  return keys;
}

/** A first mark accepts material, as a write does. */
const needsHolds = (decision: Decision): boolean =>
  isWrite(decision) || (decision.action === "keep" && Boolean(writeOf(decision))) || isEarly(decision);

/** What is on hold must not wait for its turn. */
const isEarly = (decision: Decision): boolean =>
  decision.action === "refuse" && (decision.fault.code === "not_yet_trusted" || decision.fault.code === "ca_in_use");

const mayHoldBack = ({ state, hold }: DestinationInput): boolean =>
  isFault(state) || (hold?.state ?? "none") !== "none";

async function decideAll(run: Run, observation: Observation, situation: Situation) {
  const decided = await decide(situation);
  if (!situation.destinations.some(({ state }) => !isFault(state) && state.mark)) return decided;
  async function readBaseline() {
    const sources = observation.acceptedSources ?? observation.sources;
    const wanted = await wantedIn(run, { ...observation, sources });
    return {
      wanted,
      decisions: (await decide({ ...situation, wanted, onHold: undefined, outOfOrder: undefined })).decisions,
    };
  }
  const decisions = await decideInPlace(situation, decided.decisions, run.options.rollback ? undefined : readBaseline);
  const isWriting = decisions.some(isWrite);
  return { decisions, warnings: decided.warnings.filter(({ isAboutOneWrite }) => isWriting || !isAboutOneWrite) };
}

function situationOf({ engine, planned, options }: Run, observation: Observation, wanted: Wanted | Fault): Situation {
  const { sync } = planned;
  const { rollback } = options;
  const { destinations, passwords } = observation;
  // An undo that is under way could land after a forced write. So it is finished first, and the next round forces.
  const force = options.force && !destinations.some(({ state }) => !isFault(state) && isUndoUnderWay(state));
  const id = !isFault(wanted) && destinations.some(forcedIn) ? materialId(wanted.canonical) : undefined;
  const wasForced = id !== undefined && !rollback && destinations.some((input) => forcedIn(input) === id);
  const replaced = isFault(wanted) ? 0 : (wanted.overlap?.replaced ?? 0);
  return {
    sync: replaced > sync.maxRemoved ? { ...sync, maxRemoved: replaced } : sync,
    wanted,
    destinations,
    passwords,
    force,
    hasPublicIssuer,
    isRollback: Boolean(rollback),
    allowed: force || wasForced ? GUARD_CODES : [...sync.allow, ...(rollback?.allowed ?? [])],
    recentWrites: ({ secret }) => engine.writeRate.withinTheHour(secret),
    now: engine.clock.now(),
  };
}

/** The material of a forced write or a rollback in place that has not been marked yet. */
const forcedIn = ({ state }: DestinationInput) => (isFault(state) ? undefined : state.mark?.note.forced?.id);
