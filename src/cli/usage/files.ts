// The commands that work on files, and need no config.
import { Option } from "commander";
import { FORMAT_NAMES } from "../../formats/table.ts";
import { UsageError } from "../../model/errors.ts";
import { KINDS } from "../../model/kinds.ts";
import type { Io } from "../../system/io.ts";
import { storedPasswordOption } from "./estate.ts";
import { addExplainCommand } from "./explain.ts";
import { type Commands, collect, passwordOption } from "./shared.ts";

const forOption = () =>
  new Option("--for <consumer>", "exit 1 if this consumer would reject it; may be repeated").argParser(collect);

export function addFileCommands(commands: Commands, io: Io): void {
  commands
    .add(
      "normalize",
      "print files' material in canonical form, without guards",
      "certcanon normalize order.zip site.key",
      "certcanon normalize --format json --password-env PFX_PASSWORD site.pfx",
      "certcanon normalize --out clean drop/",
      "certcanon normalize --kind bundle --check ca.pem",
    )
    .argument("<path...>", "files or folders, read together; - is standard input")
    .addOption(new Option("--kind <kind>", "what the material is; by default, that of the format").choices(KINDS))
    .addOption(
      new Option("--format <format>", "what to print; by default fullchain, bundle or csr").choices(FORMAT_NAMES),
    )
    .addOption(passwordOption())
    .option("--select <host>", "the host name whose certificate is wanted")
    .addOption(new Option("--key-type <type>", "choose among leaves by their key").choices(["rsa", "ec"]))
    .addOption(forOption())
    .option("--include-root", "end the chain with its root")
    .addOption(
      new Option("--fetch-issuers <glob>", "fetch missing issuers from these hosts; may be repeated")
        .argParser(collect)
        .conflicts("check"),
    )
    .addOption(
      new Option("--key-encoding <encoding>", "traditional is PKCS#1 or SEC1").choices(["pkcs8", "traditional"]),
    )
    .addOption(new Option("--encryption <cipher>", "of a PFX that is written").choices(["3des", "aes256"]))
    .option("--pfx-password-env <variable>", "a variable that contains the password of a keystore that is written")
    .option("--key-password-env <variable>", "a variable that contains the password of a PEM key that is written")
    .option("--alias <name>", "the name of the key's entry in a PFX or JKS")
    .option("--key-first", "put the key before the certificates in format combined")
    .option("--out <folder>", "write the JSON, PEM and PFX forms, or --format alone, to this folder")
    .addOption(new Option("--check", "exit 1 if a file is not canonical").conflicts("out"))
    .action(async (paths, options) => commands.print((await import("../normalize.ts")).normalize(paths, options, io)));

  commands
    .add(
      "inspect",
      "show the chain and keys in files or secrets, and what would be fixed",
      "certcanon inspect drop/",
      "certcanon inspect --json --password-env PFX_PASSWORD site.pfx",
      "certcanon inspect -c certcanon.yaml aws:tls/shop",
    )
    .argument("<path...>", "files or folders, read together; - is standard input. With -c, STORE:NAME")
    .option("-c, --config <file>", "read secrets from this config's stores, rather than files")
    .addOption(passwordOption())
    .addOption(storedPasswordOption())
    .addOption(forOption())
    .option("--json", "print JSON")
    .action(async (paths, options) => {
      if (options.config)
        return commands.print((await import("../inspect-stored.ts")).inspectStored(paths, options, io));
      if (options.passwordFrom) throw new UsageError("--password-from names a secret, and so needs -c.");
      return commands.print((await import("../inspect.ts")).inspect(paths, options, io));
    });

  addExplainCommand(commands, io);
}
