// Questions about a schedule's history that several invariants ask.
import { partsOf } from "./scenarios/destinations.ts";
import { labelOf, lacksSwap, SERVICES } from "./stores.ts";

/** Every value that certcanon made current, with its `parts` and the state that it `replaced`. */
export function publicationsOf(history) {
  const publications = [];
  for (const [destination, states] of history.stored) {
    const withParts = states.map((state) => ({ ...state, parts: partsOf(destination, state.value) }));
    for (const [index, state] of withParts.entries()) {
      const publication = { ...state, destination, replaced: withParts[index - 1] };
      if (state.by && !isOtherSyncs(history, publication)) publications.push(publication);
    }
  }
  return publications;
}

/** Where two syncs own fields of one secret, a write that changes only the other's fields is the other's. */
function isOtherSyncs(history, publication) {
  const { destination, value, replaced } = publication;
  const changes = (one) => JSON.stringify(partsOf(one, value)) !== JSON.stringify(partsOf(one, replaced.value));
  const sharers = history.scenario.destinations.filter((one) => labelOf(one) === labelOf(destination));
  if (sharers.length === 1) return false;
  // One that was raced changes both, and the history cannot tell whose it is.
  return (!changes(destination) && sharers.some(changes)) || wasRaced(history, publication);
}

/** What a reader of the destination gets: its values or, in place, those of its accepted versions. */
export const acceptedOf = ({ stored, accepted }, destination) => accepted.get(destination) ?? stored.get(destination);

/** The history has no number for a file that another program wrote, since it gets one only when it is archived. */
export const hasVersion = ({ store, isShared }, state, version) =>
  state.version === version || (store === "file" && isShared);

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

/** Without a compare-and-swap, nothing can stop a write once the last look that cannot be stale is over. A certificate service has no such look. */
export function wasRaced(history, publication) {
  const { destination, replaced, isLate } = publication;
  const calls = callsBefore(history, publication, destination).filter((call) => !call.isLate);
  const last = (wanted, among = calls) => among.findLast(({ operation }) => operation === wanted);
  if (SERVICES.includes(destination.store)) {
    const look = last("GetCertificate");
    return isLate || look?.fault === "stale" || replaced.step > look?.step;
  }
  if (!lacksSwap(destination.store)) return false;
  // A write to Key Vault lists the versions and then reads. One to Google asks for the next version by its number.
  const lastLook =
    destination.store === "azure"
      ? last("ListSecretVersions", calls.slice(0, calls.indexOf(last("GetSecret"))))
      : calls.findLast(({ isByNumber }) => isByNumber);
  return isLate || replaced.step > lastLook?.step;
}

/** The writes that a store cannot make depend on an earlier read: values, or marks, or both. */
const UNCONDITIONAL = { gcp: ["AddSecretVersion"], azure: ["SetSecret", "UpdateSecret"], vault: ["PatchMetadata"] };

/**
 * Whether such a write to a secret in place landed after it was given up, or after another process had written since
 * its writer's last look. The note that would lead a later pass to what it hid may then be gone. A Lease prevents this.
 */
export function wasContended(history, destination) {
  const calls = history.steps.filter(({ store, name }) => store === destination.store && name === destination.name);
  const sharers = history.scenario.destinations.filter((one) => labelOf(one) === labelOf(destination));
  // A sync takes up only its own fields of what it hid.
  if (sharers.length > 1 && lacksSwap(destination.store)) {
    const writes = history.stored
      .get(destination)
      .map((state, index, states) => ({ ...state, replaced: states[index - 1] }));
    if (writes.some((one) => one.by && wasRaced(history, { ...one, destination }))) return true;
  }
  return calls.some(({ by, operation, isLate }, index) => {
    if (!UNCONDITIONAL[destination.store]?.includes(operation)) return false;
    const lastLook = calls.slice(0, index).findLastIndex((call) => call.by === by && !call.write);
    return isLate || calls.slice(lastLook + 1, index).some((call) => call.write && call.by !== by);
  });
}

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
