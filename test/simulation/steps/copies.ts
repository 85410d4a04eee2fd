/** Once the faults are over, an operator who has been told of copies in ACM deletes all but the first. */
export function tidyUps(simulation) {
  const { secrets } = simulation.world.servers.acm;
  function deleteCopies() {
    for (const arn of [...secrets.keys()].slice(1)) secrets.delete(arn);
  }
  return {
    weight: () => 0,
    async finish() {
      if (!simulation.scenario.stores.includes("acm")) return;
      await simulation.runQuietly();
      if (secrets.size < 2) return;
      await simulation.askForPass(simulation.replicas[0]);
      await simulation.runQuietly();
      await simulation.outsider({ label: "an operator deletes the copies", act: deleteCopies });
    },
  };
}
