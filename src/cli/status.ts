import { loadConfig } from "../config/load.ts";
import { label } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { hasPlaceholder } from "../config/template.ts";
import { toFault } from "../model/fault.ts";
import { DAY, isoTime, printable } from "../model/text.ts";
import { isInEachNamespace } from "../plan/namespaces.ts";
import { certificatesIn } from "../report/run-events.ts";
import type { OpenStore } from "../stores/pool.ts";
import { callStore } from "../stores/pool.ts";
import { connect } from "../sync/connect.ts";
import type { RunResult } from "../sync/result.ts";
import type { Io } from "../system/io.ts";
import { printJson } from "./json.ts";
import { dryRunOf } from "./one-pass.ts";
import { selectSyncs } from "./select.ts";
import { drawStatus, type LeftCopy, statusReport } from "./status-report.ts";

interface Options {
  config: string;
  json?: boolean;
  only?: string[];
  /** In days. */
  expiringWithin?: number;
}

/** A dry run, shown as what each destination holds. */
export async function status(options: Options, io: Io): Promise<number> {
  const config = await loadConfig(options.config);
  const connection = await connect(config);
  const { syncs, unresolved, unresolvedAfter } = await selectSyncs(config, connection.open, options.only);
  const results = await dryRunOf(syncs, connection, {
    trigger: "status",
    concurrency: config.concurrency,
    named: options.only,
  });
  const entries = config.syncs.filter(({ name }) => !options.only || options.only.includes(name));
  const leftCopies = await Promise.all(entries.map((sync) => findLeftCopies(sync, connection.open)));
  await connection.stores.close();

  const report = statusReport(
    [...results, ...unresolved, ...(unresolvedAfter?.(results) ?? [])],
    leftCopies.flat(),
    Date.now(),
  );
  if (options.json) printJson(report, io);
  else io.stdout.write(drawStatus(report));
  const endingSoon = options.expiringWithin === undefined ? [] : describeEndingSoon(results, options.expiringWithin);
  for (const line of endingSoon) io.stderr.write(`${printable(line)}\n`);
  return endingSoon.length || report.destinations.some(({ code, keyDenied }) => code || keyDenied) ? 1 : 0;
}

/** A namespace that stops matching keeps its copy, which is then no longer renewed. */
async function findLeftCopies({ name: sync, to }: Sync, open: OpenStore): Promise<LeftCopy[]> {
  const copies: LeftCopy[] = [];
  for (const { secret } of to.filter(isInEachNamespace)) {
    if (hasPlaceholder(secret.name)) continue;
    try {
      const names = await callStore(open, secret, async (store) =>
        store.namespaces?.listUnchosen(secret.name.slice("*/".length)),
      );
      for (const name of names ?? []) copies.push({ sync, secret: label({ store: secret.store, name }) });
    } catch (error) {
      copies.push({ sync, secret: label(secret), unlisted: toFault(error).message });
    }
  }
  return copies;
}

function describeEndingSoon(results: RunResult[], days: number): string[] {
  const now = Date.now();
  return results
    .flatMap(({ destinations }) => destinations)
    .flatMap(({ secret, stored }) =>
      certificatesIn(stored)
        .filter(({ notAfter }) => notAfter <= now + days * DAY)
        .map(({ subject, notAfter }) => {
          const verb = notAfter < now ? "ended" : "ends";
          return `expiring: "${subject}" in ${secret} ${verb} at ${isoTime(notAfter)}.`;
        }),
    );
}
