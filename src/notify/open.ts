import { dirname } from "node:path";
import type { Config } from "../config/config.ts";
import type { ReceiverOptions } from "../config/notify.ts";
import type { Emit, Sink } from "../report/event.ts";
import type { Connection } from "../sync/connect.ts";
import { post as postOverHttp } from "./http.ts";
import { Notifier } from "./notifier.ts";
import type { Post, ReceiverContext } from "./receiver.ts";
import { openSingleWebhook } from "./single-webhook.ts";

interface NotifyContext {
  config: Config;
  connection: Connection;
  emit: Emit;
  post?: Post;
}

export function openNotifier({ config, connection, emit, post = postOverHttp }: NotifyContext): Sink {
  const { notify = [], outbox, secrets } = config;
  const resolve = async (text: string) => (secrets.has(text) ? connection.token(text) : text);
  const context: ReceiverContext = { clock: connection.clock, emit, post, resolve, folder: dirname(config.file) };
  if (Array.isArray(notify)) return new Notifier(notify, config, connection, context);
  if (!outbox) return openSingleWebhook(notify, context);
  const events = ["written" as const, "refused" as const];
  const webhook: ReceiverOptions = { type: "webhook", ...notify, headers: {}, events, timeoutSeconds: 10 };
  return new Notifier([webhook], config, connection, context);
}
