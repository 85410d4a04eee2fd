// Runs the fault simulation over a range of seeds, in shards, and prints what it met. See docs/contributing/testing.md.
import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError } from "commander";
import { buildSimulation } from "../test/simulation/launch.js";

const MOST_SEEDS_SHOWN = 12;

function positive(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1.");
  return Number(text);
}

const command = new Command("simulate")
  .option("--first <seed>", "the first seed", positive, 1)
  .option("--count <seeds>", "how many seeds to play", positive, 10_000)
  .option("--shards <processes>", "how many processes share them", positive, availableParallelism())
  .option("--scenario <name>", "play only the seeds of this scenario, such as laggingSplitSets")
  .option("--seed <seed>", "play this seed alone, and print each step", positive)
  .parse();
const options = command.opts();
const first = options.seed ?? options.first;
const count = options.seed ? 1 : options.count;

const size = Math.ceil(count / options.shards);
const shards = [];
for (let done = 0; done < count; done += size)
  shards.push({ first: first + done, count: Math.min(size, count - done) });

const simulation = await buildSimulation();
const reports = await Promise.all(
  shards.map((shard) => simulation.run("seeds", { ...shard, scenario: options.scenario })),
).finally(simulation.close);
const results = reports.map(({ result }) => result);
const violations = results.flatMap((result) => result.violations);

if (!results.some(({ counts }) => counts.steps)) command.error("None of these seeds has that scenario.");
if (options.seed) console.log(results[0].trace);
else printCounts();
printViolations();
process.exitCode = violations.length ? 1 : 0;

function printCounts() {
  const totals = new Map();
  for (const [name, times] of results.flatMap(({ counts }) => Object.entries(counts))) {
    totals.set(name, (totals.get(name) ?? 0) + times);
  }
  for (const name of [...totals.keys()].sort()) console.log(`${String(totals.get(name)).padStart(9)}  ${name}`);
  const cpuSeconds = reports.reduce((sum, report) => sum + report.cpuSeconds, 0);
  console.log(
    `\nSeeds ${first} to ${first + count - 1} took ${Math.round(cpuSeconds)} s of CPU on Node ${process.version}.`,
  );
}

function printViolations() {
  if (!violations.length) console.log("Every invariant holds.");
  for (const invariant of new Set(violations.map((violation) => violation.invariant))) {
    const found = violations.filter((violation) => violation.invariant === invariant);
    console.log(`\nBroken (${found.length}): ${invariant}`);
    for (const { seed, where } of found.slice(0, MOST_SEEDS_SHOWN)) console.log(`  --seed ${seed}: ${where}`);
  }
}
