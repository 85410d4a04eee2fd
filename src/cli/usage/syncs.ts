// The commands that work on a config's syncs.
import { InvalidArgumentError, Option } from "commander";
import type { Shard } from "../../plan/plan.ts";
import type { Io } from "../../system/io.ts";
import { type Commands, collect, configOption, wholeNumberFrom } from "./shared.ts";

function parseShard(text: string): Shard {
  const [, index, count] = text.match(/^(\d+)\/(\d+)$/)?.map(Number) ?? [];
  if (index !== undefined && count && index < count) return { index, count };
  throw new InvalidArgumentError("Give I/N with I counted from 0, such as 0/4 to 3/4.");
}

const shardOption = () => new Option("--shard <i/n>", "take only share I of N, counted from 0").argParser(parseShard);

export function addSyncCommands(commands: Commands, io: Io): void {
  commands
    .add(
      "sync",
      "run one pass over the config's syncs",
      "certcanon sync -c certcanon.yaml",
      "certcanon sync -c certcanon.yaml --check",
      "certcanon sync -c certcanon.yaml --only shop --force",
    )
    .addOption(configOption())
    .option("--only <name>", "run only this sync, or this pattern's; may be repeated", collect)
    .option("--dry-run", "say what would be written, and write nothing")
    .option("--check", "a dry run that exits 1 if it would write")
    .option("--force", "lift all guards; needs --only")
    .addOption(shardOption())
    .action(async (options) => commands.log((await import("../sync.ts")).sync(options, io)));

  commands
    .add("run", "run as a daemon: watch drops, keep the schedule and take webhooks", "certcanon run -c certcanon.yaml")
    .addOption(configOption())
    .addOption(shardOption())
    .action(async (options) => commands.log((await import("../run.ts")).run(options, io)));

  commands
    .add(
      "status",
      "show what each destination holds, and whether it is in sync",
      "certcanon status -c certcanon.yaml",
      "certcanon status -c certcanon.yaml --json --expiring-within 14",
    )
    .addOption(configOption())
    .option("--only <name>", "show only this sync, or this pattern's; may be repeated", collect)
    .option("--expiring-within <days>", "exit 1 if a stored certificate ends that soon", wholeNumberFrom(0))
    .option("--json", "print JSON")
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

  commands
    .add(
      "rollback",
      "take a sync back to what its destinations held before",
      "certcanon rollback -c certcanon.yaml --only shop --hold --dry-run",
      "certcanon rollback -c certcanon.yaml --only shop --hold --to 3",
    )
    .addOption(configOption())
    .requiredOption("--only <name>", "the sync")
    .option("--to <version>", "the version to go back to, as `history` lists it")
    .option(
      "--hold",
      "refuse what is taken back until the source has something else; without it, the sync must be paused",
    )
    .option("--dry-run", "say what would be written, and write nothing")
    .action(async (options) => commands.log((await import("../rollback.ts")).rollback(options, io)));

  commands
    .add("validate", "check the config, offline", "certcanon validate -c certcanon.yaml")
    .addOption(configOption())
    .action(async (options) => commands.print((await import("../validate.ts")).validate(options, io)));

  commands
    .add(
      "history",
      "list each destination's versions, with what changed between them",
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
    .option("--keep <n>", "leave the newest N versions, the current one included", wholeNumberFrom(1))
    .addOption(new Option("--denied", "remove the versions that hold a key listed in `denyKeys`").conflicts("keep"))
    .option("--only <name>", "prune only this sync, or this pattern's; may be repeated", collect)
    .option("--dry-run", "say what would go, and remove nothing")
    .action(async (options) => commands.log((await import("../prune.ts")).prune(options, io)));
}
