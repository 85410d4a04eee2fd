// Plays one seed: a time of faults, then a quiet time, then two passes.
import { seeded } from "./random.ts";
import { scenarioOf } from "./scenarios/scenarios.ts";
import { NeverAtRest, Simulation } from "./simulation.ts";
import { STEPS } from "./steps/steps.ts";
import { HOSTS } from "./stores.ts";

/** Gives the history of the schedule, or nothing if its scenario does not suit the flaw. */
export async function play(world, seed, flaw = {}) {
  world.reset(seed);
  const random = seeded(seed);
  const scenario = scenarioOf(random, world, flaw.scenarios);
  if (!scenario || flaw.suits?.(scenario) === false) return undefined;
  const simulation = new Simulation({ world, scenario, random, flaw });
  const kinds = STEPS.map((kind) => kind(simulation));
  const restore = flaw.replaces && replaceMethod(...flaw.replaces);
  try {
    for (const host of HOSTS) await simulation.start(host);
    await withFaults(simulation, kinds);
    await settle(simulation, kinds);
  } catch (error) {
    if (!(error instanceof NeverAtRest)) throw error;
    simulation.history.isUnfinished = true;
  }
  restore?.();
  return simulation.history;
}

/** Gives the function that puts the real one back. */
function replaceMethod(object, name, replace) {
  const real = object[name];
  if (!real) throw new Error(`the product has no method ${name} for this flaw to replace`);
  object[name] = replace(real);
  return () => Object.assign(object, { [name]: real });
}

async function withFaults(simulation, kinds) {
  const { random, replicas } = simulation;
  while (kinds.some((kind) => kind.isOwed?.()) || !replicas.every(({ isAtRest }) => isAtRest)) {
    await takeStep(random, kinds);
  }
}

async function takeStep(random, kinds) {
  const { kind } = random.weighted(kinds.map((kind) => ({ kind, weight: kind.weight() })));
  await kind.take();
}

/** The faults are over. Timers and watches alone get their time, then one replica a pass, and then the other. */
export async function settle(simulation, kinds = []) {
  const { history, random, replicas, world, scenario } = simulation;
  for (const kind of kinds) await kind.finish?.();
  await simulation.runQuietly();
  history.faultlessFrom = history.steps.length;

  const [first, second] = random.shuffled(replicas);
  // What is half done or early is refused until its time has come, and so are the steps of a rotation.
  if (scenario.lastWaitMs) await simulation.runQuietly(scenario.lastWaitMs);
  for (let pass = 0; pass < (scenario.extraPasses ?? 0); pass++) {
    await calmPass(simulation, second);
    if (scenario.isSharded) await calmPass(simulation, first);
  }
  history.calmFrom = history.steps.length;
  await calmPass(simulation, first);
  if (scenario.isSharded) await calmPass(simulation, second);
  history.idleFrom = history.steps.length;
  history.settled = new Map(scenario.destinations.map((one) => [one, world.stateOf(one).value]));
  await calmPass(simulation, second);
  await simulation.step({ label: "its metrics are read", by: first }, async () => {
    history.metrics = await first.daemon.metrics();
  });
}

async function calmPass(simulation, replica) {
  await simulation.askForPass(replica);
  await simulation.runQuietly();
}
