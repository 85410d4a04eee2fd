import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { describeFileError, errorCode, Refusal, UsageError } from "../model/errors.ts";
import { toFault } from "../model/fault.ts";
import { printable } from "../model/text.ts";
import type { Io } from "../system/io.ts";
import { addCheckCommands } from "./usage/checks.ts";
import { addEstateCommands } from "./usage/estate.ts";
import { addFileCommands } from "./usage/files.ts";
import { addHistoryCommands } from "./usage/history.ts";
import type { Commands } from "./usage/shared.ts";
import { addStatusCommands } from "./usage/status.ts";
import { addSyncCommands } from "./usage/syncs.ts";

/** Runs a command line and gives its exit status. */
export async function main(argv: string[], io: Io): Promise<number> {
  let status = 0;
  let outputError: unknown;
  // Unhandled, this would end the process, perhaps between the writes of a certificate and its key.
  io.stdout.on("error", (error) => {
    outputError ??= error;
  });
  io.stderr.on("error", () => {});
  const program = new Command("certcanon")
    .description("Writes certificates to secret stores in one canonical form, and only when their meaning changed.")
    .version(createRequire(import.meta.url)("certcanon/package.json").version)
    .addHelpText("after", "\nExamples:\n  certcanon inspect order.zip\n  certcanon sync -c certcanon.yaml --dry-run")
    .addHelpText("after", "\nExit status: 0 done; 1 something was refused, failed or found; 2 wrong usage or config.")
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(text),
      outputError: (text, write) => write(`${text.trimEnd().split("\n").map(printable).join("\n")}\n`),
    })
    .exitOverride();
  const commands: Commands = {
    add: (name, description, ...examples) =>
      program
        .command(name)
        .description(description)
        .addHelpText("after", `\nExamples:${examples.map((example) => `\n  ${example}`).join("")}`),
    async log(work) {
      status = await work;
    },
    async print(work) {
      status = await work;
      await new Promise((flushed) => io.stdout.write("", () => setImmediate(flushed)));
      // A reader such as `head` may leave early, and has then had all that it wanted.
      if (outputError && errorCode(outputError) !== "EPIPE") {
        throw new Refusal("unstorable", `cannot write the output: ${describeFileError(outputError)}.`);
      }
    },
  };
  addSyncCommands(commands, io);
  addStatusCommands(commands, io);
  addHistoryCommands(commands, io);
  addCheckCommands(commands, io);
  addEstateCommands(commands, io);
  addFileCommands(commands, io);
  try {
    await program.parseAsync(argv);
    return status;
  } catch (error) {
    return reportError(error, io);
  }
}

export function reportError(error: unknown, { stderr }: Io): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (error instanceof UsageError) {
    stderr.write(`${error.message.split("\n").map(printable).join("\n")}\n`);
    return 2;
  }
  const { code, message } = toFault(error);
  stderr.write(`${printable(`${code}: ${message}`)}\n`);
  return 1;
}
