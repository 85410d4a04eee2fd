// When a destination may get older material than it had.
import {
  acceptedOf,
  at,
  callsBefore,
  commandOf,
  isWrittenByLeafSync,
  outcomeAfter,
  publicationsOf,
  wasRaced,
  writesInto,
} from "../history.ts";
import { isSplitPart, partsOf } from "../scenarios/destinations.ts";
import { containsBad } from "../scenarios/holds.ts";
import { ageOf } from "../scenarios/in-place.ts";
import { sourceOf } from "../scenarios/source.ts";
import { labelOf, SERVICES } from "../stores.ts";
import { acceptedAge, crossesMark, isForced, isValidAt } from "./in-place.ts";
import { dropsNeighbour } from "./values.ts";

/** These have no date by which to tell the older from the newer. */
const UNDATED = ["bundle", "csr"];

export const goesBack = ({ scenario }, { parts, replaced }) =>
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

/** A pass finishes a rollback that was cut off: from the bad renewal to what some destination had just before it. */
function finishesRollback(history, { step, parts, replaced }) {
  const { scenario, steps } = history;
  const command = commandOf(history, "rollback");
  const hasBegun = command && steps.slice(0, step).some(({ by, write }) => by === command && write);
  if (!hasBegun || !containsBad(scenario, replaced.parts)) return false;
  const targets = scenario.destinations.flatMap((destination) => {
    const states = acceptedOf(history, destination).filter((state) => state.step < step);
    const ages = states.flatMap(({ value }) => partsOf(destination, value).flatMap(scenario.renewalsOf));
    return ages.findLast((age) => age < scenario.rollback.bad) ?? [];
  });
  return targets.some((age) => parts.every((part) => scenario.renewalsOf(part).includes(age)));
}

/** A delivery that is half done or early gives way to the accepted material, or to newer. */
function undoesDelivery(history, one) {
  const { destination, value, replaced } = one;
  if (!destination.hasJob) return false;
  const age = ageOf(destination, replaced.value);
  const isUnfit = age === undefined || !isValidAt(age, one);
  return isUnfit && (ageOf(destination, value) >= acceptedAge(history, one) || crossesMark(history, one));
}

const isIntended = (history, one) =>
  finishesRollback(history, one) || undoesDelivery(history, one) || isForced(history, one);

/** What a daemon took back that it should not have. What an operator's command does is judged by other invariants. */
export const setbacksOf = (history) =>
  publicationsOf(history).filter((one) => one.by.daemon && goesBack(history, one) && !isIntended(history, one));

/** What the run that made this write said of the secret. Undefined if its process died first. */
const outcomeOfWrite = ({ results }, { by, step, destination }) =>
  results
    .filter((result) => result.by === by && result.step >= step)
    .flatMap(({ destinations }) => destinations)
    .find(({ secret }) => secret === labelOf(destination));

const reportsRace = (outcome) => /overtook|may have hidden/.test(outcome.message);

/** It was accepted later, or something newer was. */
function isTakenUp(history, { destination, step, replaced }) {
  const hasIt = ({ value }) => !goesBack(history, { parts: partsOf(destination, value), replaced });
  const marks = history.accepted.get(destination);
  return marks.some((mark) => mark.step > step && hasIt(mark));
}

export const GOING_BACK = {
  "no appended CA or renewal is undone where the store can prevent it": (history) =>
    setbacksOf(history)
      .filter((one) => one.destination.inPlace && !wasRaced(history, one))
      .map(at),

  "a hidden CA or renewal is taken up, or else reported": (history) =>
    writesInto(history)
      .filter((one) => one.destination.inPlace && wasRaced(history, one) && goesBack(history, one))
      .filter((one) => one.by.daemon && !isIntended(history, one) && !isTakenUp(history, one))
      .filter((one) => {
        const outcome = !one.isLate && outcomeOfWrite(history, one);
        return outcome && !reportsRace(outcome);
      })
      .map(at),

  "a hidden field is reported": (history) =>
    publicationsOf(history)
      .filter((one) => !one.isLate && dropsNeighbour(one) && !isWrittenByLeafSync(history, one))
      .filter((one) => {
        const outcome = outcomeAfter(history, one, one.destination);
        return outcome && !reportsRace(outcome);
      })
      .map(at),

  "no whole value goes back": (history) =>
    setbacksOf(history)
      .filter((one) => !one.destination.inPlace && !isSplitPart(one.destination) && !wayOf(history, one))
      .map(at),
};
