// What the commands' declarations share.
import { type Command, InvalidArgumentError, Option } from "commander";

/** Lets a file of declarations add commands. Each command's code is loaded only when it is the one to run. */
export interface Commands {
  add(name: string, description: string, ...examples: string[]): Command;
  /** Takes the exit status of a command that prints its result. */
  print(status: Promise<number>): Promise<void>;
  /** Takes that of one that writes a log, whose reader must never hold the process up. */
  log(status: Promise<number>): Promise<void>;
}

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export const configOption = () => new Option("-c, --config <file>", "the YAML config").makeOptionMandatory();

export const passwordOption = () =>
  new Option("--password-env <variable>", "a variable that contains a password; may be repeated")
    .argParser(collect)
    .default([], "none");

export const wholeNumberFrom = (least: number) => (text: string) => {
  if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
};
