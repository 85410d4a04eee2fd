// The commands that work on earlier versions.
import { Option } from "commander";
import type { Io } from "../../system/io.ts";
import { type Commands, collect, configOption, wholeNumberFrom } from "./shared.ts";

export function addHistoryCommands(commands: Commands, io: Io): void {
  commands
    .add(
      "rollback",
      "take a sync back to the last material that was accepted before the current one",
      "certcanon rollback -c certcanon.yaml --only shop --dry-run",
      "certcanon rollback -c certcanon.yaml --only shop --to 3",
    )
    .addOption(configOption())
    .requiredOption("--only <name>", "the sync")
    .option("--to <version>", "the version to go back to, as `history` lists it")
    .option("--hold", "refuse what is taken back until a renewal arrives; this is the default")
    .option("--no-hold", "place no hold; the sync must be paused")
    .option("--dry-run", "say what would be written, and write nothing")
    .action(async (options) => commands.log((await import("../rollback.ts")).rollback(options, io)));

  commands
    .add(
      "history",
      "list each destination's versions, with what became of each and what it changed",
      "certcanon history -c certcanon.yaml --only shop",
    )
    .addOption(configOption())
    .requiredOption("--only <name>", "the sync")
    .option("--json", "print JSON")
    .action(async (options) => commands.print((await import("../history.ts")).history(options, io)));

  commands
    .add(
      "prune",
      "destroy earlier versions of the destinations",
      "certcanon prune -c certcanon.yaml --keep 2 --dry-run",
      "certcanon prune -c certcanon.yaml --denied",
    )
    .addOption(configOption())
    .option("--keep <n>", "leave the newest N versions, and the newest N that a rollback could use", wholeNumberFrom(1))
    .addOption(new Option("--denied", "remove the versions that contain a key listed in `denyKeys`").conflicts("keep"))
    .option("--force", "with --denied, also remove versions that have other fields, or whose key cannot be read")
    .option("--only <name>", "prune only this sync, or this pattern's; may be repeated", collect)
    .option("--dry-run", "say what would go, and remove nothing")
    .action(async (options) => commands.log((await import("../prune.ts")).prune(options, io)));
}
