import { acceptedOf } from "../history.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { containsBad } from "../scenarios/holds.ts";

/**
 * Once the bad renewal is in some destination, an operator runs `rollback`. After the faults, each replica gets
 * a pass in which to defy the hold, and then the source gets a good renewal.
 */
export function rollbacks(simulation) {
  const { scenario, history, random } = simulation;
  if (!scenario.rollback) return { weight: () => 0 };
  const weight = random.pick([0.02, 0.3]);
  const hasBad = (destination) =>
    acceptedOf(history, destination).some(({ value }) => containsBad(scenario, partsOf(destination, value)));
  const isDue = () => !simulation.commands.length && scenario.destinations.some(hasBad);
  const take = () => simulation.runCommand("rollback", "--only", "shop");
  return {
    isOwed: () => isDue(),
    weight: () => (isDue() ? weight : 0),
    take,
    async finish() {
      for (const replica of simulation.replicas) await simulation.askForPass(replica);
      await simulation.runQuietly();
      await simulation.outsider({ ...scenario.rollback.fix, isFix: true });
    },
  };
}
