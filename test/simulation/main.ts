// The process that plays schedules. scripts/simulate.js bundles and starts it, and reads the JSON that it prints.
import { encountersOf } from "./counts.ts";
import { DIRECTED, playDirected } from "./directed.ts";
import { traceOf } from "./history.ts";
import { violationsOf } from "./invariants/invariants.ts";
import { rememberCryptography } from "./runtime/crypto.ts";
import { replaceNetwork } from "./runtime/network.ts";
import { replaceProcessTimers } from "./runtime/time.ts";
import { FLAWS } from "./sabotage.ts";
import { play } from "./schedule.ts";
import { startWorld } from "./world.ts";

const MOST_SEEDS_FOR_A_FLAW = 10_000;

const JOBS = {
  /** Plays a range of seeds, or those of one `scenario` in it. `trace` is that of the last. */
  async seeds(world, { first, count, scenario }) {
    // Every simulated fault is an error, and their stacks are costly. A seed that is played alone has them.
    if (count > 1) Error.stackTraceLimit = 0;
    const report = { counts: {}, violations: [] };
    const suits = ({ name }) => scenario === undefined || name === scenario;
    for (let seed = first; seed < first + count; seed++) {
      const history = await play(world, seed, { suits }).catch((cause) => {
        throw new Error(`seed ${seed} could not be played`, { cause });
      });
      if (!history) continue;
      report.violations.push(...violationsOf(history).map((violation) => ({ seed, ...violation })));
      for (const name of encountersOf(history)) report.counts[name] = (report.counts[name] ?? 0) + 1;
      if (seed === first + count - 1) report.trace = traceOf(history);
    }
    return report;
  },

  /** For each flaw, the first seed that breaks its invariant, and what that seed breaks without the flaw. */
  async sabotage(world) {
    const catches = [];
    for (const [name, flaw] of Object.entries(FLAWS)) {
      const seed = await firstSeedThatCatches(world, flaw);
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

async function firstSeedThatCatches(world, flaw) {
  for (let seed = 1; seed <= MOST_SEEDS_FOR_A_FLAW; seed++) {
    const history = await play(world, seed, flaw);
    if (history && violationsOf(history).some(({ invariant }) => invariant === flaw.breaks)) return seed;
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
