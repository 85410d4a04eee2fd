/**
 * Once the bad renewal is in some destination, an operator runs `rollback --hold`. After the faults, each replica gets
 * a pass in which to defy the hold, and then the source gets a good renewal.
 */
export function rollbacks(simulation) {
  const { scenario, history, random } = simulation;
  if (!scenario.rollback) return { weight: () => 0 };
  const weight = random.pick([0.02, 0.3]);
  const isDue = () => !simulation.commands.length && [...history.held.values()].some((states) => states.length > 1);
  const take = () => simulation.runCommand("rollback", "--only", "shop", "--hold");
  return {
    isOwed: () => isDue() || history.exits.length < simulation.commands.length,
    weight: () => (isDue() ? weight : 0),
    take,
    async finish() {
      for (const replica of simulation.replicas) await simulation.askForPass(replica);
      await simulation.runQuietly();
      await simulation.outsider(scenario.rollback.cure);
    },
  };
}
