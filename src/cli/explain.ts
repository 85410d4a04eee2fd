import { constants } from "node:buffer";
import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { fails } from "../explain/diagnosis.ts";
import { explainPlan } from "../explain/explain.ts";
import { parsePlan } from "../explain/plan/plan.ts";
import { reportAsJson, reportAsMarkdown, reportAsText } from "../explain/report/report.ts";
import { describeFileError, UsageError } from "../model/errors.ts";
import { printable } from "../model/text.ts";
import type { Io } from "../system/io.ts";

interface Options {
  json?: boolean;
  markdown?: boolean;
  allow?: string[];
}

/** Prints why the plan at `path`, or on standard input for `-`, changes certificates. Gives 1 if a verdict fails. */
export async function explain(path: string, { json, markdown, allow = [] }: Options, io: Io): Promise<number> {
  const name = path === "-" ? "standard input" : printable(path);
  const bytes = await (path === "-" ? buffer(io.stdin) : readFile(path)).catch((error) => {
    throw new UsageError(`cannot read ${name}: ${describeFileError(error)}`);
  });
  if (bytes.length > constants.MAX_STRING_LENGTH)
    throw new UsageError(`${name} is over 500 MB. Plan a part with -target.`);
  const explanation = await explainPlan(parsePlan(bytes, name));
  const report = markdown ? reportAsMarkdown : reportAsText;
  io.stdout.write((json ? reportAsJson : report)(explanation, allow));
  return explanation.changes.some((diagnosis) => fails(diagnosis, allow)) ? 1 : 0;
}
