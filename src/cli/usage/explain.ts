import { InvalidArgumentError, Option } from "commander";
import { FAILING_VERDICTS } from "../../explain/diagnosis.ts";
import type { Io } from "../../system/io.ts";
import { type Commands, collect } from "./shared.ts";

const VERDICT_NAMES = FAILING_VERDICTS.join(", ");

function collectVerdict(text: string, earlier?: string[]): string[] {
  if (FAILING_VERDICTS.some((verdict) => verdict === text)) return collect(text, earlier);
  throw new InvalidArgumentError(`Give one of: ${VERDICT_NAMES}.`);
}

export function addExplainCommand(commands: Commands, io: Io): void {
  commands
    .add(
      "explain",
      "say why a Terraform plan changes a certificate, and exit 1 if it should not",
      "terraform show -json tfplan > plan.json && certcanon explain plan.json",
      "terraform show -json tfplan | certcanon explain --markdown --allow cosmetic - > comment.md",
    )
    .argument("<plan>", "the output of `terraform show -json`; - is standard input")
    .option("--allow <verdict>", `do not fail for this verdict (${VERDICT_NAMES}); may be repeated`, collectVerdict)
    .option("--json", "print JSON")
    .addOption(new Option("--markdown", "print a comment for a pull request").conflicts("json"))
    .action(async (plan, options) => commands.print((await import("../explain.ts")).explain(plan, options, io)));
}
