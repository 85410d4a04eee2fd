// The commands that read whole stores.
import { Option } from "commander";
import type { Io } from "../../system/io.ts";
import { type Commands, collect, configOption, passwordOption } from "./shared.ts";

const TARGETS = "a store, or STORE:PREFIX for the names that start so; by default, every store";

export const storedPasswordOption = () =>
  new Option("--password-from <secret>", "STORE:NAME or STORE:NAME#FIELD of a password; may be repeated").argParser(
    collect,
  );

export function addEstateCommands(commands: Commands, io: Io): void {
  commands
    .add(
      "scan",
      "list the secrets that hold certificates, worst first; it only reads",
      "certcanon scan -c stores.yaml",
      "certcanon scan -c stores.yaml --json aws:tls/",
    )
    .argument("[store...]", TARGETS)
    .addOption(configOption())
    .addOption(passwordOption())
    .addOption(storedPasswordOption())
    .option("--json", "print JSON")
    .action(async (targets, options) => commands.print((await import("../scan.ts")).scan(targets, options, io)));

  commands
    .add(
      "init",
      "print a config that adopts every sound secret in place; it only reads",
      "certcanon init -c stores.yaml > certcanon.yaml",
      "certcanon init -c certcanon.yaml --password-env PFX_PASSWORD aws:tls/ > next.yaml",
    )
    .argument("[store...]", TARGETS)
    .addOption(configOption())
    .addOption(passwordOption())
    .addOption(storedPasswordOption())
    .action(async (targets, options) => commands.print((await import("../init.ts")).init(targets, options, io)));
}
