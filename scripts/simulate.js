// Runs the fault simulation over a range of seeds, in shards, and prints what it met. See docs/contributing/testing.md.
import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError } from "commander";
import PQueue from "p-queue";
import { buildSimulation } from "../test/simulation/launch.js";

const MOST_SEEDS_SHOWN = 12;
/** The daemons of ended schedules stay in memory, so a process that plays thousands becomes slow. */
const MOST_SEEDS_A_PROCESS = 500;

function positive(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1.");
  return Number(text);
}

const command = new Command("simulate")
  .option("--first <seed>", "the first seed", positive, 1)
  .option("--count <seeds>", "how many seeds to play", positive, 10_000)
  .option("--shards <processes>", "how many processes share them", positive, availableParallelism())
  .option("--scenario <pattern>", "play only the scenarios whose names match, such as laggingSplitSets or InPlace")
  .option("--store <pattern>", "play only the scenarios that write to such a store, such as gcp|azure")
  .option("--seed <seeds...>", "play these seeds alone, and print each step", (text, seeds = []) => [
    ...seeds,
    positive(text),
  ])
  .option("--sabotage", "find a seed that catches each flaw, and save those for `npm test` to try first")
  .parse();
const options = command.opts();

const simulation = await buildSimulation();
try {
  if (options.sabotage) await saveCatches();
  else printViolations(await (options.seed ? printTraces(options.seed) : playRange(options)));
} finally {
  simulation.close();
}

async function saveCatches() {
  const { result: catches } = await simulation.run("sabotage");
  const seeds = Object.fromEntries(catches.map(({ flaw, seed }) => [flaw, seed]));
  writeFileSync(
    new URL("../test/simulation/sabotage/seeds.json", import.meta.url),
    `${JSON.stringify(seeds, null, 2)}\n`,
  );
  for (const { flaw, seed } of catches) console.log(`${String(seed ?? "none").padStart(9)}  ${flaw}`);
  if (catches.some(({ seed }) => !seed)) process.exitCode = 1;
}

/** Gives the violations. */
async function printTraces(seeds) {
  const { result } = await simulation.run("seeds", { seeds, traced: seeds });
  for (const seed of seeds) console.log(`Seed ${seed}: ${result.traces[seed]}\n`);
  return result.violations;
}

/** Gives the violations. */
async function playRange({ first, count, shards, scenario, store }) {
  const size = Math.min(Math.ceil(count / shards), MOST_SEEDS_A_PROCESS);
  const runs = [];
  for (let done = 0; done < count; done += size) {
    const range = { first: first + done, count: Math.min(size, count - done) };
    runs.push(() => simulation.run("seeds", { ...range, scenario, store }));
  }
  const reports = await new PQueue({ concurrency: shards }).addAll(runs);
  const totals = new Map();
  for (const [name, times] of reports.flatMap(({ result }) => Object.entries(result.counts))) {
    totals.set(name, (totals.get(name) ?? 0) + times);
  }
  if (!totals.size) command.error("None of these seeds has that scenario.");
  for (const name of [...totals.keys()].sort()) console.log(`${String(totals.get(name)).padStart(9)}  ${name}`);
  const cpuSeconds = Math.round(reports.reduce((sum, report) => sum + report.cpuSeconds, 0));
  console.log(`\nSeeds ${first} to ${first + count - 1} took ${cpuSeconds} s of CPU on Node ${process.version}.`);
  return reports.flatMap(({ result }) => result.violations);
}

function printViolations(violations) {
  if (violations.length) process.exitCode = 1;
  else console.log("Every invariant holds.");
  for (const invariant of new Set(violations.map((violation) => violation.invariant))) {
    const found = violations.filter((violation) => violation.invariant === invariant);
    console.log(`\nBroken (${found.length}): ${invariant}`);
    for (const { seed, where } of found.slice(0, MOST_SEEDS_SHOWN)) console.log(`  --seed ${seed}: ${where}`);
  }
}
