import { createRequire } from "node:module";
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import type { Shard } from "../config/plan.ts";
import { FORMAT_NAMES } from "../formats/table.ts";
import { errorCode, UsageError } from "../model/errors.ts";
import { KINDS } from "../model/kinds.ts";
import { printable } from "../model/text.ts";
import { toFault } from "../sync/result.ts";
import type { Io } from "../system/io.ts";

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function parseShard(text: string): Shard {
  const [, index, count] = text.match(/^(\d+)\/(\d+)$/)?.map(Number) ?? [];
  if (index !== undefined && count && index < count) return { index, count };
  throw new InvalidArgumentError("Give I/N with I counted from 0, such as 0/4 to 3/4.");
}

const config = () => new Option("-c, --config <file>", "the YAML config").makeOptionMandatory();
const shard = () => new Option("--shard <i/n>", "take only share I of N, counted from 0").argParser(parseShard);
const passwords = () =>
  new Option("--password-env <variable>", "a variable that holds a password; may be repeated")
    .argParser(collect)
    .default([], "none");

/** Runs a command line and gives its exit status. Each command's code is loaded only when it is the one to run. */
export async function main(argv: string[], io: Io): Promise<number> {
  let status = 0;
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
  const command = (name: string, description: string, ...examples: string[]) =>
    program
      .command(name)
      .description(description)
      .addHelpText("after", `\nExamples:${examples.map((example) => `\n  ${example}`).join("")}`);

  command(
    "sync",
    "run one pass over the config's syncs",
    "certcanon sync -c certcanon.yaml",
    "certcanon sync -c certcanon.yaml --check",
    "certcanon sync -c certcanon.yaml --only shop --force",
  )
    .addOption(config())
    .option("--only <name>", "run only this sync, or this pattern's; may be repeated", collect)
    .option("--dry-run", "say what would be written, and write nothing")
    .option("--check", "a dry run that exits 1 if it would write")
    .option("--force", "lift all guards; needs --only")
    .addOption(shard())
    .action(async (options) => {
      status = await (await import("./sync.ts")).sync(options, io);
    });

  command("run", "run as a daemon: watch drops, keep the schedule and take webhooks", "certcanon run -c certcanon.yaml")
    .addOption(config())
    .addOption(shard())
    .action(async (options) => {
      status = await (await import("./run.ts")).run(options, io);
    });

  command(
    "status",
    "show what each destination holds, and whether it is in sync",
    "certcanon status -c certcanon.yaml",
    "certcanon status -c certcanon.yaml --json",
  )
    .addOption(config())
    .option("--only <name>", "show only this sync, or this pattern's; may be repeated", collect)
    .option("--json", "print JSON")
    .action(async (options) => {
      status = await (await import("./status.ts")).status(options, io);
    });

  command(
    "rollback",
    "take a paused sync back to what its destinations held before",
    "certcanon rollback -c certcanon.yaml --only shop --dry-run",
  )
    .addOption(config())
    .requiredOption("--only <name>", "the sync, which must be paused")
    .option("--dry-run", "say what would be written, and write nothing")
    .action(async (options) => {
      status = await (await import("./rollback.ts")).rollback(options, io);
    });

  command("validate", "check the config, offline", "certcanon validate -c certcanon.yaml")
    .addOption(config())
    .action(async (options) => {
      status = await (await import("./validate.ts")).validate(options, io);
    });

  command(
    "normalize",
    "print files' material in canonical form, offline and without guards",
    "certcanon normalize order.zip site.key",
    "certcanon normalize --format json --password-env PFX_PASSWORD site.pfx",
    "certcanon normalize --out clean drop/",
    "certcanon normalize --kind bundle --check ca.pem",
  )
    .argument("<path...>", "files or folders, pooled; - is standard input")
    .addOption(new Option("--kind <kind>", "what the material is; by default, that of the format").choices(KINDS))
    .addOption(
      new Option("--format <format>", "what to print; by default fullchain, bundle or csr").choices(FORMAT_NAMES),
    )
    .addOption(passwords())
    .option("--select <host>", "the host name whose certificate is wanted")
    .option("--include-root", "end the chain with its root")
    .addOption(
      new Option("--key-encoding <encoding>", "traditional is PKCS#1 or SEC1").choices(["pkcs8", "traditional"]),
    )
    .addOption(new Option("--encryption <cipher>", "of a PFX that is written").choices(["3des", "aes256"]))
    .option("--pfx-password-env <variable>", "a variable that holds the password of a PFX that is written")
    .option("--out <folder>", "write every part to this folder")
    .addOption(new Option("--check", "exit 1 if a file is not canonical").conflicts("out"))
    .action(async (paths, options) => {
      status = await (await import("./normalize.ts")).normalize(paths, options, io);
    });

  command(
    "inspect",
    "draw what files hold as a chain tree, with what would be fixed",
    "certcanon inspect drop/",
    "certcanon inspect --json --password-env PFX_PASSWORD site.pfx",
  )
    .argument("<path...>", "files or folders, pooled; - is standard input")
    .addOption(passwords())
    .option("--json", "print JSON")
    .action(async (paths, options) => {
      status = await (await import("./inspect.ts")).inspect(paths, options, io);
    });

  command(
    "explain",
    "say why a Terraform plan changes a certificate",
    "terraform show -json tfplan > plan.json && certcanon explain plan.json",
    "terraform show -json tfplan | certcanon explain --json -",
  )
    .argument("<plan>", "the output of `terraform show -json`; - is standard input")
    .option("--json", "print JSON")
    .action(async (plan, options) => {
      status = await (await import("./explain.ts")).explain(plan, options);
    });

  // A reader such as `head` may leave early, and that must not stop a write halfway.
  io.stdout.on("error", (error) => {
    if (errorCode(error) !== "EPIPE") throw error;
  });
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
