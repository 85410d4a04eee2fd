import { dirname } from "node:path";
import { type StoreEntry, storeEntry } from "../stores/registry.ts";
import { buildSync } from "./build-sync.ts";
import { readNotify } from "./notify.ts";
import { type OutboxPlace, placesOf } from "./outbox.ts";
import type { Complain } from "./problems.ts";
import { ReferenceReader } from "./reference-reader.ts";
import { isStored, type SecretReference, secretKey } from "./references.ts";
import type { LeaseOptions, RawConfig, WebhookOptions } from "./schema.ts";
import type { Sync } from "./sync.ts";

export interface Config {
  /** Where it was read from, and what was there. */
  file: string;
  text: string;
  schedule: string;
  server: RawConfig["server"];
  concurrency: number;
  denyKeys: string[];
  lock?: LeaseOptions;
  stores: Map<string, StoreEntry>;
  /** Plain syncs and patterns, in the file's order. */
  syncs: Sync[];
  webhooks: Map<string, WebhookOptions>;
  notify?: RawConfig["notify"];
  outbox?: OutboxPlace;
  /** The references in the options of stores, webhooks and `notify`, by their text. */
  secrets: Map<string, SecretReference>;
  /** Equal for two configs that ask for the same sinks of events. */
  sinkSettings: string;
}

export interface Origin {
  file: string;
  text: string;
  earlier?: Config;
}

const SIMPLE_NAME = /^[A-Za-z0-9][\w.-]*$/;
const NAME_RULE = "a name may have only letters, digits, dots, - and _.";

/** Builds the config from what the schema accepted. Relative paths start at the file's folder. */
export async function buildConfig(
  raw: RawConfig,
  { file, text, earlier }: Origin,
  complain: Complain,
): Promise<Config> {
  const stores = new Map<string, StoreEntry>();
  for (const [name, options] of Object.entries(raw.stores)) {
    if (name === "env") complain(["stores", name], "env is reserved for environment variables. Rename this store.");
    if (!SIMPLE_NAME.test(name)) complain(["stores", name], NAME_RULE);
    const entry = storeEntry(name, options, dirname(file));
    const known = earlier?.stores.get(name);
    stores.set(name, known?.settings === entry.settings ? known : entry);
  }

  const references = new ReferenceReader(stores, complain);
  const secrets = new Map<string, SecretReference>();
  function readSecret(text: string, ...path: string[]): SecretReference | undefined {
    const reference = references.secret(text, path);
    if (reference) secrets.set(text, reference);
    return reference;
  }
  for (const { name, tokens } of stores.values()) {
    for (const { option, reference } of tokens) {
      const token = readSecret(reference, "stores", name, option);
      // A store that needs a token to be opened could end up waiting for itself.
      if (token && isStored(token) && token.store.takesToken) {
        complain(["stores", name, option], `cannot itself be kept in ${token.store.title}.`);
      }
    }
  }
  for (const [name, webhook] of Object.entries(raw.webhooks)) {
    if (!SIMPLE_NAME.test(name)) complain(["webhooks", name], NAME_RULE);
    if ("secret" in webhook) readSecret(webhook.secret, "webhooks", name, "secret");
  }

  const deniedKeys = new Set(raw.denyKeys.map((hash) => hash.replaceAll(":", "").toLowerCase()));
  const names = new Set<string>();
  const syncs = raw.syncs.map((sync, index) => {
    if (names.has(sync.name)) complain(["syncs", index, "name"], "another sync has this name.");
    names.add(sync.name);
    return buildSync(sync, ["syncs", index], { references, deniedKeys }, complain);
  });
  const outbox = readNotify(raw, { references, secrets, stores, syncs, folder: dirname(file), complain });
  if (outbox) for (const sync of syncs) sync.outbox = outbox;
  if (raw.schedule && !(await import("node-cron")).validate(raw.schedule)) {
    complain(["schedule"], 'must be in cron syntax, such as "*/5 * * * *".');
  }

  return {
    ...raw,
    file,
    text,
    outbox,
    // The outbox settles its intents by reading the stores.
    sinkSettings: JSON.stringify([raw.notify, placesOf(outbox).map(secretKey), outbox && raw.stores]),
    schedule: raw.schedule ?? "*/5 * * * *",
    lock: raw.lock === "kubernetes" ? { type: "kubernetes", prefix: "certcanon" } : raw.lock,
    stores,
    syncs,
    webhooks: new Map(Object.entries(raw.webhooks)),
    secrets,
  };
}
