// The process that plays schedules. scripts/simulate.js bundles and starts it, and reads the JSON that it prints.
import { encountersOf } from "./counts.ts";
import { DIRECTED, playDirected } from "./directed.ts";
import { traceOf } from "./history.ts";
import { violationsOf } from "./invariants/invariants.ts";
import { rememberCryptography } from "./runtime/crypto.ts";
import { replaceNetwork } from "./runtime/network.ts";
import { replaceProcessTimers } from "./runtime/time.ts";
import { FLAWS } from "./sabotage/flaws.ts";
import SAVED_SEEDS from "./sabotage/seeds.json" with { type: "json" };
import { play } from "./schedule.ts";
import { startWorld } from "./world.ts";

const MOST_SEEDS_FOR_A_FLAW = 3000;

const range = (first, count) => Array.from({ length: count }, (_, index) => first + index);

const JOBS = {
  /** Plays `seeds` or a range of them, or only those whose `scenario` and `store` match. Gives the steps of the `traced` ones. */
  async seeds(world, { first, count, seeds = range(first, count), scenario, store, traced = [] }) {
    // Every simulated fault is an error, and their stacks are costly. A seed that is played alone has them.
    if (seeds.length > 1) Error.stackTraceLimit = 0;
    const report = { counts: {}, violations: [], traces: {} };
    const scenarios = scenario && new RegExp(scenario);
    const suits = ({ destinations }) => !store || destinations.some((one) => new RegExp(store).test(one.store));
    for (const seed of seeds) {
      const history = await play(world, seed, { scenarios, suits }).catch((cause) => {
        throw new Error(`seed ${seed} could not be played`, { cause });
      });
      if (!history) continue;
      report.violations.push(...violationsOf(history).map((violation) => ({ seed, ...violation })));
      for (const name of encountersOf(history)) report.counts[name] = (report.counts[name] ?? 0) + 1;
      if (traced.includes(seed)) report.traces[seed] = traceOf(history);
    }
    return report;
  },

  /** For each flaw, a seed that breaks its invariant, and what that seed breaks without the flaw. */
  async sabotage(world) {
    const catches = [];
    for (const [name, flaw] of Object.entries(FLAWS)) {
      const seed = await seedThatCatches(world, flaw, SAVED_SEEDS[name]);
      catches.push({ flaw: name, seed, withoutFlaw: seed && violationsOf(await play(world, seed)) });
    }
    return catches;
  },

  async directed(world) {
    const outcomes = [];
    for (const directed of DIRECTED) {
      const history = await playDirected(world, directed);
      outcomes.push({ name: directed.name, violations: violationsOf(history), trace: traceOf(history) });
    }
    return outcomes;
  },
};

/** The saved seed is tried first. It goes out of date when the product's calls change. */
async function seedThatCatches(world, flaw, saved) {
  for (const seed of [saved ?? [], range(1, MOST_SEEDS_FOR_A_FLAW)].flat()) {
    const history = await play(world, seed, flaw);
    if (history && violationsOf(history).some(({ invariant, isError }) => invariant === flaw.breaks && !isError))
      return seed;
  }
  return undefined;
}

rememberCryptography();
replaceNetwork();
replaceProcessTimers();
const { job, ...options } = JSON.parse(process.argv[2]);
// Node takes an empty event loop during a top-level await for a deadlock, but here it ends every step.
startWorld()
  .then((world) => JOBS[job](world, options))
  .then((result) => {
    const { user, system } = process.cpuUsage();
    console.log(JSON.stringify({ result, cpuSeconds: (user + system) / 1e6 }));
  });
