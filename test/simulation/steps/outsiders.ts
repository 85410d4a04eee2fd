// What others do to the stores.

/** The scenario's next event. It is likeliest when it can come between a replica's read and its write. */
export function deliveries(simulation) {
  const { scenario, history, random, replicas } = simulation;
  const { events } = scenario;
  const isReady = () => events[0].isReady?.(simulation) ?? true;
  function take() {
    // The event waits for something that only another pass can bring about.
    if (!isReady()) return simulation.askForPass(random.pick(replicas));
    const event = events.shift();
    return event.take ? event.take(simulation) : simulation.outsider(event);
  }
  return {
    isOwed: () => events.length > 0 || history.exits.length < simulation.commands.length,
    weight() {
      const { waiting } = simulation;
      if (!events.length) return 0;
      if (!isReady()) return replicas.every(({ isAtRest }) => isAtRest) ? 0.2 : 0;
      if (!waiting.length) return 0.2;
      return waiting.some(({ write }) => write) ? 0.1 : 0.02;
    },
    take,
  };
}

/** A delivery reaches a host whose copy of the source lags. In some schedules none does until the faults are over. */
export function catchUps(simulation) {
  const { source } = simulation.scenario;
  const weight = simulation.random.pick([0, 0, 0.03]);
  const take = () => simulation.outsider({ label: "a delivery reaches the lagging drop", act: source.catchUp });
  return {
    weight: () => (source.isBehind() ? weight : 0),
    take,
    async finish() {
      while (source.isBehind()) await take();
    },
  };
}
