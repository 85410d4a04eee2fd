// What `scan`, `init` and `inspect -c` share: a config that may have `stores` alone, its syncs, and the passwords.

import type { Config } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import { ReferenceReader } from "../config/reference-reader.ts";
import { label, type SecretReference } from "../config/references.ts";
import { type Estate, surveyEstate } from "../estate/estate.ts";
import type { KeySearch } from "../estate/key-search.ts";
import { PasswordFinder } from "../estate/passwords.ts";
import { SyncIndex } from "../estate/sync-index.ts";
import { parseTargets } from "../estate/targets.ts";
import { UsageError } from "../model/errors.ts";
import { type Connection, connect } from "../sync/connect.ts";
import { Reader } from "../sync/read/reader.ts";
import type { Io } from "../system/io.ts";
import { readVariable } from "./paths.ts";
import { selectSyncs } from "./select.ts";

const PROGRESS_EVERY_MS = 250;
const CLEAR_LINE = "\r\u001b[K";

export interface StoreOptions {
  config: string;
  passwordEnv: string[];
  passwordFrom?: string[];
}

export interface Stores {
  config: Config;
  connection: Connection;
  syncIndex: SyncIndex;
  deniedKeys: ReadonlySet<string>;
  finder: PasswordFinder;
}

export async function withStores<Result>(
  options: StoreOptions,
  work: (stores: Stores) => Promise<Result>,
): Promise<Result> {
  const config = await loadConfig(options.config, { syncsOptional: true });
  const connection = await connect(config);
  try {
    const reader = new Reader(connection.open);
    const given = await givenPasswords(options, config, reader);
    const { syncs } = await selectSyncs(config, connection.open);
    const syncIndex = new SyncIndex(syncs.map(({ sync }) => sync));
    const deniedKeys = new Set(config.denyKeys.map(plainHash));
    return await work({
      config,
      connection,
      syncIndex,
      deniedKeys,
      finder: new PasswordFinder(given, syncIndex, reader),
    });
  } finally {
    await connection.stores.close();
  }
}

/** OpenSSL prints a hash in capitals, with colons. */
export const plainHash = (text: string): string => text.replaceAll(":", "").toLowerCase();

/** Reads the references of a command line, and throws if one names no store. */
export const referencesIn = ({ stores }: Config, argument: string): ReferenceReader =>
  new ReferenceReader(stores, (_path, message) => {
    throw new UsageError(`${argument}: ${message}`);
  });

/** A password that was asked for by name must be there, or its secrets would silently stay locked. */
async function givenPasswords(options: StoreOptions, config: Config, reader: Reader): Promise<SecretReference[]> {
  for (const variable of options.passwordEnv) readVariable(variable);
  const references = referencesIn(config, "--password-from");
  const stored = (options.passwordFrom ?? []).flatMap((text) => references.secret(text, []) ?? []);
  for (const reference of stored) {
    if ((await reader.secret(reference)) === undefined) throw new UsageError(`${label(reference)} is not set.`);
  }
  return [...stored, ...options.passwordEnv.map((env) => ({ env }))];
}

/** On a terminal, a scan that takes a while shows how far it is. */
export async function scanStores(
  targets: string[],
  stores: Stores,
  { stderr }: Io,
  search?: KeySearch,
): Promise<Estate> {
  const { config, connection, syncIndex, deniedKeys, finder } = stores;
  const wanted = parseTargets(targets, config);
  let progress = "Listing secrets…";
  const show = () => stderr.write(CLEAR_LINE + progress);
  const timer = stderr.isTTY ? setInterval(show, PROGRESS_EVERY_MS) : undefined;
  try {
    return await surveyEstate(wanted, {
      open: connection.open,
      concurrency: config.concurrency,
      now: connection.clock.now(),
      syncIndex,
      deniedKeys,
      finder,
      withDeleted: search !== undefined,
      visit: search?.visit,
      onProgress(done, total) {
        progress = `Read ${done} of ${total} secrets…`;
      },
    });
  } finally {
    clearInterval(timer);
    if (timer) stderr.write(CLEAR_LINE);
  }
}

/** A command to paste. An argument that a shell would interpret is quoted. */
export const commandLine = (...words: string[]): string =>
  ["certcanon", ...words]
    .map((word) => (/^[\w./:@+=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
