// Turns the flags of `normalize` into what is to be done.
import type { CanonOptions } from "../canon/canonical.ts";
import type { KeyType } from "../canon/leaf.ts";
import { HOST_GLOB_RULE, type HostList, hostList, toHostGlob } from "../config/hosts.ts";
import { withDefaults } from "../consumers/defaults.ts";
import { type ConsumerName, PROFILES } from "../consumers/profiles.ts";
import { ALIAS, type FormatName, type RenderOptions } from "../formats/format.ts";
import {
  type Format,
  findFormat,
  formatNamesOf,
  PRINTED_BY_DEFAULT,
  SAVED_BY_DEFAULT,
  STORED_BY_DEFAULT,
} from "../formats/table.ts";
import { UsageError } from "../model/errors.ts";
import { KINDS, type Kind } from "../model/kinds.ts";
import { parseConsumers } from "./consumers.ts";
import { readVariable } from "./paths.ts";

export interface Options extends Omit<RenderOptions, "password" | "keyPassword" | "aliasesOf"> {
  kind?: Kind;
  format?: FormatName;
  for?: string[];
  passwordEnv: string[];
  pfxPasswordEnv?: string;
  keyPasswordEnv?: string;
  select?: string;
  keyType?: KeyType;
  fetchIssuers?: string[];
  out?: string;
  check?: boolean;
}

export interface Job {
  /** What goes to standard output. */
  printed: FormatName;
  /** What goes to a folder, or counts as canonical. */
  formats: Format[];
  consumers: ConsumerName[];
  passwords: string[];
  fetchIssuers?: HostList;
  canon: CanonOptions;
  rendering: RenderOptions;
}

export function planJob(options: Options): Job {
  const consumers = parseConsumers(options.for);
  const kind = options.kind ?? impliedKind(consumers, options.format);
  const { format, includeRoot } = withDefaults(options, ["format", "includeRoot"], { consumers, kind }, (message) => {
    throw new UsageError(`--for: ${message}`);
  });
  if (format && !findFormat(format, kind)) {
    throw new UsageError(`kind ${kind} has no format ${format}. Choose from: ${formatNamesOf(kind).join(", ")}.`);
  }
  if (options.alias !== undefined && !ALIAS.pattern.test(options.alias)) {
    throw new UsageError(`--alias must have ${ALIAS.rule}.`);
  }
  if (options.keyPasswordEnv && options.keyEncoding === "traditional") {
    throw new UsageError("an encrypted key is always PKCS#8. Leave out --key-encoding or --key-password-env.");
  }
  const wanted = format && findFormat(format, kind);
  if (wanted?.keyNeedsPassword && wanted.parts.key && !options.pfxPasswordEnv) {
    throw new UsageError(`Java cannot use the key of format ${format} without a password. Give --pfx-password-env.`);
  }
  // A consumer that takes PEM is served by the usual output, which shows no key.
  const chosen = options.format ?? (format === STORED_BY_DEFAULT[kind] ? undefined : format);
  return {
    printed: chosen ?? PRINTED_BY_DEFAULT[kind],
    formats: (chosen ? [chosen] : SAVED_BY_DEFAULT[kind]).flatMap((name) => findFormat(name, kind) ?? []),
    consumers,
    passwords: options.passwordEnv.map(readVariable),
    fetchIssuers: options.fetchIssuers && readHostList(options.fetchIssuers, kind),
    canon: { kind, select: options.select, keyType: options.keyType, now: Date.now() },
    rendering: {
      ...options,
      includeRoot,
      password: options.pfxPasswordEnv && readVariable(options.pfxPasswordEnv),
      keyPassword: options.keyPasswordEnv && readVariable(options.keyPasswordEnv),
    },
  };
}

function readHostList(texts: string[], kind: Kind): HostList {
  if (kind !== "certificate") throw new UsageError("--fetch-issuers applies to kind certificate only.");
  const globs = texts.flatMap((text) => toHostGlob(text) ?? []);
  if (globs.length < texts.length) throw new UsageError(`--fetch-issuers ${HOST_GLOB_RULE}`);
  return hostList(globs);
}

function impliedKind([consumer]: ConsumerName[], format?: FormatName): Kind {
  if (consumer) return PROFILES[consumer].kind;
  return KINDS.find((kind) => format && findFormat(format, kind)) ?? "certificate";
}
