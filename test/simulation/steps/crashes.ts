const MOST_CRASHES = 3;

/** A process dies between two calls. A replica's successor knows nothing. */
export function crashes(simulation) {
  const { random } = simulation;
  let left = random.pick([0, 0, MOST_CRASHES]);
  const calls = () => simulation.waiting;
  return {
    weight: () => (left && calls().length ? 0.04 : 0),
    take() {
      left--;
      const { by } = random.pick(calls());
      if (by.argv) return simulation.kill(by);
      return simulation.start(by.host, { label: "crashes and starts again", fault: "crash" });
    },
  };
}
