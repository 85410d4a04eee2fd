// From an observation to decisions. Some things matter only before a write, such as holds, and are read here, so that
// an idle pass pays nothing for them.
import { isSelfSigned } from "../canon/certificates.ts";
import { holdsPart, type Sync } from "../config/sync.ts";
import { GUARD_CODES } from "../model/codes.ts";
import { type Fault, isFault } from "../model/fault.ts";
import type { Certificate } from "../model/material.ts";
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
import { withFirstAccepted } from "./in-place/first-mark.ts";
import { withMissingIssuers } from "./issuers/complete.ts";
import { withHolds } from "./read/marks.ts";
import type { Observation } from "./read/observe.ts";
import type { Warning } from "./result.ts";
import { rotationViolations } from "./rotation/guards.ts";
import { withOverlap } from "./rotation/overlap.ts";

/** What was decided on one observation. */
export interface Assessment {
  /** Its destinations have their holds, if anything is to be written. */
  observation: Observation;
  wanted: Wanted | Fault;
  decisions: Decision[];
  warnings: Warning[];
  now: number;
}

/** The material that the sources ask for. */
export async function wantedIn(run: Run, observation: Observation): Promise<Wanted | Fault> {
  const { engine, options } = run;
  const { sync } = run.planned;
  const now = engine.clock.now();
  const decoded = await decodeInputs(sync, observation, options.rollback?.material);
  const completed = await withMissingIssuers({ sync, inputs: observation, decoded }, options, engine);
  const wanted = findWanted(sync, completed, now);
  if (isFault(wanted) || isFault(completed)) return wanted;
  if (sync.overlapHours !== undefined) return withOverlap(run, observation, wanted);
  if (!lacksRoot(sync, wanted)) return wanted;
  return findWanted(sync, await withStoredRoots(completed, observation, wanted, now), now);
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
  let situation = situationOf(run, observation, wanted);
  if (run.planned.sync.to.some(({ pin }) => pin)) situation = await withFirstAccepted(situation, engine.open);

  let decided = await decideAll(run, observation, situation);
  if (!isFault(wanted) && !options.rollback && decided.decisions.some(needsHolds)) {
    const destinations = await withHolds(situation.destinations, engine.open);
    situation = { ...situation, destinations, onHold: destinationsOnHold(destinations, materialId(wanted.canonical)) };
    if (destinations.some(mayHoldBack)) decided = await decideAll(run, observation, situation);
  }
  if (!isFault(wanted) && decided.decisions.some(({ action }) => action !== "keep")) {
    const outOfOrder = await rotationViolations(run, wanted, decided.decisions);
    if (outOfOrder.size) decided = await decideAll(run, observation, { ...situation, outOfOrder });
  }
  const { destinations, now } = situation;
  return { ...decided, observation: { ...observation, destinations }, wanted, now };
}

/** A first mark accepts material, as a write does. */
const needsHolds = (decision: Decision): boolean =>
  isWrite(decision) || (decision.action === "keep" && Boolean(writeOf(decision)));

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
  const { force, rollback } = options;
  const { destinations, passwords } = observation;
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
