import { InvalidArgumentError, Option } from "commander";
import { PURPOSES, type Purpose } from "../../permissions/table.ts";
import type { Io } from "../../system/io.ts";
import { type Commands, collect, configOption } from "./shared.ts";

function collectPurpose(value: string, earlier: string[] = []): string[] {
  if (PURPOSES.includes(value as Purpose)) return [...earlier, value];
  throw new InvalidArgumentError(`Give one of ${PURPOSES.join(", ")}.`);
}

const forOption = () =>
  new Option("--for <command>", "a command that must be allowed; may be repeated (default: sync and run)").argParser(
    collectPurpose,
  );

export function addCheckCommands(commands: Commands, io: Io): void {
  commands
    .add(
      "validate",
      "check the config and, with --online, its access to the stores",
      "certcanon validate -c certcanon.yaml",
      "certcanon validate -c certcanon.yaml --online",
    )
    .addOption(configOption())
    .option("--online", "read what the config names, and ask the stores whether its writes would be allowed")
    .addOption(forOption())
    .action(async (options) => commands.print((await import("../validate.ts")).validate(options, io)));

  commands
    .add(
      "permissions",
      "print the least permissions that the config needs, offline",
      "certcanon permissions -c certcanon.yaml",
      "certcanon permissions -c certcanon.yaml --store vault --for rollback --for prune",
    )
    .addOption(configOption())
    .option(
      "--store <name>",
      "print only this store's policy or role, ready to apply; repeat it to merge several",
      collect,
    )
    .addOption(forOption())
    .action(async (options) => commands.print((await import("../permissions.ts")).permissions(options, io)));
}
