import { printable } from "../model/text.ts";
import type { Io } from "../system/io.ts";

/** Prints a report whose texts stay harmless on a terminal even after `jq -r` has unquoted them. */
export function printJson(report: object, { stdout }: Io): void {
  const escaped = (_key: string, value: unknown) => (typeof value === "string" ? printable(value) : value);
  stdout.write(`${JSON.stringify(report, escaped, 2)}\n`);
}
