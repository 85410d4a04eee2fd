import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { Config } from "../../config/config.ts";
import { globMatcher } from "../../config/globs.ts";
import type { WebhookOptions } from "../../config/schema.ts";
import type { OpenStore } from "../../stores/pool.ts";
import type { StoreEntry } from "../../stores/registry.ts";
import type { Reconciler } from "../reconciler.ts";
import { type Authenticate, authenticator, type Caller } from "./authenticate.ts";
import { answerCloudEvents } from "./cloud-events.ts";
import { answerJob } from "./jobs.ts";
import { errorReply, type Reply } from "./reply.ts";
import { tokenReader } from "./tokens.ts";

export interface WebhookRequest extends Caller {
  body: Buffer;
}

export interface Webhook {
  type: WebhookOptions["type"];
  authenticate: Authenticate;
  handle(request: WebhookRequest): Promise<Reply>;
}

/** The config's webhooks, by their names. */
export function webhooksOf(config: Config, open: OpenStore, reconciler: Reconciler): Map<string, Webhook> {
  const readToken = tokenReader(config, open);
  const webhooks = new Map<string, Webhook>();
  for (const [name, options] of config.webhooks) {
    const handle = webhookHandler(options, [...config.stores.values()], reconciler);
    webhooks.set(name, { type: options.type, authenticate: authenticator(options, readToken), handle });
  }
  return webhooks;
}

/** Answers the requests to one webhook that have passed authentication. */
function webhookHandler(
  { type, syncs }: WebhookOptions,
  stores: StoreEntry[],
  reconciler: Reconciler,
): (request: WebhookRequest) => Promise<Reply> {
  const isAllowed = syncs === undefined ? () => true : globMatcher(syncs);
  const isForJobs = type === "token" || type === "standard";

  return async ({ body, query }) => {
    const text = legacyHookDecode(body).trim();
    let json: unknown;
    try {
      json = isForJobs && !text ? {} : JSON.parse(text);
    } catch {
      return errorReply(400, "the body is not JSON");
    }
    if (!isForJobs) return answerCloudEvents(json, { type, stores, reconciler, isAllowed });
    const wait = query("wait") ?? "false";
    if (wait !== "true" && wait !== "false") return errorReply(400, "`wait` must be true or false");
    return answerJob(json, { wait: wait === "true", reconciler, isAllowed });
  };
}
