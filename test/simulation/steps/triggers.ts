// What asks a replica for a run.

/** A request is likeliest when there is nothing else to do, and next to that while one replica is busy. */
function weightOfRequest({ replicas }) {
  const resting = replicas.filter(({ isAtRest }) => isAtRest).length;
  return [0.02, 0.2, 0.5][resting];
}

function pickReplica({ random, replicas }) {
  const resting = replicas.filter(({ isAtRest }) => isAtRest);
  return random.pick(resting.length ? resting : replicas);
}

export function passes(simulation) {
  let left = simulation.random.between(1, 2);
  return {
    isOwed: () => left > 0,
    weight: () => (left ? weightOfRequest(simulation) : 0),
    take() {
      left--;
      const replica = pickReplica(simulation);
      return simulation.step({ label: "the schedule asks for a pass", by: replica }, () => {
        replica.daemon.runAll("schedule");
      });
    },
  };
}

/** A rotation job asks for a run and waits for the outcome. Where it can, it often names the version that it wrote. */
export function webhooks(simulation) {
  const { random, scenario, history } = simulation;
  let left = random.between(0, 2);
  return {
    isOwed: () => left > 0,
    weight: () => (left ? weightOfRequest(simulation) : 0),
    take() {
      left--;
      const replica = pickReplica(simulation);
      const sourceVersion = random.chance(0.7) ? scenario.source.version() : undefined;
      const json = { sync: random.pick([undefined, "shop"]), sourceVersion };
      const request = { json, delivered: scenario.source.markFor(replica.host), askedAt: history.steps.length + 1 };
      const label = `a webhook asks for a run${sourceVersion ? " of the source's current version" : ""}`;
      return simulation.step({ label, by: replica, isWebhook: true }, () => {
        replica.daemon.webhook(json).then((reply) => replica.note("replies", { ...reply, ...request }));
      });
    },
  };
}

/** A watch tells of a change, some time after it. Changes that come close together are one event. */
export function watchEvents(simulation) {
  const due = () =>
    simulation.replicas.flatMap((by) =>
      [...by.watches].filter(({ hasEvent }) => hasEvent).map((watch) => ({ by, watch })),
    );
  function take() {
    const { by, watch } = simulation.random.pick(due());
    watch.hasEvent = false;
    return simulation.step({ label: "a watch tells of a change", by }, () => {
      watch.listener.onChange();
    });
  }
  return {
    weight: () => (due().length ? 0.3 : 0),
    take,
    async finish() {
      while (due().length) await take();
    },
  };
}
