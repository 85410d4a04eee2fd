// Schedules that are written out, for faults that must not depend on a seed finding them.
import assert from "node:assert/strict";
import { bundleFormat } from "../support/pki.ts";
import { publicationsOf } from "./history.ts";
import { AUTHORITIES, RENEWALS } from "./material.ts";
import { seeded } from "./random.ts";
import { inPlaceOf, JUDGE_BUNDLES } from "./scenarios/appends.ts";
import { composeValue, destinationOf, partsOf } from "./scenarios/destinations.ts";
import { judgeRenewals, neighbourEvent } from "./scenarios/renewals.ts";
import { withStores } from "./scenarios/scenarios.ts";
import { Source } from "./scenarios/source.ts";
import { settle } from "./schedule.ts";
import { Simulation } from "./simulation.ts";
import { catchUps } from "./steps/outsiders.ts";
import { rollbacks } from "./steps/rollbacks.ts";
import { HOSTS, STORES } from "./stores.ts";

const [OLD, RENEWED] = RENEWALS.map(({ formats }) => formats);
const bundleOf = (count) => bundleFormat(...AUTHORITIES.slice(0, count));
const isWriteOf = (secret) => (call) => call.write && call.name === secret && call.operation !== "files.prepare";
const onEveryStore = (name, script) => STORES.map((store) => ({ name: `${name} (${store})`, script, store }));

export const DIRECTED = [
  ...onEveryStore("a replica whose drop lags reads the old certificate and then the new key", tornSet),
  ...onEveryStore("a bundle that is repaired in place is read before an append, and its copy after it", oldSource),
  ...onEveryStore("a replica whose drop lags hides the new chain, and takes its write back", hiddenChain),
  { name: "a key is unconfirmed, its certificate unreadable and the source stale", script: unreadPart, store: "vault" },
  ...onEveryStore("a replica dies between the parts of a set that somebody else first stored", killedBetweenParts),
  { name: "the source is spoilt between a certificate and its key", script: spoiltSource, store: "vault" },
  { name: "a source shows the version that a webhook names, and then a stale one", script: staleAgain, store: "aws" },
  ...["aws", "vault"].map((store) => ({
    name: `a rollback comes between a replica's certificate and its key (${store})`,
    script: rollbackBeforeKey,
    store,
  })),
  ...["aws", "vault"].map((store) => ({
    name: `a rollback comes between a replica's writes and its last look at them (${store})`,
    script: rollbackAfterKey,
    store,
  })),
  {
    name: "a replica's last look finds a hold, and the certificate that it has replaced",
    script: staleLeaf,
    store: "aws",
  },
];

/** Gives the history, for the invariants to judge. */
export async function playDirected(world, { script, store }) {
  world.reset(1);
  const simulation = await script(world, store);
  await settle(simulation, [catchUps(simulation), rollbacks(simulation)]);
  return simulation.history;
}

async function tornSet(world, store) {
  const simulation = await startSplitSet(world, store);
  const [prompt, lagging] = simulation.replicas;
  await deliver(simulation, RENEWED.combined, 1);
  await answerRead(simulation, lagging, "crt");
  await run(simulation, prompt);
  await run(simulation, lagging);
  return simulation;
}

async function hiddenChain(world, store) {
  const source = new Source(world, "drops", "shop.pem");
  source.deliver(OLD.combined, 0);
  const destinations = ["chain", "certificate", "private_key"].map((format, index) =>
    destinationOf(store, `part${index}`, { value: format }),
  );
  const parts = { source, destinations, ...judgeRenewals(source) };
  const simulation = await start(world, "certificate", parts, (format) => OLD[format]);
  const [prompt, lagging] = simulation.replicas;
  for (const replica of simulation.replicas) await run(simulation, replica);

  const { stored, results } = simulation.history;
  // Its issuer is another one.
  await deliver(simulation, RENEWALS[2].formats.combined, 2);
  await simulation.askForPass(prompt);
  await run(simulation, prompt, { until: isWriteOf("part1") });
  await simulation.askForPass(lagging);
  await run(simulation, lagging, { until: isWriteOf("part0") });
  await run(simulation, prompt);
  await run(simulation, lagging, { until: () => stored.get(destinations[0]).length > 2 });
  await simulation.outsider(neighbourEvent(world, destinations[0], "set"));
  await run(simulation, lagging);

  const chains = stored.get(destinations[0]).map(({ value }) => partsOf(destinations[0], value)[0].text);
  assert.deepEqual(
    chains,
    [0, 2, 0, 0, 2].map((age) => RENEWALS[age].formats.chain),
    `the chains on ${store}`,
  );
  assert.match(results.at(-1).destinations[0].message, /another writer stored a newer set.*is back, as version/);
  return simulation;
}

