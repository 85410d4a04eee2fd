import { Option } from "commander";
import type { Io } from "../../system/io.ts";
import { type Commands, collect, configOption, wholeNumberFrom } from "./shared.ts";

export function addStatusCommands(commands: Commands, io: Io): void {
  commands
    .add(
      "status",
      "show what is wrong, and what each destination contains",
      "certcanon status -c certcanon.yaml",
      "certcanon status -c certcanon.yaml --json --expiring-within 14",
      "certcanon status -c certcanon.yaml --csv > inventory.csv",
    )
    .addOption(configOption())
    .option("--only <name>", "show only this sync, or this pattern's; may be repeated", collect)
    .option("--expiring-within <days>", "exit 1 if a stored certificate ends that soon", wholeNumberFrom(0))
    .option("--all", "list every problem and every destination, however many there are")
    .option("--json", "print JSON")
    .addOption(new Option("--csv", "print the inventory of certificates as CSV").conflicts("json"))
    .action(async (options) => commands.print((await import("../status.ts")).status(options, io)));

  commands
    .add(
      "verify",
      "check that the endpoints in `serves` present what is stored",
      "certcanon verify -c certcanon.yaml",
      "certcanon verify -c certcanon.yaml --only shop --wait 60",
    )
    .addOption(configOption())
    .option("--only <name>", "check only this sync, or this pattern's; may be repeated", collect)
    .option("--wait <seconds>", "ask again until all are current, for up to this long", wholeNumberFrom(0))
    .option("--json", "print JSON")
    .action(async (options) => commands.print((await import("../verify.ts")).verify(options, io)));
}
