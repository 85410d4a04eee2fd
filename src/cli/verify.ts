import PQueue from "p-queue";
import { loadConfig } from "../config/load.ts";
import type { Sync } from "../config/sync.ts";
import { backoffMs } from "../model/backoff.ts";
import { UsageError } from "../model/errors.ts";
import { type Fault, isFault } from "../model/fault.ts";
import { isoTime, printable } from "../model/text.ts";
import { checkEndpoint, type EndpointCheck } from "../serving/check.ts";
import { readStoredSet } from "../serving/stored-set.ts";
import { connect } from "../sync/connect.ts";
import type { Engine } from "../sync/engine.ts";
import type { Io } from "../system/io.ts";
import { printJson } from "./json.ts";
import { selectSyncs } from "./select.ts";
import { drawTable } from "./table.ts";

const BACKOFF = { firstMs: 250, longestMs: 5000 };

interface Options {
  config: string;
  only?: string[];
  json?: boolean;
  /** In seconds. */
  wait?: number;
}

interface SyncCheck {
  sync: string;
  checks: EndpointCheck[];
  /** Why what is stored is not known, or not all of it. */
  faults: Fault[];
}

export async function verify(options: Options, io: Io): Promise<number> {
  const config = await loadConfig(options.config);
  const connection = await connect(config);
  try {
    const selection = await selectSyncs(config, connection.open, options.only);
    const serving = new Set(config.syncs.filter(({ serves }) => serves.length).map(({ name }) => name));
    const syncs = selection.syncs.map(({ sync }) => sync).filter(({ serves }) => serves.length);
    const unresolved = selection.unresolved.filter(({ sync }) => serving.has(sync));
    // A pipeline must not take "nothing was checked" for success, unless an optional pattern has no match.
    if (!serving.size || (options.only && selection.syncs.length && !syncs.length && !unresolved.length)) {
      throw new UsageError(`no ${options.only ? "chosen " : ""}sync has \`serves\`. Name its endpoints there.`);
    }

    const results = await checkUntilServed(syncs, connection, { ...options, concurrency: config.concurrency });
    for (const { sync, destinations } of unresolved) {
      results.push({ sync, checks: [], faults: destinations.filter((one) => isFault(one)).slice(0, 1) });
    }
    const report = reportOf(results);
    if (options.json) printJson(report, io);
    else io.stdout.write(drawReport(report));
    return results.every(isServed) ? 0 : 1;
  } finally {
    await connection.stores.close();
  }
}

const isServed = ({ checks, faults }: SyncCheck): boolean =>
  !faults.length && checks.every(({ state }) => state === "current");

/** Asks again for each sync that is not served yet, and reads its destinations again, since a write may be on its way. */
function checkUntilServed(
  syncs: Sync[],
  engine: Engine,
  { wait = 0, concurrency }: { wait?: number; concurrency: number },
): Promise<SyncCheck[]> {
  const { clock } = engine;
  const queue = new PQueue({ concurrency });
  const deadline = clock.monotonic() + wait * 1000;
  return Promise.all(
    syncs.map(async (sync) => {
      for (let retry = 0; ; retry++) {
        const result = await queue.add(() => checkSync(sync, engine));
        const left = deadline - clock.monotonic();
        if (isServed(result) || left <= 0) return result;
        await clock.sleep(Math.min(backoffMs(BACKOFF, retry), left));
      }
    }),
  );
}

async function checkSync(sync: Sync, engine: Engine): Promise<SyncCheck> {
  const { set, faults } = await readStoredSet(sync, engine);
  if (!set) return { sync: sync.name, checks: [], faults };
  const checks = await Promise.all(sync.serves.map((endpoint) => checkEndpoint(endpoint, set, engine.clock)));
  return { sync: sync.name, checks, faults };
}

function reportOf(results: SyncCheck[]) {
  return {
    endpoints: results.flatMap(({ sync, checks }) => checks.map((check) => describeEndpoint(sync, check))),
    problems: results.flatMap(({ sync, faults }) => faults.map(({ code, message }) => ({ sync, code, message }))),
  };
}

function describeEndpoint(sync: string, { endpoint, state, serverName, message, ips }: EndpointCheck) {
  return {
    sync,
    address: endpoint.address,
    state,
    serverName: serverName ?? null,
    message,
    ips: ips.map(({ ip, state, leaf }) => ({
      ip,
      state,
      sha256: leaf?.sha256 ?? null,
      notAfter: leaf ? isoTime(leaf.notAfter) : null,
    })),
  };
}

/** One row for each IP address, and under the table why each endpoint is not current. */
function drawReport({ endpoints, problems }: ReturnType<typeof reportOf>): string {
  const rows = endpoints.flatMap(({ sync, address, serverName, state, ips }) => {
    if (!ips.length) return [[sync, address, serverName, null, null, state]];
    return ips.map(({ ip, notAfter, state }) => [sync, address, serverName, ip, notAfter?.slice(0, 10), state]);
  });
  const lines = drawTable(["SYNC", "ADDRESS", "SERVER NAME", "IP", "VALID TO", "STATE"], rows);
  const notes = [...endpoints, ...problems].flatMap(({ sync, message }) => (message ? `${sync}: ${message}` : []));
  if (notes.length) lines.push("", ...notes.map(printable));
  return `${lines.join("\n")}\n`;
}
