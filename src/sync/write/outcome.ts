// How a run ended, from its last decisions and what became of its writes.
import { label } from "../../config/references.ts";
import { areOfOneSet, type Destination, hasPart, isPartOfSet, type Sync } from "../../config/sync.ts";
import { type Fault, failed, isFault } from "../../model/fault.ts";
import { DAY, listed } from "../../model/text.ts";
import type { Assessment } from "../assess.ts";
import { type Decision, isWrite, writeOf } from "../decide/decision.ts";
import { hasDeniedKey } from "../denied-keys.ts";
import type { Run } from "../engine.ts";
import { deliveryOf } from "../in-place/delivery.ts";
import { sourceFilesOf } from "../read/observe.ts";
import type { Outcome, RunResult, Warning } from "../result.ts";
import { mismatchedInPlace, mismatchedParts } from "./mismatch.ts";
import { changesMaterial, type Progress, type WriteState, type WriteStates } from "./state.ts";

/** A refused source leaves no material whose dates could be watched, so it is simply reconsidered now and then. */
const REFUSAL_LIFE_MS = 600_000;
const PAUSED: Warning = {
  code: "paused",
  message: "it is paused, so no renewal is written. Remove `paused` to resume.",
};

export function resultOf(run: Run, assessments: Assessment[], states: WriteStates): RunResult {
  const { planned, options } = run;
  const { sync } = planned;
  const last = assessments.at(-1) as Assessment;
  const isPaused = sync.paused && !options.rollback;
  if (options.dryRun && !isPaused) {
    for (const { destination, request } of states.pending(last.decisions)) {
      options.pending?.add(destination.secret, request.content);
    }
  }

  function outcomeOf(decision: Decision, index: number): Outcome {
    const state = last.observation.destinations[index]?.state;
    const writtenAt =
      state && !isFault(state) && state.snapshot.state === "present" ? state.snapshot.writtenAt : undefined;
    const { destination, version, summary, stored } = decision;
    const found = { secret: label(destination.secret), version, writtenAt, stored: summary };
    const outcome: Outcome = isPaused
      ? { ...found, outcome: "paused" }
      : endOf(decision, found, states, run, assessments);
    const isUndone =
      outcome.outcome === "unchanged" && state && !isFault(state) && state.mark?.note.delivery === "refused";
    if (isUndone) outcome.hasUndoneWrite = true;
    const isDenied = outcome.outcome !== "written" && hasDeniedKey(sync, stored);
    return isDenied ? { ...outcome, hasDeniedKey: true } : outcome;
  }
  const rechecks = last.decisions.flatMap((one) => (one.action === "refuse" ? (one.recheckAt ?? []) : []));
  const kept = isFault(last.wanted) ? [] : (last.wanted.overlap?.kept ?? []);
  rechecks.push(...kept.flatMap(({ until }) => until ?? []));
  const wasIdle = !kept.length && assessments.length === 1 && (isPaused || !last.decisions.some(writeOf));
  return {
    sync: sync.name,
    warnBefore: sync.warnBefore,
    destinations: last.decisions.map(outcomeOf),
    warnings: isPaused
      ? [PAUSED, ...mismatchedParts(last), ...mismatchedInPlace(last)]
      : warningsOf(sync, assessments, states),
    sourceVersions: sourceVersionsOf(last, states),
    rotation: kept.length ? kept : undefined,
    recheckAt: rechecks.length ? Math.min(...rechecks) : undefined,
    idleUntil: wasIdle ? Math.min(nextDeadline(last), last.dueAt ?? Infinity, ...rechecks) : undefined,
  };
}

type Found = Pick<Outcome, "secret" | "version" | "writtenAt" | "stored">;

function endOf(decision: Decision, found: Found, states: WriteStates, run: Run, assessments: Assessment[]): Outcome {
  const { destination } = decision;
  const progress = states.of(destination);
  const { state, made } = progress;
  const last = made.at(-1);
  const write = writeOf(decision);
  const explained = (fault: Fault): Outcome => ({ ...found, ...withMismatch(fault, destination, states, run) });

  const race = describeRaces(destination, progress, assessments);
  if (race) return { ...explained(race), version: last?.outcome.version, stored: last?.outcome.stored };
  const isUnwritten = write && !states.isMade(write) && !(write.isSilent && state.status === "written");
  if (last && !isUnwritten && (decision.action !== "refuse" || write || !last.write.marking)) {
    const { version, stored } = last.outcome;
    // A renewal that was pending is stored after the undo, which must not hide that the job's last write was refused.
    const undo = made.find(({ cause, write }) => cause && write.marking?.after.note.delivery === "pending");
    if (undo?.cause && !last.cause && !run.options.force) {
      const message = `${undo.cause.message} The renewal that it had replaced is back, as version ${version}.`;
      return { ...found, ...undo.cause, message, version, stored };
    }
    if (!last.cause) return last.outcome;
    const message = `${last.cause.message} The ${last.write.marking ? "accepted" : "earlier"} value is back, as version ${version}.`;
    return { ...found, ...last.cause, message, version, stored };
  }
  if (decision.action === "refuse" && write && isUnwritten && !run.options.dryRun) {
    const { message, ...failure } = whyUnwritten(destination, state);
    return { ...found, ...failure, message: `${decision.fault.message} It could not be undone: ${message}` };
  }
  if (state.status === "failed") return explained(state.fault);
  if (decision.action === "refuse") return explained(decision.fault);
  if (isWrite(decision) && run.options.dryRun) return { ...found, ...decision.change, outcome: "would_write" };
  if (isUnwritten && !run.options.dryRun) return explained(whyUnwritten(destination, state));
  return { ...found, outcome: "unchanged" };
}

