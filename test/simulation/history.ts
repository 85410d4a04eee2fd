// Questions about a schedule's history that several invariants ask.
import { partsOf } from "./scenarios/destinations.ts";
import { labelOf, lacksSwap, SERVICES } from "./stores.ts";

/** Every value that certcanon made current, with its `parts` and the state that it `replaced`, whichever sync wrote it. */
export const writesInto = ({ stored }) =>
  [...stored].flatMap(([destination, states]) =>
    states
      .map((state) => ({ ...state, parts: partsOf(destination, state.value) }))
      .flatMap((state, index, all) => (state.by ? { ...state, destination, replaced: all[index - 1] } : [])),
  );

/** The same, each only for the destination whose sync wrote it. */
export const publicationsOf = (history) => writesInto(history).filter((one) => !isOtherSyncs(history, one));

/** Where two syncs own fields of one secret, a write that was meant to change only the other's fields is the other's. */
function isOtherSyncs(history, publication) {
  const changed = sharersChangedBy(history, publication);
  return changed.length > 0 && !changed.includes(publication.destination);
}

/** Only the leaf's sync changes two syncs' fields in one write. */
export const isWrittenByLeafSync = (history, publication) =>
  sharersChangedBy(history, publication).length > 1 && publication.parts.every(({ format }) => format === "bundle");

function sharersChangedBy(history, publication) {
  const { destination, value, replaced } = publication;
  const sharers = history.scenario.destinations.filter((one) => labelOf(one) === labelOf(destination));
  if (sharers.length === 1) return [];
  const base = lacksSwap(destination.store)
    ? stateAt(history, destination, lastLookBefore(history, publication).step)
    : replaced;
  return sharers.filter((one) => JSON.stringify(partsOf(one, value)) !== JSON.stringify(partsOf(one, base.value)));
}

/** What a reader of the destination gets: its values or, in place, those of its accepted versions. */
export const acceptedOf = ({ stored, accepted }, destination) => accepted.get(destination) ?? stored.get(destination);

/** The history has no number for a file that another program wrote, since it gets one only when it is archived. */
export const hasVersion = ({ store, isShared }, state, version) =>
  state.version === version || (store === "file" && isShared && !state.by);

/** Takes a log line or a notification. */
export const destinationNamed = ({ scenario }, { secret, sync }) =>
  scenario.destinations.find((one) => labelOf(one) === secret && (one.sync ?? sync) === sync);

/** The process of the command that has this word among its arguments, if an operator ran one. */
export const commandOf = ({ commands }, word) => commands.find(({ argv }) => argv.includes(word));

export const at = ({ step, destination }) => `step ${step}, ${labelOf(destination)}`;

export const stateAt = ({ stored }, destination, step) =>
  stored.get(destination).findLast((state) => state.step <= step);

/** The calls about a secret that a replica had made before this step. */
export const callsBefore = ({ steps }, { by, step }, { name }) =>
  steps.slice(0, step - 1).filter((call) => call.by === by && call.name === name);

/** The processes that were alive when the faults ended. */
export function survivorsOf({ steps }) {
  const lastOnHost = new Map(steps.filter(({ by, isLate }) => by?.daemon && !isLate).map(({ by }) => [by.host, by]));
  return [...lastOnHost.values()];
}

/** A pattern that cannot be listed has a result of its own, apart from those of its matches. */
const isOfListing = ({ sync }) => sync.includes("{");

/** The result of the run that made this write; undefined if its process died first. */
export const resultAfter = ({ results }, { by, step, destination }) =>
  results.find(
    (result) =>
      result.by === by &&
      result.step >= step &&
      !isOfListing(result) &&
      (destination.sync ?? result.sync) === result.sync &&
      result.destinations.some(({ secret }) => secret === labelOf(destination)),
  );

export const outcomeAfter = (history, moment, destination) =>
  resultAfter(history, moment)?.destinations.find(({ secret }) => secret === labelOf(destination));

const lastOf = (calls, wanted) => calls.findLast(({ operation }) => operation === wanted);

/** A write to Key Vault lists the versions and then reads. One to Google asks for the next version by its number. */
function lastLookBefore(history, { by, sentAt, destination }) {
  const calls = callsBefore(history, { by, step: sentAt + 1 }, destination).filter((call) => !call.isLate);
  if (destination.store !== "azure") return calls.findLast(({ isByNumber }) => isByNumber);
  return lastOf(calls.slice(0, calls.indexOf(lastOf(calls, "GetSecret"))), "ListSecretVersions");
}

/** Without a compare-and-swap, nothing can stop a write once the last look that cannot be stale is over. A certificate service has no such look. */
export function wasRaced(history, publication) {
  const { destination, replaced, isLate } = publication;
  if (SERVICES.includes(destination.store)) {
    const calls = callsBefore(history, publication, destination).filter((call) => !call.isLate);
    const look = lastOf(calls, "GetCertificate");
    return isLate || look?.fault === "stale" || replaced.step > look?.step;
  }
  return lacksSwap(destination.store) && (isLate || replaced.step > lastLookBefore(history, publication)?.step);
}

/** The hosts on which a sync runs: both, or with shards one. */
export const hostsOf = ({ results }, sync) =>
  new Set(results.filter((one) => one.sync === sync).map(({ by }) => by.host));

/** The schedule, step by step, with what was logged at each. */
export function traceOf(history) {
  const { scenario, steps, lines, replies } = history;
  const describe = (destination, { value, version }) =>
    `version ${version}: ${partsOf(destination, value).map(scenario.describe).join(" and ")}`;
  const rows = [`${scenario.name} ${JSON.stringify(scenario.config)}`];
  for (const { step, time, by, label, fault, isLate } of steps) {
    const notes = [fault, isLate && "late"].filter(Boolean).map((note) => ` (${note})`);
    rows.push(`${step}. ${(time / 1000).toFixed(2)} s ${by ? `${by.host}: ` : ""}${label}${notes.join("")}`);
    const isNow = (entry) => entry.step === step;
    for (const [destination, states] of history.stored) {
      for (const state of states.filter(isNow))
        rows.push(`     ${labelOf(destination)} has ${describe(destination, state)}`);
    }
    for (const { event, code, msg } of lines.filter(isNow)) rows.push(`     ${code ?? event}: ${msg}`);
    for (const { data } of history.notices.filter(isNow)) rows.push(`     the receiver takes: ${data.msg}`);
    for (const [destination, marks] of history.accepted) {
      for (const mark of marks.filter(isNow)) rows.push(`     the mark names ${describe(destination, mark)}`);
    }
    for (const { status } of history.exits.filter(isNow)) rows.push(`     exits with ${status}`);
    for (const { status } of replies.filter(isNow)) rows.push(`     the webhook answers ${status}`);
  }
  return rows.join("\n");
}
