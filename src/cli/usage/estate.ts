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
      "list the secrets that contain certificates, worst first; it only reads",
      "certcanon scan -c stores.yaml",
      "certcanon scan -c stores.yaml --json aws:tls/",
      "certcanon scan -c certcanon.yaml --key SPKI_SHA256",
    )
    .argument("[store...]", TARGETS)
    .addOption(configOption())
    .addOption(passwordOption())
    .addOption(storedPasswordOption())
    .option(
      "--key <hash>",
      "list every version that contains this key, by its or its certificate's SHA-256; may be repeated",
      collect,
    )
    .option("--json", "print JSON")
    .action(async (targets, options) => {
      if (options.key) return commands.print((await import("../scan-key.ts")).scanForKey(targets, options, io));
      return commands.print((await import("../scan.ts")).scan(targets, options, io));
    });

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
    .option("--patterns", "join secrets with one layout and similar names into a pattern, which takes later ones too")
    .action(async (targets, options) => commands.print((await import("../init.ts")).init(targets, options, io)));
}
