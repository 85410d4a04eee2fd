import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { globMatcher } from "../../config/globs.ts";
import type { WebhookOptions } from "../../config/schema.ts";
import type { StoreEntry } from "../../stores/registry.ts";
import type { Reconciler } from "../reconciler.ts";
import type { Delivery } from "./authenticate.ts";
import { answerCloudEvents } from "./cloud-events.ts";
import { answerJob } from "./jobs.ts";
import { errorReply, type Reply } from "./reply.ts";

/** Answers the requests to one webhook that have passed authentication. */
export function webhookHandler(
  { type, syncs }: WebhookOptions,
  stores: StoreEntry[],
  reconciler: Reconciler,
): (delivery: Delivery) => Promise<Reply> {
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
