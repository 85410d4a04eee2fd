// What the receiver is told. These read nothing of the outbox but its size.
import { acceptedOf, at, destinationNamed, hasVersion, survivorsOf } from "../history.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { labelOf } from "../stores.ts";

const textOf = (destination, { value }) => JSON.stringify(partsOf(destination, value));

/** Each version with new material that certcanon published or, in place, accepted. */
function newsOf(history) {
  return history.scenario.destinations.flatMap((destination) => {
    const states = acceptedOf(history, destination);
    // The first state is what was there at the start, or what a pass in place found with no mark.
    return states
      .filter((state, index) => index > 0 && state.by && state.value)
      .filter((state) => !destination.inPlace || states[states.indexOf(state) - 1].version)
      .filter((state) => textOf(destination, state) !== textOf(destination, states[states.indexOf(state) - 1]))
      .map((state) => ({ ...state, destination }));
  });
}

/** The states, up to the notification's own step, that have the version and the leaf that it names. */
function statesNamedBy(history, { data, step }) {
  const destination = destinationNamed(history, data);
  const { leaves, renewalsOf } = history.scenario;
  const age = leaves.findIndex(({ sha256 }) => sha256 === data.sha256);
  const hasLeaf = ({ value }) =>
    !data.sha256 || partsOf(destination, value).every((part) => renewalsOf(part).includes(age));
  return history.stored
    .get(destination)
    .filter((state) => state.step <= step && hasVersion(destination, state, data.version) && hasLeaf(state));
}

/** Where the outbox had no room for details, a notification names only a sync, or none. It stands for the writes so far. */
const standsFor = ({ data, step }, news) =>
  !data.secret && step >= news.step && [undefined, news.destination.sync ?? data.sync].includes(data.sync);

function isAnnounced(history, news) {
  const { destination } = news;
  if (history.notices.some((notice) => standsFor(notice, news))) return true;
  const since = acceptedOf(history, destination).filter(({ step }) => step >= news.step);
  const texts = since.map((state) => textOf(destination, state));
  return history.notices
    .filter(({ data, step }) => step >= news.step && destinationNamed(history, data) === destination)
    .flatMap((notice) => statesNamedBy(history, notice))
    .some((state) => texts.includes(textOf(destination, state)));
}

/** A certificate is written even if the outbox cannot be. Its notification is then in one process's memory only. */
function diedWithoutOutbox(history, { by }) {
  const hasFailed = history.lines.some((line) => line.by === by && line.code === "outbox_failed");
  return hasFailed && !survivorsOf(history).includes(by);
}

export const ANNOUNCEMENTS = {
  "every accepted version is announced, or a later one is": (history) =>
    (history.scenario.outbox ? newsOf(history) : [])
      .filter((news) => !isAnnounced(history, news) && !diedWithoutOutbox(history, news))
      .map(at),

  "no version is announced that was never current": (history) =>
    history.notices

      .filter((notice) => notice.data.secret && !statesNamedBy(history, notice).length)
      .map(({ step, data }) => `step ${step}, ${data.msg}`),

  "the outbox stays within its store's size limit": ({ outboxes, scenario }) =>
    outboxes
      .filter(({ text }) => text.length > scenario.outbox.maxBytes)
      .map(({ step }) => `step ${step}, ${labelOf(scenario.outbox)}`),
};
