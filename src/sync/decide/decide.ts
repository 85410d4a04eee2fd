import type { Canonical } from "../../canon/canonical.ts";
import { label } from "../../config/references.ts";
import { type Destination, isPartOfSet, type Sync } from "../../config/sync.ts";
import { GUARD_CODES, type GuardCode } from "../../model/codes.ts";
import { contentOf, type DestinationState, type Payload } from "../destinations/driver.ts";
import { driverOf } from "../destinations/drivers.ts";
import type { Proposal, Replacement, Violation } from "../guards/guard.ts";
import { findViolations } from "../guards/guards.ts";
import type { DestinationInput } from "../read/inputs.ts";
import { type Fault, isFault, refused, toFault, type Warning } from "../result.ts";
import { describeChange } from "./change.ts";
import { type Decision, type Found, isWrite, refuse, type Wanted, type Write } from "./decision.ts";
import { type EarlierResult, earlierResults } from "./earlier-release.ts";
import { summarizeStored, summarizeWanted } from "./summary.ts";
import { sourceWarnings, writeWarnings } from "./warnings.ts";

export interface Situation {
  sync: Sync;
  destinations: DestinationInput[];
  wanted: Wanted | Fault;
  passwords: string[];
  /** Also replaces what is kept only so that an upgrade writes nothing. */
  force?: boolean;
  /** The guards that are lifted. */
  allowed: readonly GuardCode[];
  /** How often this process wrote a destination within the hour. */
  recentWrites(destination: Destination): number;
  now: number;
}

/** Decides each destination of a sync. It does no I/O, so real and dry runs cannot differ. */
export async function decide(situation: Situation): Promise<{ decisions: Decision[]; warnings: Warning[] }> {
  const { wanted } = situation;
  const alone = await decideEach(situation);
  if (isFault(wanted)) return { decisions: alone, warnings: [] };
  const warnings = sourceWarnings(wanted, situation.sync);
  for (const decision of alone) {
    if (decision.action === "keep") warnings.push(...(decision.warnings ?? []));
  }
  if (!alone.some(isWrite)) return { decisions: alone, warnings };

  const proposal = propose(situation, wanted, alone.filter(tellsOfTheSync));
  const violations = findViolations("sync", proposal);
  const guarded = alone.map((decision) => (isWrite(decision) ? enforce(decision, violations, situation) : decision));
  const decisions = keepPartsTogether(guarded);
  if (decisions.some(isWrite)) warnings.push(...writeWarnings(propose(situation, wanted, decisions.filter(isWrite))));
  return { decisions, warnings };
}

/** What an earlier release stored stays until something else changes, and a split set changes as one thing. */
async function decideEach(situation: Situation): Promise<Decision[]> {
  const { destinations, force } = situation;
  const decisions = await Promise.all(destinations.map((input) => decideAlone(situation, input, !force)));
  if (!decisions.some((decision) => isWrite(decision) && isPartOfSet(decision.destination))) return decisions;
  return Promise.all(
    destinations.map((input, index) => {
      const decision = decisions[index] as Decision;
      const isKeptPart = decision.action === "keep" && decision.warnings && isPartOfSet(input.destination);
      return isKeptPart ? decideAlone(situation, input, false) : decision;
    }),
  );
}

async function decideAlone(situation: Situation, input: DestinationInput, mayKeepEarlier: boolean): Promise<Decision> {
  const { destination, state } = input;
  const { wanted, now } = situation;
  if (isFault(state)) return refuse({ destination, stored: [] }, state);
  if (isFault(wanted)) return refuse(await inspect(situation, state), wanted);

  const payload = prepare(state, wanted.canonical);
  if (isFault(payload)) return refuse(await inspect(situation, state), payload);
  const summaryOnceWritten = summarizeWanted(wanted.canonical, destination, now);
  if (payload.isHeldIn(contentOf(state))) {
    return { action: "keep", destination, version: versionOf(state), stored: [], summary: summaryOnceWritten };
  }

  const found = await inspect(situation, state);
  if (payload.isEquivalentTo(found.stored)) return { ...found, action: "keep" };
  const earlier = mayKeepEarlier && found.stored.length ? findEarlierResult(state, found, wanted) : undefined;
  if (earlier) {
    const warnings = earlier.warnings.map(({ code, message }) => ({
      code,
      message: `${label(destination.secret)} stays as it is: ${message} ${howToForce(situation.sync)}`,
    }));
    return { ...found, action: "keep", warnings };
  }
  const change = describeChange(wanted, found);
  const write: Write = { ...found, action: "write", payload, request: payload.toRequest(), change, summaryOnceWritten };
  return enforce(write, findViolations("destination", propose(situation, wanted, [write])), situation);
}

