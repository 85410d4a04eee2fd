// Schedules that are written out, for faults that must not depend on a seed finding them.
import { RENEWALS } from "./material.ts";
import { seeded } from "./random.ts";
import { composeValue, destinationOf } from "./scenarios/destinations.ts";
import { judgeRenewals } from "./scenarios/renewals.ts";
import { withStores } from "./scenarios/scenarios.ts";
import { Source } from "./scenarios/source.ts";
import { settle } from "./schedule.ts";
import { Simulation } from "./simulation.ts";
import { catchUps } from "./steps/outsiders.ts";
import { watchEvents } from "./steps/triggers.ts";
import { STORES } from "./world.ts";

/** Each is `{ name, play(world) }`, and gives a history for the invariants to judge. */
export const DIRECTED = STORES.map((store) => ({
  name: `on ${store}, a replica whose drop lags reads the old certificate and then the new key`,
  play: (world) => tornRead(world, store),
}));

async function tornRead(world, store) {
  world.reset();
  const [old, renewed] = RENEWALS;
  const source = new Source(world, "drops", "shop.pem");
  source.deliver(old.formats.combined, 0);
  const destinations = [destinationOf(store, "crt", "fullchain"), destinationOf(store, "key", "private_key")];
  for (const destination of destinations) {
    const value = composeValue(destination, (format) => old.formats[format]);
    world.put(destination, value);
  }
  const syncs = [{ name: "shop", from: [source.reference], to: destinations.map(({ entry }) => entry) }];
  const scenario = withStores({ config: { syncs }, source, destinations, ...judgeRenewals(source) });
  const simulation = new Simulation({ world, scenario, random: seeded(1) });

  await simulation.start("A");
  await simulation.start("B");
  const [prompt, lagging] = simulation.replicas;
  await simulation.outsider({ label: "a rotation", act: () => source.deliver(renewed.formats.combined, 1) });
  // AWS is asked for both in one batch first. Without that, each is read by itself.
  const batch = lagging.waiting.find(({ operation }) => operation === "BatchGetSecretValue");
  if (batch) await simulation.answer(batch, "deny");
  await simulation.answer(lagging.waiting.find(({ name }) => name === "crt"));
  await runToRest(simulation, prompt);
  await runToRest(simulation, lagging);
  await settle(simulation, [catchUps(simulation), watchEvents(simulation)]);
  return simulation.history;
}

async function runToRest(simulation, replica) {
  while (!replica.isAtRest) {
    const [call] = replica.waiting;
    if (call) await simulation.answer(call);
    else await simulation.fireTimer();
  }
}
