// A secret that a job writes, and the mark on its accepted version.
import { at, callsBefore, commandOf, publicationsOf, stateAt, wasRaced } from "../history.ts";
import { EARLY, RENEWALS, VALID_AFTER_MS } from "../material.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { ageOf, FORCED, isCanonicalPart } from "../scenarios/in-place.ts";
import { labelOf } from "../stores.ts";

const FIVE_MINUTES_MS = 300_000;

const withJobs = (history) => history.scenario.destinations.filter((one) => one.hasJob);

const textOf = (destination, value) => JSON.stringify(partsOf(destination, value));

/** Each state of a mark, with its `age` and the state that it `replaced`. */
const marksOf = (history) =>
  withJobs(history).flatMap((destination) => {
    const marks = history.accepted.get(destination).map((mark) => ({ ...mark, age: ageOf(destination, mark.value) }));
    return marks
      .map((mark, index) => ({ ...mark, destination, replaced: marks[index - 1] }))
      .filter((mark) => !isErasure(history, mark));
  });

const writesOf = (history) =>
  publicationsOf(history)
    .filter(({ destination }) => withJobs(history).includes(destination))
    .map((one) => ({ ...one, age: ageOf(one.destination, one.value) }));

/** A daemon may finish what a command began. */
const follows = (history, { step }, word) => commandOf(history, word)?.startedAt < step;
export const isForced = (history, one) =>
  one.destination.hasJob && ageOf(one.destination, one.value) === FORCED && follows(history, one, "--force");
const isFixed = ({ steps }, { step }) => steps.slice(0, step).some(({ isFix }) => isFix);
const isRolledBack = (history, one) =>
  one.age === history.scenario.rollback?.bad - 1 && follows(history, one, "rollback") && !isFixed(history, one);
export const isValidAt = (age, { time }) => age !== EARLY || time >= VALID_AFTER_MS;

/** The age of what was accepted when this write was made. */
export const acceptedAge = ({ accepted }, { destination, step }) =>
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

/** AWS has no read that cannot be stale, so even the command's second look may not show the delivery. */
function missedDelivery({ steps, lines }, command) {
  const reads = steps.filter(
    ({ by, store, operation }) => by === command && store === "aws" && operation === "GetSecretValue",
  );
  return reads.at(-1)?.fault === "stale" && !lines.some(({ by, event }) => by === command && event === "written");
}

/**
 * Key Vault replaces a version's tags as a whole. So a write of one sync's mark that crosses another process's write of
 * the other sync's takes that back to what it was before. Nothing may be lost by it.
 */
function isErasure({ steps, accepted }, { destination, by, operation, sentAt, step, version }) {
  if (destination.store !== "azure" || !destination.markPart || operation !== "UpdateSecret") return false;
  const look = steps.slice(0, sentAt).findLast((call) => call.by === by && call.operation === "ListSecretVersions");
  const isCrossed = steps.slice(look.step, step - 1).some((call) => call.operation === "UpdateSecret");
  const isEarlier = !version || accepted.get(destination).some((mark) => mark.step < step && mark.version === version);
  return isCrossed && isEarlier;
}

/**
 * Marks on Key Vault and Vault have no compare-and-swap. So another process can accept a renewal after a writer's last
 * look at the mark, and an undo then brings back the material before it. The next round must correct that.
 */
export function crossesMark(history, one) {
  const { destination, by, sentAt, step } = one;
  if (!["azure", "vault"].includes(destination.store) || !destination.hasJob) return false;
  const reads = callsBefore(history, { by, step: sentAt + 1 }, destination).filter(
    ({ operation, isByNumber }) => /^(Get|Read)Secret$/.test(operation) && !isByNumber,
  );
  // On Key Vault the last read is the write's own, which looks only at the version.
  const look = reads.at(destination.store === "azure" ? -2 : -1);
  const marks = history.accepted.get(destination);
  return marks.some((mark) => mark.by !== by && mark.step > look.step && mark.step < step);
}

/** Two first marks can cross there too. */
function foundNoMark({ steps }, marks, index) {
  const { by, sentAt } = marks[index];
  const look = steps
    .slice(0, sentAt)
    .findLast((call) => call.by === by && /^(ReadMetadata|ListSecretVersions)$/.test(call.operation));
  return !marks[index - 1]?.version || look?.step < marks[0].step;
}

/** Whether a pass that found no mark accepted these bytes. */
const hasFirstBytes = (history, { destination, value }) =>
  history.accepted
    .get(destination)
    .some(
      (mark, index, marks) =>
        textOf(destination, mark.value) === textOf(destination, value) && foundNoMark(history, marks, index),
    );

export const IN_PLACE = {
  "the mark names only material that passed the guards or was forced": (history) =>
    marksOf(history)
      .filter((mark) => !isForced(history, mark) && !isRolledBack(history, mark))
      .filter((mark) => !(mark.age >= Math.max(mark.replaced?.age ?? 0, 0) && isValidAt(mark.age, mark)))
      .map(at),

  "the accepted bytes change only with their meaning": (history) =>
    marksOf(history)
      .filter(({ age, replaced }) => age !== undefined && age === replaced?.age)
      .filter(({ destination, value, replaced }) => textOf(destination, value) !== textOf(destination, replaced.value))
      .map(at),

  "only adopted bytes are accepted or published without being canonical": (history) =>
    [...marksOf(history), ...writesOf(history)]
      .filter((one) => !(one.destination.entry.adopt && hasFirstBytes(history, one)))
      .filter(({ destination, value }) => !partsOf(destination, value).every(isCanonicalPart))
      .map(at),

  "nothing older than the accepted material is published where the store can prevent it": (history) =>
    writesOf(history)
      .filter((one) => !isForced(history, one) && !isRolledBack(history, one) && !wasRaced(history, one))
      .filter((one) => one.age < acceptedAge(history, one) && !crossesMark(history, one))
      .map(at),

  "a renewal that certcanon published is accepted in the end, or a later or forced one is": (history) =>
    writesOf(history)
      .filter(({ destination, age }) => {
        const last = { destination, value: history.settled.get(destination), step: history.idleFrom };
        return age > ageOf(destination, last.value) && !isForced(history, last);
      })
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

  "a forced delivery stays": (history) => {
    const command = commandOf(history, "--force");
    if (command?.status !== 0 || missedDelivery(history, command)) return [];
    return withJobs(history)
      .filter((one) => ageOf(one, history.settled.get(one)) !== FORCED)
      .map(labelOf);
  },

  // Kubernetes has none, and the mark's one copy may be of a renewal that was under way. The command then fails.
  "a refused delivery is kept for --force where the store has a history": ({ lines }) =>
    lines
      .filter(({ secret, msg }) => /no longer kept/.test(msg) && !secret.startsWith("kubernetes:"))
      .map(({ step }) => `step ${step}`),

  "what was rolled back in place is undone when the job stores it again": (history) => {
    if (commandOf(history, "rollback")?.status !== 0) return [];
    const { step } = history.steps.find(({ isFix }) => isFix);
    return withJobs(history)
      .filter((one) => ageOf(one, stateAt(history, one, step - 1).value) === history.scenario.rollback.bad)
      .map(labelOf);
  },
};
