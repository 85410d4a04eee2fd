// The only file that knows how the product is put together. It follows src/daemon/daemon.ts, without HTTP and cron.
import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Writable } from "node:stream";
import { rollback } from "../../src/cli/rollback.ts";
import { buildConfig } from "../../src/config/config.ts";
import { compareSyncs } from "../../src/config/diff.ts";
import { configSchema } from "../../src/config/schema.ts";
import { webhookHandler } from "../../src/daemon/http/webhooks.ts";
import { Reconciler } from "../../src/daemon/reconciler.ts";
import { openSinks } from "../../src/notify/sinks.ts";
import { toLogRecord } from "../../src/report/log-record.ts";
import { Metrics } from "../../src/report/metrics.ts";
import { connect } from "../../src/sync/connect.ts";

/** One registry serves all schedules, since each new one would leave its observers of the process behind. */
const metrics = new Metrics();
for (const { name } of metrics.registry.getMetricsAsArray()) {
  if (!name.startsWith("certcanon_")) metrics.registry.removeSingleMetric(name);
}

export async function scrapeMetrics() {
  const text = await metrics.registry.metrics();
  metrics.registry.resetMetrics();
  return text;
}

/**
 * `raw` is a config as its file would hold it. `openStore(entry, context)` opens each store, `post` sends each
 * notification, `onLine` gets each log line and `onResult` each run's result. `outboxBytes` replaces the size limit of
 * the outbox's store. `flaw` is a sabotage: see sabotage.ts.
 */
export async function startDaemon(raw, { clock, shard, openStore, post, outboxBytes, onLine, onResult, flaw }) {
  async function load(raw, earlier = undefined) {
    const origin = { file: "/certcanon.yaml", text: "", earlier };
    const config = await buildConfig(configSchema.parse(raw), origin, (path, message) => {
      throw new Error(`${path.join(".")}: ${message}`);
    });
    if (config.outbox) config.outbox.store.traits.maxBytes = outboxBytes;
    flaw.config?.(config);
    return config;
  }
  let config = await load(raw);
  const connection = await connect(config, {
    clock,
    isDaemon: true,
    openStore: async (entry, context) => metrics.measure(await openStore(entry, context), entry.name),
  });
  flaw.connection?.(connection);
  const log = {
    emit(event) {
      const line = toLogRecord(event);
      if (line) onLine(line);
      if (event.type === "finished") onResult(event.result);
    },
  };
  let sinks = await openSinks(config, connection, [log, metrics], post);
  const emit = (event) => sinks.emit(event);
  let waitingRuns = 0;
  async function beforeWrite(...write) {
    waitingRuns++;
    await (flaw.beforeWrite ?? sinks.beforeWrite)(...write);
    waitingRuns--;
  }
  const reconciler = new Reconciler({ config, engine: connection, emit, shard, beforeWrite });
  flaw.reconciler?.(reconciler);

  async function apply(next) {
    const earlier = config;
    const closeOldStores = await connection.reload(next);
    await reconciler.reconfigure(next);
    config = next;
    const oldSinks = next.sinkSettings === earlier.sinkSettings ? undefined : sinks;
    if (oldSinks) sinks = await openSinks(next, connection, [log, metrics], post);
    const changes = compareSyncs(earlier, next);
    emit({ type: "reloaded", ...changes });
    Promise.all([reconciler.currentRuns(), oldSinks?.drain()]).then(closeOldStores);
    await reconciler.runChanged([...changes.added, ...changes.changed]);
  }

  let lastReload = Promise.resolve();
  return {
    isWaitingForOutbox: () => waitingRuns > 0,
    runAll: (trigger) => reconciler.runAll(trigger),
    /** A rotation job's request with `?wait=true`. */
    webhook(json) {
      const handle = webhookHandler({ type: "token" }, [...config.stores.values()], reconciler);
      return handle({ body: Buffer.from(JSON.stringify(json)), query: () => "true" });
    },
    reload(raw) {
      lastReload = lastReload.then(async () => apply(await load(raw, config)));
    },
  };
}

/** Runs the command `rollback --hold`, and gives its exit status. */
export function rollBack(raw, sync, onLine) {
  const config = join(tmpdir(), `rollback-${process.pid}.yaml`);
  writeFileSync(config, JSON.stringify(raw));
  const stdout = new Writable({
    write(chunk, _encoding, done) {
      for (const line of `${chunk}`.split("\n").filter(Boolean)) onLine(JSON.parse(line));
      done();
    },
  });
  return rollback({ config, only: sync, hold: true }, { stdout, stderr: stdout });
}