/** In place, a later round takes a hidden delivery as its source. Nothing brings back other writers' fields. */
function describeRaces(destination: Destination, progress: Progress, assessments: Assessment[]): Fault | undefined {
  const states = assessments.map(
    ({ observation }) => observation.destinations.find((one) => one.destination === destination)?.state,
  );
  const sources = states.map((state) => state && !isFault(state) && deliveryOf(state)?.version);
  const isTakenUp = (version: string) => !destination.sharesSecret && sources.includes(version);
  const races = progress.races
    .filter(({ overtaken }) => !overtaken.some(isTakenUp))
    .map(({ version, overtaken }) => `our version ${version} overtook version ${listed(overtaken)}`);
  if (!races.length) return undefined;
  return failed(
    `${label(destination.secret)}: ${races.join(", and ")}, which another writer added meanwhile. ` +
      "Put what that version contains into the source, and keep to one writer for this secret.",
  );
}

export function whyUnwritten({ secret }: Destination, state: WriteState): Fault {
  if (state.status === "failed") return state.fault;
  const cause =
    state.status === "unconfirmed"
      ? "the store never confirmed the write. Check the connection to it"
      : "it changed before each attempt to write it, or its source did. Find the other writer";
  return failed(`${label(secret)}: ${cause}; the next pass tries again.`);
}

/** Says so if this part of a split set stayed behind another. */
function withMismatch(fault: Fault, part: Destination, states: WriteStates, { planned }: Run): Fault {
  const own = states.of(part);
  if (!isPartOfSet(part) || !needsNewMaterial(own)) return fault;
  const others = planned.sync.to.filter((other) => other !== part && areOfOneSet(other, part));
  const surelyAhead = others.filter((other) => {
    const progress = states.of(other);
    const leaf = writtenLeafOf(progress);
    if (leaf && leaf !== writtenLeafOf(own)) return true;
    if (!progress.wasInOrder) return false;
    return hasPart(part, "key") ? hasPart(other, "leaf") : hasPart(other, "key") && replacesKey(own);
  });
  const maybeAhead = others.filter((other) => needsNewMaterial(states.of(other)) && mayHaveLanded(states.of(other)));
  const ahead = surelyAhead.length ? surelyAhead : maybeAhead;
  if (!ahead.length) return fault;
  const verb = surelyAhead.length && !mayHaveLanded(own) ? "no longer match" : "may no longer match";
  const mismatch = `The parts ${verb}: ${label(part.secret)} is behind ${listed(ahead.map(({ secret }) => label(secret)))} until a pass writes it.`;
  return { ...fault, message: `${fault.message.replace(/\.?$/, ".")} ${mismatch}` };
}

const needsNewMaterial = ({ wanted }: Progress): boolean =>
  Boolean(wanted && isWrite(wanted) && changesMaterial(wanted));

/** Whether the leaf that is to be written has another key than the stored one. */
function replacesKey({ wanted }: Progress): boolean {
  const about = wanted && isWrite(wanted) ? wanted.change.about : undefined;
  return about?.kind === "certificate" && about.changes?.key === "new";
}

const mayHaveLanded = ({ state }: Progress): boolean =>
  state.status === "unconfirmed" || (state.status === "failed" && state.mayHaveLanded);

function writtenLeafOf({ made }: Progress): string | undefined {
  const about = made.findLast(({ write }) => changesMaterial(write))?.write.change.about;
  return about?.kind === "certificate" ? about.leaf.sha256 : undefined;
}

function warningsOf({ to }: Sync, assessments: Assessment[], states: WriteStates): Warning[] {
  const decided = new Map(assessments.flatMap(({ warnings }) => warnings).map((one) => [one.message, one]));
  if (!states.hasBegun) return [...decided.values(), ...mismatchedParts(assessments.at(-1) as Assessment)];
  const fromStores = to.flatMap((destination) =>
    states
      .of(destination)
      .made.flatMap(({ reply }) => reply?.warnings ?? [])
      .map(({ code, message }) => ({
        code,
        message: `${label(destination.secret)}: ${message}`,
        isAboutOneWrite: true,
      })),
  );
  return [...decided.values(), ...fromStores];
}

/** A version that our own write in place has replaced was seen too, although it is no longer current. */
function sourceVersionsOf({ observation }: Assessment, states: WriteStates): string[] {
  const replaced = states.made().flatMap(({ marking, version }) => (marking ? (version ?? []) : []));
  return [...new Set([...sourceFilesOf(observation).versions, ...replaced])];
}

/** The next time at which a certificate becomes valid, expires, or is due to leave a bundle. */
function nextDeadline({ wanted, decisions, now }: Assessment): number {
  const certificates = decisions.flatMap(({ stored }) => stored.flatMap(({ material }) => material.certificates));
  if (!isFault(wanted)) certificates.push(...wanted.material.certificates);
  let soonest = isFault(wanted) ? now + REFUSAL_LIFE_MS : Infinity;
  for (const { notBefore, notAfter } of certificates) {
    for (const time of [notBefore, notAfter, notAfter + DAY]) {
      if (time >= now) soonest = Math.min(soonest, time);
    }
  }
  return soonest;
}
