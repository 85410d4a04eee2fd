import { rollBack } from "../product.ts";
import { Replica } from "../replica.ts";

/**
 * Once the bad renewal is in some destination, an operator runs `rollback --hold`. After the faults, each replica gets
 * a pass in which to defy the hold, and then the source gets a good renewal.
 */
export function rollbacks(simulation) {
  const { scenario, history, random } = simulation;
  if (!scenario.rollback) return { weight: () => 0 };
  const weight = random.pick([0.02, 0.3]);
  const isDue = () => !simulation.commands.length && [...history.held.values()].some((states) => states.length > 1);
  function take() {
    const command = new Replica("operator", simulation);
    simulation.commands.push(command);
    return simulation.step({ label: "runs rollback --hold", by: command }, async () => {
      const status = await rollBack(command.config, "shop", (line) => command.note("lines", line));
      command.note("exits", { status });
    });
  }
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
