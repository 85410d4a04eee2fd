import { setMaxListeners } from "node:events";
import type { AddressInfo } from "node:net";
import { schedule } from "node-cron";
import type { Config } from "../config/config.ts";
import type { Shard } from "../config/plan.ts";
import { atMostOnceAMinute } from "../events/active-problems.ts";
import type { Sink } from "../events/event.ts";
import { Metrics } from "../events/sinks/metrics.ts";
import { openSinks } from "../events/sinks/sinks.ts";
import { connect } from "../sync/connect.ts";
import { endsWithin } from "../system/clock.ts";
import { serve } from "./http/server.ts";
import { checkWebhookVariables, tokenReader } from "./http/tokens.ts";
import { Reconciler } from "./reconciler.ts";

/** A hung store or a large fleet must not keep webhooks away for longer. */
const READY_AT_THE_LATEST_MS = 10_000;
const LAST_REPLIES_MS = 50;

interface DaemonOptions {
  config: Config;
  log: Sink;
  shard?: Shard;
}

/** Runs until `stop` gives a signal's name, then finishes the writes in flight. */
export async function runDaemon({ config, log, shard }: DaemonOptions, stop: Promise<string>): Promise<void> {
  checkWebhookVariables(config);
  const metrics = new Metrics();
  const connection = await connect(config, {
    isDaemon: true,
    openStore: async (entry, context) => metrics.measure(await entry.open(context), entry.name),
  });
  const { clock } = connection;
  const { emit, drain } = await openSinks(config, connection, [log, metrics]);
  const reconciler = new Reconciler({ config, engine: connection, emit, shard });

  let state: "starting" | "ready" | "stopping" = "starting";
  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  const server = await serve({
    config,
    reconciler,
    metrics,
    readToken: tokenReader(config, connection.open),
    report: atMostOnceAMinute(emit, clock),
    state: () => state,
    ending: ending.signal,
  });
  const { address: host, port } = server.address() as AddressInfo;
  emit({ type: "started", host, port, schedule: config.schedule });

  const stopSchedule = startSchedule(config.schedule, () => reconciler.runAll("schedule"));
  endsWithin(clock, READY_AT_THE_LATEST_MS, reconciler.runAll("start")).then(() => {
    if (state === "starting") state = "ready";
  });

  const signal = await stop;
  state = "stopping";
  emit({ type: "stopping", signal });
  server.close();
  await stopSchedule();
  await reconciler.stop();
  // The callers of the runs that just finished get their outcome, and then all others get 503.
  await clock.sleep(LAST_REPLIES_MS);
  ending.abort();
  await clock.sleep(LAST_REPLIES_MS);
  await drain();
  await connection.stores.close();
}

/** Gives the function that ends it. */
function startSchedule(cron: string, runPass: () => void): () => void | Promise<void> {
  // node-cron would print its own notes between our JSON lines.
  const logger = { info() {}, warn() {}, error() {}, debug() {} };
  const task = schedule(cron, () => void runPass(), { logger });
  task.on("execution:missed", () => void runPass());
  return () => task.destroy();
}
