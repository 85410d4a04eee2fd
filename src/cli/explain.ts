import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { isNeedless } from "../explain/diagnosis.ts";
import { explainPlan } from "../explain/explain.ts";
import { parsePlan } from "../explain/plan/plan.ts";
import { reportAsJson, reportAsText } from "../explain/report/report.ts";
import { describeFileError, UsageError } from "../model/errors.ts";
import { printable } from "../model/text.ts";
import type { Io } from "../system/io.ts";

/** Prints why the plan at `path`, or on standard input for `-`, changes certificates. Gives 1 for a needless change. */
export async function explain(path: string, options: { json?: boolean }, io: Io): Promise<number> {
  const name = path === "-" ? "standard input" : path;
  const bytes = await (path === "-" ? buffer(io.stdin) : readFile(path)).catch((error) => {
    throw new UsageError(`cannot read ${printable(name)}: ${describeFileError(error)}`);
  });
  const explanation = await explainPlan(parsePlan(bytes, name));
  io.stdout.write(options.json ? reportAsJson(explanation) : reportAsText(explanation));
  return explanation.changes.some(isNeedless) ? 1 : 0;
}
