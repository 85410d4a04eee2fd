import { decode } from "../decode/decode.ts";
import { escapeJson } from "../model/text.ts";
import type { Io } from "../system/io.ts";
import { parseConsumers } from "./consumers.ts";
import { report } from "./inspect-report.ts";
import { drawReport } from "./inspect-tree.ts";
import { readPaths, readVariable } from "./paths.ts";

/**
 * Exits 0 if there is anything to show, even material that a sync would refuse: showing why is the job.
 * With --for it is a check, and exits 1 unless every consumer would take the material.
 */
export async function inspect(
  paths: string[],
  options: { json?: boolean; for?: string[]; passwordEnv: string[] },
  io: Io,
): Promise<number> {
  const consumers = parseConsumers(options.for);
  const passwords = options.passwordEnv.map(readVariable);
  const material = await decode(await readPaths(paths, io), { passwords });
  const now = Date.now();
  const found = report(material, now, consumers);
  io.stdout.write(options.json ? `${escapeJson(JSON.stringify(found, null, 2))}\n` : drawReport(found, now));
  if (found.consumers.some(({ accepted }) => !accepted)) return 1;
  return [found.certificates, found.keys, found.requests].some(({ length }) => length > 0) ? 0 : 1;
}
