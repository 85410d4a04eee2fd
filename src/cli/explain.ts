import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { isNeedless } from "../explain/diagnosis.ts";
import { explainPlan } from "../explain/explain.ts";
import { parsePlan } from "../explain/plan/plan.ts";
import { reportAsJson, reportAsText } from "../explain/report/report.ts";
import { describeFileError, UsageError } from "../model/errors.ts";
import { printable } from "../model/text.ts";

/** Prints why the plan at `path`, or on standard input for `-`, changes certificates. Gives 1 for a needless change. */
export async function explain(path: string, options: { json?: boolean }): Promise<number> {
  const name = path === "-" ? "standard input" : path;
  const bytes = await (path === "-" ? buffer(process.stdin) : readFile(path)).catch((error) => {
    throw new UsageError(`cannot read ${printable(name)}: ${describeFileError(error)}`);
  });
  const explanation = await explainPlan(parsePlan(bytes, name));
  process.stdout.write(options.json ? reportAsJson(explanation) : reportAsText(explanation));
  return explanation.changes.some(isNeedless) ? 1 : 0;
}
