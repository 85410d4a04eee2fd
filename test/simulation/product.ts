// The only file that knows how the daemon is put together. It follows src/daemon/daemon.ts, without HTTP and cron.
import { buildConfig } from "../../src/config/config.ts";
import { configSchema } from "../../src/config/schema.ts";
import { webhookHandler } from "../../src/daemon/http/webhooks.ts";
import { Reconciler } from "../../src/daemon/reconciler.ts";
import { toLogRecord } from "../../src/events/log-record.ts";
import { Metrics } from "../../src/events/sinks/metrics.ts";
import { openSinks } from "../../src/events/sinks/sinks.ts";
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
 * `raw` is a config as its file would hold it. `openStore(entry, context)` opens each store, `onLine` gets each log
 * line and `onResult` each run's result. `flaw` is a sabotage: see sabotage.ts.
 */
export async function startDaemon(raw, { clock, openStore, onLine, onResult, flaw }) {
  const config = await buildConfig(configSchema.parse(raw), { file: "/certcanon.yaml", text: "" }, (path, message) => {
    throw new Error(`${path.join(".")}: ${message}`);
  });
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
  const { emit, beforeWrite } = await openSinks(config, connection, [log, metrics]);
  const reconciler = new Reconciler({ config, engine: connection, emit, beforeWrite });
  const handle = webhookHandler({ type: "token" }, [...config.stores.values()], reconciler);
  return {
    runAll: (trigger) => reconciler.runAll(trigger),
    /** A rotation job's request with `?wait=true`. */
    webhook: (json) => handle({ body: Buffer.from(JSON.stringify(json)), query: () => "true" }),
  };
}
