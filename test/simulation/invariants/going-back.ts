// When a destination may get older material than it had.
import { at, callsBefore, commandOf, outcomeAfter, publicationsOf, wasRaced } from "../history.ts";
import { isSplitPart } from "../scenarios/destinations.ts";
import { containsBad } from "../scenarios/holds.ts";
import { sourceOf } from "../scenarios/source.ts";
import { SERVICES } from "../stores.ts";
import { dropsNeighbour } from "./values.ts";

/** These have no date by which to tell the older from the newer. */
const UNDATED = ["bundle", "csr"];

const goesBack = ({ scenario }, { parts, replaced }) =>
  parts.some((part, index) => scenario.goesBack(part, replaced.parts[index]));

const isUndated = ({ parts }) => parts.every(({ format }) => UNDATED.includes(format));

/** On AWS even the second look at a source can be stale. */
function readStaleSource(history, publication) {
  const source = sourceOf(history.scenario, publication.destination);
  const reads = callsBefore(history, publication, source).filter(({ operation }) => operation === "GetSecretValue");
  return reads.at(-1)?.fault === "stale";
}

/** Its host's drop lacked a delivery when the replica last read it. */
function readLaggingDrop(history, publication) {
  const { scenario, changes } = history;
  const lastRead = callsBefore(history, publication, scenario.source).at(-1);
  const countFor = (isCounted) => changes.filter(isCounted).length;
  const seen = countFor(({ by, step }) => by.host === publication.by.host && step < lastRead.step);
  const seenElsewhere = countFor(({ by, step }) => by.host !== publication.by.host && step < publication.step);
  return scenario.source.store === "drops" && seen < seenElsewhere;
}

/** The ways that no protocol can close, given what the stores offer. The long run counts each. */
const WAYS = {
  "a race, a late import or a stale read on a certificate service": (history, one) =>
    SERVICES.includes(one.destination.store) && wasRaced(history, one),
  "a write to GCP or Azure landed after it was given up": (history, one) => one.isLate && wasRaced(history, one),
  "a race on GCP or Azure": wasRaced,
  "a bundle or request from a drop that lags": (history, one) => isUndated(one) && readLaggingDrop(history, one),
  "a bundle or request from two stale reads of AWS": (history, one) =>
    isUndated(one) && !one.destination.inPlace && readStaleSource(history, one),
};

/** Undefined for a way that is not allowed. */
export const wayOf = (history, publication) => Object.keys(WAYS).find((way) => WAYS[way](history, publication));

/** A pass takes out what a rollback has put on hold, where the command did not get that far. */
const finishesRollback = (history, { step, replaced }) =>
  commandOf(history, "rollback")?.startedAt < step && containsBad(history.scenario, replaced.parts);

/** An operator's rollback goes back on purpose, and so does the undoing of a job's delivery. */
export const setbacksOf = (history) =>
  publicationsOf(history).filter(
    (one) => one.by.daemon && !one.destination.hasJob && goesBack(history, one) && !finishesRollback(history, one),
  );

export const GOING_BACK = {
  "no appended CA is lost where the store can prevent it": (history) =>
    setbacksOf(history)
      .filter((one) => one.destination.inPlace && !wasRaced(history, one))
      .map(at),

  "a field that a race has hidden is reported": (history) =>
    publicationsOf(history)
      .filter((one) => !one.isLate && dropsNeighbour(one))
      .filter((one) => {
        const outcome = outcomeAfter(history, one, one.destination);
        return outcome && !/overtook|may have hidden/.test(outcome.message);
      })
      .map(at),

  "no whole value goes back": (history) =>
    setbacksOf(history)
      .filter((one) => !one.destination.inPlace && !isSplitPart(one.destination) && !wayOf(history, one))
      .map(at),
};
