import type { Config } from "../../config/config.ts";
import { isStored, type SecretReference } from "../../config/references.ts";
import { UsageError } from "../../model/errors.ts";
import type { OpenStore } from "../../stores/pool.ts";
import { Reader } from "../../sync/read/reader.ts";
import type { ReadToken } from "./authenticate.ts";

/** Short enough that a rotation goes unnoticed by senders, long enough that strangers cannot run up store calls. */
const REMOTE_CACHE_MS = 2000;

/** Reads webhook secrets as they are now, so that rotating one needs no restart. */
export function tokenReader({ secrets }: Config, open: OpenStore): ReadToken {
  const cache = new Map<string, Promise<string | undefined>>();
  return (text) => {
    const reference = secrets.get(text) as SecretReference;
    const read = async () => (await new Reader(open).secret(reference))?.trim() || undefined;
    if (!isStored(reference) || reference.store.traits.isLocal) return read();
    const cached = cache.get(text);
    if (cached) return cached;
    const token = read().finally(() => setTimeout(() => cache.delete(text), REMOTE_CACHE_MS));
    cache.set(text, token);
    return token;
  };
}

/** A variable cannot appear later, so a webhook that lacks its own could never be called. */
export function checkWebhookVariables({ webhooks, secrets }: Config): void {
  for (const [name, options] of webhooks) {
    const reference = "secret" in options ? secrets.get(options.secret) : undefined;
    if (reference && !isStored(reference) && !process.env[reference.env]?.trim()) {
      throw new UsageError(`webhooks.${name}.secret: the variable ${reference.env} is empty or not set. Set it.`);
    }
  }
}
