import type { Io } from "../../system/io.ts";
import { type Commands, configOption } from "./shared.ts";

export function addCheckCommands(commands: Commands, io: Io): void {
  commands
    .add("validate", "check the config, offline", "certcanon validate -c certcanon.yaml")
    .addOption(configOption())
    .action(async (options) => commands.print((await import("../validate.ts")).validate(options, io)));
}
