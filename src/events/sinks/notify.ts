import type { Config } from "../../config/config.ts";
import type { NotifyOptions } from "../../config/notify.ts";
import type { Connection } from "../../sync/connect.ts";
import type { Emit, Sink } from "../event.ts";
import { post } from "../notify/http.ts";
import { openSingleWebhook } from "../notify/single-webhook.ts";

export function openNotifier(
  options: NonNullable<NotifyOptions>,
  { config, connection, emit }: { config: Config; connection: Connection; emit: Emit },
): Sink | undefined {
  if (Array.isArray(options)) return undefined;
  const resolve = async (text: string) => (config.secrets.has(text) ? connection.token(text) : text);
  return openSingleWebhook(options, { clock: connection.clock, emit, post, resolve, folder: "." });
}
