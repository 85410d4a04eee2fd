// What the daemon does without being asked for a pass, and what a webhook's answer promises.
import { acceptedOf, hostsOf, stateAt, survivorsOf } from "../history.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { sourceOf } from "../scenarios/source.ts";
import { canBeStale, HOSTS, isWatched, labelOf } from "../stores.ts";

const wasStored = (history, destination, delivered, step) =>
  acceptedOf(history, destination).some(
    (state) =>
      state.step <= step &&
      partsOf(destination, state.value).every((part) => history.scenario.includes(part, delivered)),
  );

/**
 * In place, a job can overwrite its own delivery while its request waits. The 200 is then about the later
 * delivery: that one was accepted, or else the secret had the accepted parts again.
 */
function answersLaterDelivery(history, destination, { askedAt, step }) {
  if (!destination.hasJob) return false;
  const states = history.stored.get(destination).filter((state) => state.step > askedAt && state.step <= step);
  const later = states.findIndex(({ by }) => !by);
  const textOf = ({ value }) => JSON.stringify(partsOf(destination, value));
  const accepted = history.accepted
    .get(destination)
    .filter((mark) => mark.step <= step)
    .map(textOf);
  return later >= 0 && states.slice(later).some((state) => accepted.includes(textOf(state)));
}

export const TRIGGERS = {
  "a run that failed is retried until it succeeds": (history) => {
    const { results, lines, faultlessFrom } = history;
    const survivors = survivorsOf(history);
    const follows = (failure) => (later) =>
      later.by === failure.by &&
      later.sync === failure.sync &&
      later.step > failure.step &&
      later.step <= faultlessFrom;
    // A run that a prefetch serves makes no call, and so can end in the same step as the one before it.
    const isRunAgain = (failure) =>
      results.slice(results.indexOf(failure) + 1).some(follows({ ...failure, step: failure.step - 1 }));
    const cleared = lines.filter(({ event }) => event === "cleared");
    return results
      .filter(
        ({ by, destinations }) => survivors.includes(by) && destinations.some(({ outcome }) => outcome === "failed"),
      )
      .filter((failure) => !isRunAgain(failure) && !cleared.some(follows(failure)))
      .map(({ step }) => `step ${step}`);
  },

  "each sync runs on every replica or, with shards, on one": (history) => {
    const { config, isSharded } = history.scenario;
    const names = config.syncs.map(({ name }) => name).filter((name) => !name.includes("{"));
    return names.filter((name) => hostsOf(history, name).size !== (isSharded ? 1 : HOSTS.length));
  },

  "each replica reads a watched source after its last change": (history) => {
    const { scenario, changes, steps, faultlessFrom } = history;
    const reads = steps.slice(0, faultlessFrom).filter(({ write }) => !write);
    return scenario.destinations.flatMap((destination) => {
      const source = sourceOf(scenario, destination);
      if (!isWatched({ ...scenario, source })) return [];
      return survivorsOf(history)
        .filter(({ host }) => !scenario.isSharded || hostsOf(history, destination.sync).has(host))
        .flatMap((replica) => changes.findLast(({ by, name }) => by === replica && name === source.name) ?? [])
        .filter(
          (change) =>
            !reads.some(({ by, name, step }) => by === change.by && name === source.name && step > change.step),
        )
        .map(({ step }) => `step ${step}`);
    });
  },

  "a new namespace is filled without waiting for a pass": (history) => {
    const { scenario, faultlessFrom } = history;
    if (!scenario.hasNamespaces) return [];
    return scenario.destinations.filter((one) => !stateAt(history, one, faultlessFrom).value).map(labelOf);
  },

  // Where a read can be stale, only a `sourceVersion` tells the daemon what was delivered.
  "a webhook's 200 means that what was delivered before it has been stored": (history) => {
    const { replies, scenario, certificates } = history;
    return (
      replies
        // Until ACM lists two copies, each replica stores in its own, and the history follows only the first.
        .filter(({ step }) => certificates.filter((copy) => copy.step <= step).length < 2)
        .filter(({ status, json }) => status === 200 && (json.sourceVersion || !canBeStale(scenario.source.store)))
        .flatMap((reply) => {
          const lacking = scenario.destinations.filter(
            (one) =>
              !wasStored(history, one, reply.delivered, reply.step) && !answersLaterDelivery(history, one, reply),
          );
          return lacking.map((one) => `step ${reply.step}, ${labelOf(one)}`);
        })
    );
  },

  "every webhook is answered, unless its process dies": (history) =>
    history.steps
      .filter(({ isWebhook, by }) => isWebhook && survivorsOf(history).includes(by))
      .filter(({ step }) => !history.replies.some(({ askedAt }) => askedAt === step))
      .map(({ step }) => `step ${step}`),
};