async function unreadPart(world, store) {
  const source = new Source(world, "aws", "in-shop");
  source.deliver(OLD.combined, 0);
  source.deliver(RENEWED.combined, 1);
  const destinations = [destinationOf(store, "crt", "fullchain"), destinationOf(store, "key", "private_key")];
  const parts = { source, destinations, ...judgeRenewals(source) };
  const simulation = await start(world, "certificate", parts, (format) => OLD[format]);
  const [replica] = simulation.replicas;
  await run(simulation, replica, { until: isWriteOf("key") });
  await simulation.answer(replica.waiting[0], "down");
  await answerRead(simulation, replica, "crt", "deny");
  await answerRead(simulation, replica, "in-shop", "stale");
  await run(simulation, replica);
  const hasKey = world.stateOf(destinations[1]).value === composeValue(destinations[1], (format) => RENEWED[format]);
  const [, { outcome }] = simulation.history.results.at(-1).destinations;
  assert.ok(hasKey || outcome === "failed", `the old key is reported as ${outcome}`);
  return simulation;
}

async function killedBetweenParts(world, store) {
  const simulation = await startSplitSet(world, store);
  for (const replica of simulation.replicas) await run(simulation, replica);
  const [replica] = simulation.replicas;
  await deliver(simulation, RENEWED.combined, 1);
  await simulation.askForPass(replica);
  await run(simulation, replica, { until: () => publicationsOf(simulation.history).length > 0 });
  await simulation.start(replica.host, { label: "crashes and starts again", fault: "crash" });
  return simulation;
}

async function spoiltSource(world, store) {
  const simulation = await startSplitSet(world, store);
  const [prompt, lagging] = simulation.replicas;
  await run(simulation, lagging);
  await deliver(simulation, RENEWED.combined, 1);
  await run(simulation, prompt, { until: ({ write }) => write });
  await simulation.answer(
    prompt.waiting.find(({ write }) => write),
    "lose",
  );
  await deliver(simulation, RENEWED.combined.slice(0, -40), 1);
  await run(simulation, prompt);
  await run(simulation, lagging);
  await deliver(simulation, RENEWED.combined, 1);
  return simulation;
}

async function oldSource(world, store) {
  const simulation = await startCopy(world, store, { alsoInPlace: true });
  const [first, second] = simulation.replicas;
  await answerRead(simulation, second, "bundle");
  await deliver(simulation, bundleOf(3), bundleOf(3));
  await run(simulation, first);
  await run(simulation, second);
  return simulation;
}

async function staleAgain(world, store) {
  const simulation = await startCopy(world, store);
  const [replica] = simulation.replicas;
  for (const each of simulation.replicas) await run(simulation, each);
  await deliver(simulation, bundleOf(3), bundleOf(3));
  await simulation.askByWebhook(replica, { sourceVersion: simulation.scenario.source.version() });
  await answerRead(simulation, replica, "bundle");
  for (let stale = 0; stale < 2; stale++) await answerRead(simulation, replica, "bundle", "stale");
  return simulation;
}

async function rollbackBeforeKey(world, store) {
  const simulation = await startBadRenewal(world, store);
  await rollBackMeanwhile(simulation);
  return simulation;
}

