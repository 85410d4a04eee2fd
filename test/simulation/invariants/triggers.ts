// What the daemon does without being asked for a pass, and what a webhook's answer promises.
import { acceptedOf, stateAt, survivorsOf } from "../history.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { sourcesOf } from "../scenarios/source.ts";
import { canBeStale, isWatched, labelOf } from "../stores.ts";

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

  "each replica reads a watched source after its last change": (history) => {
    const { source, isSharded } = history.scenario;
    // A shard reads only the sources of its own syncs.
    if (!isWatched(history.scenario) || (isSharded && sourcesOf(history.scenario).length > 1)) return [];
    const calls = history.steps
      .slice(0, history.faultlessFrom)
      .filter(({ name, write }) => name === source.name && !write);
    return survivorsOf(history)
      .flatMap((replica) => history.changes.findLast(({ by, name }) => by === replica && name === source.name) ?? [])
      .filter((change) => !calls.some(({ by, step }) => by === change.by && step > change.step))
      .map(({ step }) => `step ${step}`);
  },

  "a new namespace is filled without waiting for a pass": (history) => {
    const { scenario, faultlessFrom } = history;
    if (!scenario.hasNamespaces) return [];
    return scenario.destinations.filter((one) => !stateAt(history, one, faultlessFrom).value).map(labelOf);
  },

  // Where a read can be stale, only a `sourceVersion` tells the daemon what was delivered.
  "a webhook's 200 means that what was delivered before it has been stored": (history) => {
    const { replies, scenario, certificates, changes } = history;
    // A job can overwrite its own delivery before any run has read it.
    const isOverwritten = ({ askedAt, step }) =>
      scenario.destinations[0].hasJob && changes.some((change) => change.step > askedAt && change.step < step);
    return (
      replies
        .filter((reply) => !isOverwritten(reply))
        // Until ACM lists two copies, each replica stores in its own, and the history follows only the first.
        .filter(({ step }) => certificates.filter((copy) => copy.step <= step).length < 2)
        .filter(({ status, json }) => status === 200 && (json.sourceVersion || !canBeStale(scenario.source.store)))
        .flatMap(({ step, delivered }) => {
          const hasIt = (one, { value }) => partsOf(one, value).every((part) => scenario.includes(part, delivered));
          const lacking = scenario.destinations.filter(
            (one) => !acceptedOf(history, one).some((state) => state.step <= step && hasIt(one, state)),
          );
          return lacking.map((one) => `step ${step}, ${labelOf(one)}`);
        })
    );
  },

  "every webhook is answered, unless its process dies": (history) =>
    history.steps
      .filter(({ isWebhook, by }) => isWebhook && survivorsOf(history).includes(by))
      .filter(({ step }) => !history.replies.some(({ askedAt }) => askedAt === step))
      .map(({ step }) => `step ${step}`),
};
