const MOST_CRASHES = 3;

/** A replica dies between two calls, and its successor knows nothing. */
export function crashes(simulation) {
  const { random } = simulation;
  let left = random.pick([0, 0, MOST_CRASHES]);
  const calls = () => simulation.replicas.flatMap(({ waiting }) => waiting);
  return {
    weight: () => (left && calls().length ? 0.04 : 0),
    take() {
      left--;
      const { by } = random.pick(calls());
      return simulation.start(by.host, { label: "crashes and starts again", fault: "crash" });
    },
  };
}
