import { setMaxListeners } from "node:events";
import type { AddressInfo } from "node:net";
import type { Config } from "../config/config.ts";
import { changesNeedingRestart, compareSyncs } from "../config/diff.ts";
import { openSinks } from "../notify/sinks.ts";
import type { Shard } from "../plan/plan.ts";
import type { Emit, Sink } from "../report/event.ts";
import { Metrics } from "../report/metrics.ts";
import { atMostOnceAMinute, ProblemTracker } from "../report/problem-tracker.ts";
import { connect } from "../sync/connect.ts";
import { endsWithin } from "../system/clock.ts";
import { ConfigReloader } from "./config-reloader.ts";
import { Schedule } from "./cron.ts";
import { EndpointChecks } from "./endpoint-checks.ts";
import { serve } from "./http/server.ts";
import { checkWebhookVariables } from "./http/tokens.ts";
import { webhooksOf } from "./http/webhooks.ts";
import { OrphanChecks } from "./orphan-checks.ts";
import { Reconciler } from "./reconciler.ts";

/** A hung store or a large fleet must not keep webhooks away for longer. */
const READY_AT_THE_LATEST_MS = 10_000;
const LAST_REPLIES_MS = 50;

interface DaemonOptions {
  config: Config;
  log: Sink;
  shard?: Shard;
}

export interface Daemon {
  /** Reads the config and all credentials again. */
  reload(): void;
  /** Finishes the writes in flight, and lets go of everything. */
  stop(signal: string): Promise<void>;
}

/** Puts the daemon's parts together, and starts its first pass. */
export async function startDaemon({ config: first, log, shard }: DaemonOptions): Promise<Daemon> {
  checkWebhookVariables(first);
  let config = first;
  const metrics = new Metrics();
  const connection = await connect(config, {
    isDaemon: true,
    openStore: async (entry, context) => metrics.measure(await entry.open(context), entry.name),
  });
  const { clock } = connection;
  const endpointChecks = new EndpointChecks({
    engine: connection,
    emit: (event) => emit(event),
    findSync: (name) => reconciler.syncs.named([name])[0]?.sync,
  });
  const orphanChecks = new OrphanChecks({
    engine: connection,
    emit: (event) => emit(event),
    scope() {
      const { templates: entries, liveSyncs: live, unresolved } = reconciler;
      return live && { entries, live, unresolved };
    },
    shard,
  });
  const problems = new ProblemTracker(clock, (event) => emit(event));
  // These outlive a reload, so they are drained apart from the config's sinks.
  const ownSinks = [{ emit: log.emit }, metrics, endpointChecks, orphanChecks, problems];
  let sinks = await openSinks(config, connection, ownSinks);
  const emit: Emit = (event) => sinks.emit(event);
  const reconciler: Reconciler = new Reconciler({
    config,
    engine: connection,
    emit,
    shard,
    beforeWrite: (...write) => sinks.beforeWrite(...write),
    owesCommand: (sync, question) => sinks.owesCommand(sync, { dryRun: false, ...question }),
  });
  let webhooks = webhooksOf(config, connection.open, reconciler);

  let state: "starting" | "ready" | "stopping" = "starting";
  const ending = new AbortController();
  setMaxListeners(0, ending.signal);
  const server = await serve(config.server, {
    metrics,
    findWebhook: (name) => webhooks.get(name),
    report: atMostOnceAMinute(emit, clock),
    state: () => state,
    ending: ending.signal,
  });
  const { address: host, port } = server.address() as AddressInfo;
  emit({ type: "started", host, port, schedule: config.schedule });

  const reloader = new ConfigReloader({ current: () => config, apply, emit });
  const schedule = new Schedule(() => {
    // Not every file system reports changes.
    reloader.reloadIfChanged();
    reconciler.runAll("schedule");
  });
  schedule.set(config.schedule);
  await reloader.watch();
  endsWithin(clock, READY_AT_THE_LATEST_MS, reconciler.runAll("start")).then(() => {
    if (state === "starting") state = "ready";
  });

  async function apply(next: Config): Promise<void> {
    checkWebhookVariables(next);
    const earlier = config;
    const closeOldStores = await connection.reload(next);
    await reconciler.reconfigure(next);
    config = next;
    webhooks = webhooksOf(next, connection.open, reconciler);
    if (state !== "stopping") schedule.set(next.schedule);
    const oldSinks = next.sinkSettings === earlier.sinkSettings ? undefined : sinks;
    if (oldSinks) sinks = await openSinks(next, connection, ownSinks);

    const changes = compareSyncs(earlier, next);
    emit({ type: "reloaded", ...changes });
    for (const key of changesNeedingRestart(first, next)) {
      const message = `\`${key}\` has changed in the config, and keeps its old value until certcanon is restarted.`;
      emit({ type: "warning", code: "restart_needed", message });
    }
    const handedOver = oldSinks?.drain().then(() => sinks.takeOverFrom(earlier));
    const oldWork = Promise.all([reconciler.currentRuns(), handedOver]);
    oldWork.then(closeOldStores).then(() => {
      for (const name of earlier.stores.keys()) if (!config.stores.has(name)) metrics.forgetStore(name);
    });
    await reconciler.runChanged([...changes.added, ...changes.changed]);
  }

  async function stop(signal: string): Promise<void> {
    state = "stopping";
    emit({ type: "stopping", signal });
    server.close();
    schedule.stop();
    endpointChecks.stop();
    await Promise.all([reconciler.stop(), reloader.stop()]);
    // The callers of the runs that just finished get their outcome, and then all others get 503.
    await clock.sleep(LAST_REPLIES_MS);
    ending.abort();
    await clock.sleep(LAST_REPLIES_MS);
    await sinks.drain();
    await connection.stores.close();
    await log.drain?.();
  }

  return { reload: () => reloader.reload(), stop };
}