async function rollbackAfterKey(world, store) {
  const simulation = await startBadRenewal(world, store);
  await run(simulation, simulation.replicas[0], { until: ({ write }) => !write });
  await rollBackMeanwhile(simulation);
  return simulation;
}

async function staleLeaf(world, store) {
  const simulation = await startBadRenewal(world, store);
  const [replica] = simulation.replicas;
  await run(simulation, replica, { until: ({ write }) => !write });
  await rollbacks(simulation).take();
  await run(simulation, simulation.commands[0], { until: ({ operation }) => operation === "PutSecretValue" });
  while (!replica.isAtRest) await answerRead(simulation, replica, "crt", "stale");
  return simulation;
}

/** The whole command runs while the first replica waits for an answer. */
async function rollBackMeanwhile(simulation) {
  await rollbacks(simulation).take();
  await run(simulation, simulation.commands[0]);
  await run(simulation, simulation.replicas[0]);
}

/** The first replica has written the certificate of a bad renewal, and has sent its key. */
async function startBadRenewal(world, store) {
  const source = new Source(world, "vault", "in-shop");
  source.deliver(RENEWED.combined, 1);
  const fix = { label: "a good renewal", act: () => source.deliver(RENEWALS[2].formats.combined, 2) };
  const destinations = [destinationOf(store, "crt", "fullchain"), destinationOf(store, "key", "private_key")];
  const parts = { source, destinations, rollback: { bad: 1, fix }, ...judgeRenewals(source) };
  const simulation = await start(world, "certificate", parts, (format) => OLD[format]);
  const [replica] = simulation.replicas;
  await run(simulation, replica, { until: isWriteOf("key") });
  return simulation;
}

/** The old renewal is in both drops, and as a certificate and a key in the store. */
function startSplitSet(world, store) {
  const source = new Source(world, "drops", "shop.pem");
  source.deliver(OLD.combined, 0);
  const destinations = [destinationOf(store, "crt", "fullchain"), destinationOf(store, "key", "private_key")];
  return start(world, "certificate", { source, destinations, ...judgeRenewals(source) }, (format) => OLD[format]);
}

/** A bundle in the store, and its copy in Vault. */
function startCopy(world, store, { alsoInPlace = false } = {}) {
  const source = new Source(world, store, "bundle");
  source.deliver(bundleOf(2), bundleOf(2));
  const destinations = [destinationOf("vault", "copy", "bundle")];
  if (alsoInPlace) destinations.push(inPlaceOf(source));
  return start(world, "bundle", { source, destinations, ...JUDGE_BUNDLES }, () => bundleOf(2));
}

/** Both replicas are left at the first calls of their first pass. */
async function start(world, kind, parts, storedAs) {
  const { source, destinations } = parts;
  for (const destination of destinations) world.put(destination, composeValue(destination, storedAs));
  const syncs = [{ name: "shop", kind, from: [source.reference], to: destinations.map(({ entry }) => entry) }];
  const simulation = new Simulation({
    world,
    scenario: withStores({ ...parts, config: { syncs } }),
    random: seeded(1),
  });
  for (const host of HOSTS) await simulation.start(host);
  return simulation;
}

function deliver(simulation, content, mark) {
  return simulation.outsider({ label: "a delivery", act: () => simulation.scenario.source.deliver(content, mark) });
}

/** Answers the replica's next call about this secret, and before it only what that call waits for. */
async function answerRead(simulation, replica, name, fault = undefined) {
  const isWanted = (call) => call.name === name;
  await run(simulation, replica, { until: isWanted });
  const call = replica.waiting.find(isWanted);
  if (call) await simulation.answer(call, fault);
}

/** Lets one replica go on until it is at rest, or has such a call waiting. */
async function run(simulation, replica, { until = (_call) => false } = {}) {
  while (!replica.isAtRest && !replica.waiting.some(until)) {
    const [call] = replica.waiting;
    // Where AWS denies the batch, each secret is read by itself.
    if (call) await simulation.answer(call, call.operation === "BatchGetSecretValue" ? "deny" : undefined);
    else await simulation.fireTimer();
  }
}
