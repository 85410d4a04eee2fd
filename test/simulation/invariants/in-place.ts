// A secret that a job writes, and the mark on its accepted version.
import { at, commandOf, publicationsOf, stateAt, wasContended, wasRaced } from "../history.ts";
import { EARLY, RENEWALS, VALID_AFTER_MS } from "../material.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { ageOf, FORCED, isCanonicalPart } from "../scenarios/in-place.ts";
import { labelOf, lacksSwap } from "../stores.ts";

const FIVE_MINUTES_MS = 300_000;

const withJobs = (history) => history.scenario.destinations.filter((one) => one.hasJob && !hasLostTag(history, one));

/** Key Vault replaces a version's tags as a whole, so where two syncs share a secret, a replica can erase the other's mark. */
function hasLostTag(history, destination) {
  if (destination.store !== "azure" || !destination.markPart) return false;
  const placeOf = (mark) => history.stored.get(destination).findIndex(({ version }) => version === mark.version);
  const places = history.accepted.get(destination).map(placeOf);
  return places.some((place, index) => place < places[index - 1]) && wasContended(history, destination);
}

const textOf = (destination, value) => JSON.stringify(partsOf(destination, value));

/** Each state of a mark, with its `age` and the state that it `replaced`. */
const marksOf = (history) =>
  withJobs(history).flatMap((destination) => {
    const marks = history.accepted.get(destination).map((mark) => ({ ...mark, age: ageOf(destination, mark.value) }));
    return marks.map((mark, index) => ({ ...mark, destination, replaced: marks[index - 1] }));
  });

const writesOf = (history) =>
  publicationsOf(history)
    .filter(({ destination }) => withJobs(history).includes(destination))
    .map((one) => ({ ...one, age: ageOf(one.destination, one.value) }));

/** A daemon may finish what a command began. */
const follows = (history, { step }, word) => commandOf(history, word)?.startedAt < step;
const isForced = (history, one) => one.age === FORCED && follows(history, one, "--force");
const isRolledBack = (history, one) =>
  one.age === history.scenario.rollback?.bad - 1 && follows(history, one, "rollback");
const isValidAt = (age, { time }) => age !== EARLY || time >= VALID_AFTER_MS;

/** The age of what was accepted when this write was made. */
const acceptedAge = ({ accepted }, { destination, step }) =>
  ageOf(destination, accepted.get(destination).findLast((mark) => mark.step < step)?.value);

/** The job has written the certificate of a renewal, and its key is missing or still the old one. */
function isHalfDone({ destination, replaced }) {
  const [{ text }] = replaced.parts;
  const hasNewLeaf = RENEWALS.slice(1).some(({ formats }) => formats.fullchain === text);
  return hasNewLeaf && ageOf(destination, replaced.value) === undefined && replaced.parts.every(isPem);
}

const isPem = ({ text }) => text.includes("-----BEGIN");

/** When the job wrote the parts that this write replaced. Others' fields may have changed since. */
function deliveredAt({ stored }, { destination, replaced }) {
  const states = stored.get(destination).filter(({ step }) => step <= replaced.step);
  const isOther = ({ value }) => textOf(destination, value) !== textOf(destination, replaced.value);
  return states[states.findLastIndex(isOther) + 1].time;
}

/** Whether the command did its work, as far as an operator can tell. */
function hasForced(history, destination) {
  const command = commandOf(history, "--force");
  if (command?.status !== 0) return false;
  // The mark keeps one delivery. A renewal that was under way when the bad one came takes that place.
  const { step: deliveredAt } = history.stored
    .get(destination)
    .find(({ value }) => ageOf(destination, value) === FORCED);
  if (
    writesOf(history).some(
      ({ step, age, ...one }) => step > deliveredAt && age > acceptedAge(history, { ...one, step }),
    )
  )
    return false;
  const wasStale = history.steps.some(({ by, fault }) => by === command && fault === "stale");
  return !wasStale || history.lines.some(({ by, event }) => by === command && event === "written");
}

/** Without compare-and-swap, the first pass marks the bytes that it found before it makes them canonical. */
const isProvisional = (history, one) =>
  lacksSwap(one.destination.store) && !one.destination.entry.adopt && hasFirstBytes(history, one);

function hasFirstBytes({ accepted }, { destination, value }) {
  const [first] = accepted.get(destination);
  return first !== undefined && textOf(destination, first.value) === textOf(destination, value);
}

export const IN_PLACE = {
  "the mark names only material that passed the guards or was forced": (history) =>
    marksOf(history)
      .filter((mark) => !isForced(history, mark) && !isRolledBack(history, mark))
      .filter((mark) => !(mark.age >= Math.max(mark.replaced?.age ?? 0, 0) && isValidAt(mark.age, mark)))
      .map(at),

  "the accepted bytes change only with their meaning": (history) =>
    marksOf(history)
      .filter(
        ({ age, replaced, destination }) =>
          age !== undefined && age === replaced?.age && !isProvisional(history, { ...replaced, destination }),
      )
      .filter(({ destination, value, replaced }) => textOf(destination, value) !== textOf(destination, replaced.value))
      .map(at),

  "only adopted bytes are accepted or published without being canonical": (history) =>
    [...marksOf(history), ...writesOf(history)]
      .filter((one) => !isProvisional(history, one) && !(one.destination.entry.adopt && hasFirstBytes(history, one)))
      .filter(({ destination, value }) => !partsOf(destination, value).every(isCanonicalPart))
      .map(at),

  // What a race hides must still be accepted in the end: see "one pass without faults stores the newest good material".
  "no good renewal is undone where the store can prevent it": (history) =>
    writesOf(history)
      .filter((one) => !isForced(history, one) && !isRolledBack(history, one) && !wasRaced(history, one))
      .filter((one) => {
        const replacedAge = ageOf(one.destination, one.replaced.value);
        return one.age < acceptedAge(history, one) || (one.age < replacedAge && isValidAt(replacedAge, one));
      })
      .map(at),

  "a renewal that certcanon published is accepted in the end, or a later one is": (history) =>
    writesOf(history)
      .filter(
        ({ destination, age }) =>
          !history.commands.length && age > ageOf(destination, history.settled.get(destination)),
      )
      .map(at),

  "a delivery that may be half done is left for five minutes": (history) =>
    writesOf(history)
      .filter((one) => one.by.daemon && isHalfDone(one) && !wasRaced(history, one))
      .filter(
        (one) => one.age <= acceptedAge(history, one) && one.time - deliveredAt(history, one) < FIVE_MINUTES_MS - 1000,
      )
      .map(at),

  "in the end the secret contains the accepted bytes": (history) =>
    withJobs(history)
      .filter((one) => textOf(one, history.settled.get(one)) !== textOf(one, history.accepted.get(one).at(-1)?.value))
      .map(labelOf),

  "a forced delivery stays": (history) =>
    withJobs(history)
      .filter((one) => hasForced(history, one) && ageOf(one, history.settled.get(one)) !== FORCED)
      .filter((one) => !wasContended(history, one))
      .map(labelOf),

  "what was rolled back in place is undone when the job stores it again": (history) => {
    if (commandOf(history, "rollback")?.status !== 0) return [];
    const { step } = history.steps.find(({ isFix }) => isFix);
    return withJobs(history)
      .filter((one) => ageOf(one, stateAt(history, one, step - 1).value) === history.scenario.rollback.bad)
      .map(labelOf);
  },
};
