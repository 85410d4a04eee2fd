// What the outbox holds, and what the receiver hears.
import { at, publicationsOf } from "../history.ts";
import { RENEWALS, renewalsIn } from "../material.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { HOSTS, labelOf, lacksSwap } from "../world.ts";

const textsOf = (destination, { value }) => JSON.stringify(partsOf(destination, value));

function holdsLeaf({ parts }, sha256) {
  const age = RENEWALS.findIndex((leaf) => leaf.sha256 === sha256);
  return parts.every(({ format, text }) => renewalsIn(format, text).includes(age));
}

/** Read afterwards, a write may be known only by a later version with the same values, such as a neighbour's. */
function tellsOf({ held }, { data, step }, publication) {
  const { destination } = publication;
  if (data.secret !== labelOf(destination) || step < publication.step) return false;
  // The history has no number for a neighbour's version of a file.
  if (destination.store === "file" && destination.isShared) return holdsLeaf(publication, data.sha256);
  const named = held.get(destination).findLast(({ version }) => version === data.version);
  return named !== undefined && textsOf(destination, named) === textsOf(destination, publication);
}

/** The outbox had an intent for this very write, or a summary that stands for all of its process's writes. */
function wasRecorded({ outboxes }, { destination, replaced, step, isLate }) {
  // A write can land on another version than it meant to replace, and a file that an outsider wrote has no number yet.
  const isOnAnyBase = lacksSwap(destination.store) || destination.store === "file";
  const isItsIntent = ({ store, name, base }) =>
    labelOf({ store, name }) === labelOf(destination) &&
    (isOnAnyBase || base === (replaced.value === undefined ? undefined : replaced.version));
  const earlier = outboxes.filter((state) => state.step < step);
  // A write that was given up can land at any time after it was recorded.
  const states = isLate ? earlier : earlier.slice(-1);
  return states.some(({ intents, owed }) => intents.some(isItsIntent) || owed.some(({ until }) => until));
}

/** After a stale read, an intent is recorded for a value that is there already, and is then found to have landed. */
function followsStaleRead({ held, steps }, { data, step }) {
  const [destination, states] = [...held].find(([one]) => labelOf(one) === data.secret);
  const wasStale = steps.slice(0, step).some(({ name, fault }) => name === destination.name && fault === "stale");
  return wasStale && states.some((state) => state.version === data.version && state.step <= step);
}

/** On AWS a staged version whose label was never moved stays in the history, where it passes for one that was current. */
function namesStagedVersion({ held, steps }, { data, step }) {
  const [destination, states] = [...held].find(([one]) => labelOf(one) === data.secret);
  const isPut = ({ name, operation }) => name === destination.name && operation === "PutSecretValue";
  const changedNothing = (put) => !states.some((state) => state.step === put.step);
  return (
    steps.slice(0, step).filter(isPut).some(changedNothing) && !states.some(({ version }) => version === data.version)
  );
}

const warningsOf = ({ lines }) => lines.filter(({ code }) => code === "outbox_failed");
const lostRecords = (history) => warningsOf(history).some(({ msg }) => /no room|at the same time/.test(msg));

/** Without a compare-and-swap, a save that lands late replaces what was saved meanwhile. */
const wasSavedLate = ({ outboxes, scenario }) =>
  lacksSwap(scenario.outbox.store) && outboxes.some(({ isLate }) => isLate);

/** The writes that no summary is left to stand for. Each stands for as many earlier writes as it counts. */
function beyondSummaries({ notices }, publications) {
  const summaries = new Map(notices.filter(({ data }) => data.event === "summary").map((one) => [one.id, one]));
  let left = publications;
  for (const { data, step } of summaries.values()) {
    const covered = left.filter((one) => one.step <= step).slice(0, data.atLeast ? Infinity : data.count);
    left = left.filter((one) => !covered.includes(one));
  }
  return left;
}

export const ANNOUNCEMENTS = {
  "a write is recorded in the outbox first, unless the outbox is reported to fail": (history) => {
    if (!history.scenario.outbox || lostRecords(history) || wasSavedLate(history)) return [];
    return publicationsOf(history)
      .filter((one) => !wasRecorded(history, one))
      .filter((one) => !warningsOf(history).some(({ by, step }) => by === one.by && step <= one.step))
      .map(at);
  },

  "every recorded write is announced, singly or in a summary": (history) => {
    if (!history.scenario.outbox || lostRecords(history) || wasSavedLate(history)) return [];
    const untold = publicationsOf(history)
      .filter((one) => wasRecorded(history, one))
      .filter((one) => !history.notices.some((notice) => tellsOf(history, notice, one)));
    return beyondSummaries(history, untold).map(at);
  },

  "nothing is announced that did not happen": (history) => {
    const publications = history.notices.length ? publicationsOf(history) : [];
    function isTrue(notice) {
      if (notice.data.event === "written") {
        const isExcused = followsStaleRead(history, notice) || namesStagedVersion(history, notice);
        return isExcused || publications.some((one) => tellsOf(history, notice, one));
      }
      const made = publications.filter(({ step }) => step <= notice.step).length;
      // What was merged into an entry of no process is counted again at each save of the process that owed it.
      if (history.outboxes.some(({ owed }) => owed.some(({ by }) => !by))) return made > 0;
      // Two replicas can each confirm the same write, and their summaries are added up.
      return notice.data.count <= HOSTS.length * made;
    }
    return history.notices.filter((notice) => !isTrue(notice)).map(({ step, data }) => `step ${step}, ${data.msg}`);
  },

  "the outbox stays within its store's size limit": ({ outboxes, scenario }) =>
    outboxes.filter(({ text }) => text.length > scenario.outbox.maxBytes).map(({ step }) => `step ${step}`),
};
