// What asks a replica for a run.
import { isWatched } from "../stores.ts";

/** A request is likeliest while just one replica is busy, so that the other comes to race it. */
function weightOfRequest({ replicas }) {
  const resting = replicas.filter(({ isAtRest }) => isAtRest).length;
  return [0.01, 0.6, 0.5][resting];
}

function pickReplica({ random, replicas }) {
  const resting = replicas.filter(({ isAtRest }) => isAtRest);
  return random.pick(resting.length ? resting : replicas);
}

/** Each change of the source is followed by a pass or two, unless the next change comes first. */
export function passes(simulation) {
  const { history, scenario } = simulation;
  // A watch starts a run by itself, so one pass is enough for a race.
  const perChange = isWatched(scenario) ? 1 : 2;
  const takenAt = [];
  function left() {
    const change = history.changes.at(-1);
    return change ? perChange - takenAt.filter((step) => step > change.step).length : 0;
  }
  return {
    isOwed: () => left() > 0,
    weight: () => (left() > 0 ? weightOfRequest(simulation) : 0),
    take() {
      takenAt.push(history.steps.length + 1);
      return simulation.askForPass(pickReplica(simulation));
    },
  };
}

/** A rotation job asks for a run and waits for the outcome. Where it can, it often names the version that it wrote. */
export function webhooks(simulation) {
  const { random, scenario, history } = simulation;
  // The invariant on replies takes a 200 to speak of every destination that the scenario has.
  let left = scenario.config.syncs.length > 1 || scenario.hasNamespaces ? 0 : random.between(0, 2);
  return {
    isOwed: () => left > 0,
    weight() {
      if (!left) return 0;
      const followsDelivery = history.changes.at(-1)?.step === history.steps.length;
      return followsDelivery ? 2 : weightOfRequest(simulation) / 4;
    },
    take() {
      left--;
      const replica = pickReplica(simulation);
      // A version that is replaced before it was read can cost a minute of polling, so that is tried less often.
      const sourceVersion = random.chance(scenario.events.length ? 0.2 : 0.9) ? scenario.source.version() : undefined;
      return simulation.askByWebhook(replica, { sync: random.pick([undefined, "shop"]), sourceVersion });
    },
  };
}

/** A watch reports a change, some time after it. */
export function watchEvents(simulation) {
  return {
    weight: () => (simulation.dueWatches.length ? 0.3 : 0),
    take: () => simulation.reportChange(simulation.random.pick(simulation.dueWatches)),
  };
}