const versionOf = ({ snapshot }: DestinationState) => (snapshot.state === "present" ? snapshot.version : undefined);

function prepare(state: DestinationState, canonical: Canonical): Payload | Fault {
  try {
    return driverOf(state.destination).prepare(state, canonical);
  } catch (error) {
    const fault = toFault(error);
    return { ...fault, message: `${label(state.destination.secret)}: ${fault.message}` };
  }
}

function findEarlierResult(state: DestinationState, { stored }: Found, wanted: Wanted): EarlierResult | undefined {
  return earlierResults(wanted).find(({ canonical }) => {
    const payload = prepare(state, canonical);
    return !isFault(payload) && (payload.isHeldIn(contentOf(state)) || payload.isEquivalentTo(stored));
  });
}

async function inspect({ wanted, passwords, now }: Situation, state: DestinationState): Promise<Found> {
  const { destination } = state;
  const leafIsCa = !isFault(wanted) && wanted.canonical.kind === "certificate" && wanted.canonical.leaf.isCa;
  const stored = await driverOf(destination).inspect(state, { passwords, leafIsCa, now });
  return { destination, version: versionOf(state), stored, summary: summarizeStored(stored, now) };
}

/** What is not ours to replace says nothing about the material that the other destinations should get. */
function tellsOfTheSync(decision: Decision): boolean {
  if (decision.action !== "refuse") return isWrite(decision);
  return decision.stored.length > 0 && decision.fault.code !== "foreign_content";
}

function propose({ sync, now, recentWrites }: Situation, wanted: Wanted, decisions: Decision[]): Proposal {
  const replacements = decisions.map(
    (decision): Replacement => ({
      destination: decision.destination,
      secret: label(decision.destination.secret),
      stored: decision.stored,
      request: isWrite(decision) ? decision.request : undefined,
      recentWrites: recentWrites(decision.destination),
    }),
  );
  return { ...wanted, sync, now, replacements };
}

/** Turns a write into a refusal at the first violation that is not lifted. */
function enforce(write: Write, violations: Violation[], { sync, allowed }: Situation): Decision {
  const lifted = new Set(write.change.lifted);
  for (const { code, message } of violations) {
    const guard = GUARD_CODES.find((liftable) => liftable === code);
    if (!guard) return refuse(write, refused(code, message));
    if (!allowed.includes(guard)) return refuse(write, refused(code, `${message} ${howToForce(sync)}`));
    lifted.add(guard);
  }
  return { ...write, change: { ...write.change, lifted: [...lifted] } };
}

/** The command is there to be pasted, so a name that a shell would interpret is left out. */
function howToForce({ name }: Sync): string {
  return `To write it anyway, sync once with \`--only ${/^[\w./-]+$/.test(name) ? name : "NAME"} --force\`.`;
}

/** While one part of a split set cannot be written, the others must not change either. */
function keepPartsTogether(decisions: Decision[]): Decision[] {
  const blocker = decisions.find(({ action, destination }) => action === "refuse" && isPartOfSet(destination));
  if (blocker?.action !== "refuse") return decisions;
  return decisions.map((decision) => {
    if (!isWrite(decision) || !isPartOfSet(decision.destination)) return decision;
    const message =
      `${label(decision.destination.secret)} is held back together with ${label(blocker.destination.secret)}, ` +
      `which it must match. Cure that secret's ${blocker.fault.code}.`;
    return refuse(decision, { ...blocker.fault, message });
  });
}
