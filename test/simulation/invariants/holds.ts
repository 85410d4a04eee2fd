// After `rollback`, what was taken back stays out.
import { at, commandOf, publicationsOf, wasRaced } from "../history.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { containsBad } from "../scenarios/holds.ts";

/** The writes of the bad renewal that came after the marks of a rollback that reported success. */
export function returnsOf(history) {
  const marking = history.lines.find(({ event }) => event === "held");
  if (!marking || history.exits[0].status !== 0) return [];
  const [{ step: endedAt }] = history.exits;
  return publicationsOf(history)
    .filter(({ step, parts }) => step > marking.step && containsBad(history.scenario, parts))
    .filter(
      ({ step, destination }) => !history.stored.get(destination).some(isRollbackAfter(step, endedAt, marking.by)),
    )
    .map((one) => ({ ...one, markedAt: marking.step }));
}

const isRollbackAfter = (from, to, command) => (state) => state.by === command && state.step > from && state.step <= to;

/** The calls about destinations that the run had made before this write. */
function callsOfRun({ steps, results, scenario }, { by, step }) {
  const from = results.findLast((result) => result.by === by && result.step < step)?.step ?? 0;
  const names = scenario.destinations.map(({ name }) => name);
  return steps.slice(from, step).filter((call) => call.by === by && names.includes(call.name));
}

const WAYS = {
  "a race or a late write": (history, one) => one.isLate || wasRaced(history, one),
  "a run that was under way when the marks were placed": (history, one) =>
    callsOfRun(history, one)[0].step < one.markedAt,
  "a look at the mark that was stale": (history, one) =>
    callsOfRun(history, one).some(({ fault }) => fault === "stale"),
};

/** Undefined for a way that is not allowed. */
export const wayPastHold = (history, publication) => Object.keys(WAYS).find((way) => WAYS[way](history, publication));

export const HOLDS = {
  "a rollback goes only to material that was once current": (history) => {
    const { scenario, stored } = history;
    const agesBefore = (step) =>
      [...stored].flatMap(([destination, states]) =>
        states
          .filter((state) => state.step < step)
          .flatMap(({ value }) => partsOf(destination, value).flatMap(scenario.renewalsOf)),
      );
    return publicationsOf(history)
      .filter(({ by }) => by === commandOf(history, "rollback"))
      .filter(({ step, parts }) => !parts.flatMap(scenario.renewalsOf).every((age) => agesBefore(step).includes(age)))
      .map(at);
  },

  "what a rollback has put on hold is not written again": (history) =>
    returnsOf(history)
      .filter((one) => !wayPastHold(history, one))
      .map(at),
};
