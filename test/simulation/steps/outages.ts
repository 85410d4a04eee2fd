/** The receiver answers 503 for a stretch: from the start or from some step, and often until the faults are over. */
export function outages(simulation) {
  const { random, scenario, world } = simulation;
  const { receiver } = world.servers;
  let switches = scenario.outbox ? random.between(0, 2) : 0;
  receiver.isOut = Boolean(scenario.outbox) && random.chance(0.5);
  function take() {
    switches--;
    return simulation.step({ label: receiver.isOut ? "the receiver is back" : "the receiver goes out" }, () => {
      receiver.isOut = !receiver.isOut;
    });
  }
  return {
    weight: () => (switches > 0 ? 0.005 : 0),
    take,
    async finish() {
      if (receiver.isOut) await take();
    },
  };
}
