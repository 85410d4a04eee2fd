const MOST_CRASHES = 3;

/** A replica dies between two calls, and its successor knows nothing. */
export function crashes(simulation) {
  const { random } = simulation;
  let left = random.pick([0, 0, MOST_CRASHES]);
  return {
    weight: () => (left && simulation.waiting.length ? 0.04 : 0),
    take() {
      left--;
      const { by } = random.pick(simulation.waiting);
      return simulation.start(by.host, { label: "crashes and starts again", fault: "crash" });
    },
  };
}
