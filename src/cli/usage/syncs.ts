// The commands that run a config's syncs.
import { InvalidArgumentError, Option } from "commander";
import type { Shard } from "../../plan/plan.ts";
import type { Io } from "../../system/io.ts";
import { type Commands, collect, configOption } from "./shared.ts";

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
    .option("--force", "lift all guards once; in place, accept what was last refused; needs --only")
    .addOption(shardOption())
    .action(async (options) => commands.log((await import("../sync.ts")).sync(options, io)));

  commands
    .add(
      "run",
      "run as a daemon: watch sources, keep the schedule and take webhooks",
      "certcanon run -c certcanon.yaml",
    )
    .addOption(configOption())
    .addOption(shardOption())
    .action(async (options) => commands.log((await import("../run.ts")).run(options, io)));
}
