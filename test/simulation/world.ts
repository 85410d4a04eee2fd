// The stores that schedules run against, kept from one schedule to the next because clients are slow to start.
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Metrics } from "../../src/events/sinks/metrics.ts";
import { writeFiles } from "../support/cli.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";

/** A call waits for its turn in the schedule, however slow the machine is. */
const NO_DEADLINE = { timeoutSeconds: 600 };

/** Each replica has a `host` with servers of its own, which tells whose call it is. All servers share their secrets. */
export async function startWorld() {
  const root = mkdtempSync(join(tmpdir(), "certcanon-simulation-"));
  const file = fileStore(root);
  const hosts = [await startHost("A", file), await startHost("B", file)];
  const [{ servers }, second] = hosts;
  for (const [type, server] of Object.entries(second.servers)) server.secrets = servers[type].secrets;
  second.servers.azure.now = servers.azure.now;
  const all = hosts.flatMap((host) => Object.values(host.servers));
  return {
    hosts,
    stores: { ...servers, file },
    reset() {
      for (const server of all) server.reset();
      for (const entry of readdirSync(root)) rmSync(join(root, entry), { recursive: true });
    },
    async stop() {
      for (const host of hosts) await host.disconnect();
      for (const server of all) await server.stop();
      rmSync(root, { recursive: true, force: true });
    },
  };
}

async function startHost(name, file) {
  const servers = { aws: await fakeAws(), gcp: await fakeGcp(), azure: await fakeAzure() };
  const remote = Object.entries(servers).map(([type, { config }]) => [type, { ...config, ...NO_DEADLINE }]);
  const adapters = new Map();
  const metrics = new Metrics();
  for (const metric of metrics.registry.getMetricsAsArray()) {
    if (!metric.name.startsWith("certcanon_")) metrics.registry.removeSingleMetric(metric.name);
  }
  return {
    name,
    servers,
    adapters,
    metrics,
    storeOptions: { ...Object.fromEntries(remote), file: file.config },
    /** Forgets all that the adapters have learnt, as the end of a process does. */
    async disconnect(types = [...adapters.keys()]) {
      for (const type of types) {
        await (await adapters.get(type))?.close?.();
        adapters.delete(type);
      }
    },
  };
}

/** The file store, with the test servers' way in for outsiders. */
function fileStore(root) {
  const current = (name) => (existsSync(join(root, name)) ? readFileSync(join(root, name), "utf8") : undefined);
  const archive = (name) => join(root, ".versions", name);
  const numbers = (name) => (existsSync(archive(name)) ? readdirSync(archive(name)) : []);
  return {
    config: { type: "file", root, settleSeconds: 0 },
    put: (name, text) => writeFiles(root, { [name]: text }),
    current,
    currentVersion: (name) => `${Math.max(0, ...numbers(name).map(Number))}`,
  };
}
