import { GUARD_CODES } from "../model/codes.ts";
import { type Fault, isFault, toFault } from "../model/fault.ts";
import type { Certificate } from "../model/material.ts";
import { hasPublicIssuer } from "../system/public-roots.ts";
import { decide } from "./decide/decide.ts";
import { type Decision, isWrite, type Wanted, writeOf } from "./decide/decision.ts";
import { destinationsOnHold } from "./decide/holds.ts";
import type { Situation } from "./decide/situation.ts";
import { withDeniedKeys } from "./denied-certificates.ts";
import { publishedParts } from "./denied-keys.ts";
import type { DestinationInput } from "./destinations/driver.ts";
import { materialId } from "./destinations/identity.ts";
import type { Run } from "./engine.ts";
import { decideInPlace } from "./in-place/decide.ts";
import { isUndoUnderWay } from "./in-place/delivery.ts";
import { withFirstAccepted } from "./in-place/first-mark.ts";
import { readEarlierLeaves, unknownParts } from "./read/earlier-leaves.ts";
import { withHolds } from "./read/marks.ts";
import type { Observation } from "./read/observe.ts";
import { findPublicLeaves } from "./read/public-leaves.ts";
import type { Warning } from "./result.ts";
import { checkLeaves, revocationWarnings } from "./revocation.ts";
import { checkMissingCopies } from "./rotation/deleted-bundle.ts";
import { checkOrder } from "./rotation/guards.ts";
import { wantedIn } from "./sources.ts";
import { findUnbegunRollback } from "./versions/unbegun.ts";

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

/** A read that only some decisions call for. It gives the situation with what it found, unless it had nothing to read. */
type LateRead = (run: Run, situation: Situation, wanted: Wanted, decisions: Decision[]) => Promise<Reading | undefined>;

interface Reading {
  situation: Situation;
  /** What was found may change the decisions. */
  mustDecideAgain: boolean;
}

const LATE_READS: LateRead[] = [deniedKeys, earlierLeaves, publicLeaves, rotationOrder, holds];

export async function assess(run: Run, observation: Observation, wanted: Wanted | Fault): Promise<Assessment> {
  const checked = await checkLeaves(run, observation, wanted);
  const revoked = new Set(checked.filter(({ revocation }) => revocation).map(({ leaf }) => leaf.sha256));
  let situation: Situation = { ...situationOf(run, observation, wanted), revoked };
  if (run.planned.sync.to.some(({ pin }) => pin)) situation = await withFirstAccepted(situation, run.engine.open);

  let decided = await decideAll(run, observation, situation);
  if (!isFault(wanted) && !decided.decisions.every(isIdle)) {
    for (const read of LATE_READS) {
      const found = await read(run, situation, wanted, decided.decisions).catch((error) =>
        withWritesFailed(situation, decided.decisions, toFault(error)),
      );
      situation = found?.situation ?? situation;
      if (found?.mustDecideAgain) decided = await decideAll(run, observation, situation);
    }
  }
  const unbegun =
    !isFault(wanted) && decided.decisions.every(isIdle) ? await findUnbegunRollback(run, situation, wanted) : undefined;
  const { destinations, now } = { ...situation, ...unbegun };
  const { decisions } = decided;
  const warnings = [
    ...decided.warnings,
    ...(unbegun?.warnings ?? []),
    ...revocationWarnings(run, checked, wanted, decisions),
  ];
  const dueAt = Math.min(...checked.flatMap((one) => one.dueAt ?? []));
  return { decisions, warnings, observation: { ...observation, destinations }, wanted, dueAt, now };
}

/** What cannot be read is not taken for absent, so the writes that it bears on wait for the next try. */
function withWritesFailed(situation: Situation, decisions: Decision[], fault: Fault): Reading {
  const due = new Set(decisions.filter(isWrite).map(({ destination }) => destination));
  const destinations = situation.destinations.map((input) =>
    due.has(input.destination) ? { destination: input.destination, state: fault } : input,
  );
  return { situation: { ...situation, destinations }, mustDecideAgain: true };
}

export const isIdle = (decision: Decision): boolean => decision.action === "keep" && !writeOf(decision);

async function deniedKeys({ engine }: Run, situation: Situation, { canonical }: Wanted, decisions: Decision[]) {
  if (!situation.sync.deniedKeys.size) return undefined;
  const due = new Set(decisions.filter(needsHolds).map(({ destination }) => destination));
  const keys = publishedParts(canonical).map(({ spkiSha256 }) => spkiSha256);
  return { situation: await withDeniedKeys(situation, keys, due, engine.open), mustDecideAgain: due.size > 0 };
}

async function earlierLeaves({ engine }: Run, situation: Situation, wanted: Wanted, decisions: Decision[]) {
  const parts = unknownParts(wanted, decisions);
  if (!parts.length) return undefined;
  const leaves = await readEarlierLeaves(situation, parts, engine.open);
  return { situation: { ...situation, earlierLeaves: leaves }, mustDecideAgain: leaves !== undefined };
}

async function publicLeaves(run: Run, situation: Situation, wanted: Wanted, decisions: Decision[]) {
  const found = new Set((await findPublicLeaves(run, wanted, decisions, situation.passwords)).map((one) => one.sha256));
  const isPublic = (certificate: Certificate) => found.has(certificate.sha256) || hasPublicIssuer(certificate);
  return { situation: { ...situation, hasPublicIssuer: isPublic }, mustDecideAgain: found.size > 0 };
}

async function rotationOrder(run: Run, situation: Situation, wanted: Wanted, decisions: Decision[]) {
  if (decisions.every(({ action }) => action === "keep")) return undefined;
  const { violations, followsLeaf } = await checkOrder(run, wanted, decisions);
  const outOfOrder = new Map([
    ...violations,
    ...(await checkMissingCopies(run, situation, wanted, decisions, violations)),
  ]);
  return { situation: { ...situation, outOfOrder, followsLeaf }, mustDecideAgain: outOfOrder.size > 0 || followsLeaf };
}

async function holds({ engine, options }: Run, situation: Situation, wanted: Wanted, decisions: Decision[]) {
  if (options.rollback || !decisions.some(needsHolds)) return undefined;
  const destinations = await withHolds(situation.destinations, engine.open);
  return {
    situation: { ...situation, destinations, onHold: destinationsOnHold(destinations, materialId(wanted.canonical)) },
    mustDecideAgain: destinations.some(mayHoldBack),
  };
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
  // A mark that moves takes a job's write too, though ours stay as they are.
  const isWriting = decisions.some((one) => one.action !== "refuse" && writeOf(one));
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
  // Going back may shorten a leaf's chain, but never takes its issuers out of the field beside it.
  const lifted = rollback?.allowed.filter((code) => code !== "chain_incomplete" || !planned.leavesBeside) ?? [];
  return {
    sync: replaced > sync.maxRemoved ? { ...sync, maxRemoved: replaced } : sync,
    wanted,
    destinations,
    passwords,
    force,
    hasPublicIssuer,
    isRollback: Boolean(rollback),
    earlierContent: rollback?.content,
    allowed: force || wasForced ? GUARD_CODES : [...sync.allow, ...lifted],
    recentWrites: ({ secret }) => engine.writeRate.withinTheHour(secret),
    now: engine.clock.now(),
  };
}

/** The material of a forced write or a rollback in place that has not been marked yet. */
const forcedIn = ({ state }: DestinationInput) => (isFault(state) ? undefined : state.mark?.note.forced?.id);
