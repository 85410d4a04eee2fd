import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { type Context, Hono } from "hono";
import type { Config } from "../../config/config.ts";
import { errorCode, UsageError } from "../../model/errors.ts";
import { toFault } from "../../model/fault.ts";
import { MIB } from "../../model/limits.ts";
import type { Problem } from "../../report/event.ts";
import type { Metrics } from "../../report/metrics.ts";
import type { Delivery } from "./authenticate.ts";
import type { Webhook } from "./webhooks.ts";

/** The largest batch that Event Grid sends. */
const MOST_BODY_BYTES = MIB;
const REQUEST_TIMEOUT_MS = 10_000;

interface Parts {
  metrics: Metrics;
  findWebhook(name: string): Webhook | undefined;
  report(problem: Problem): void;
  state(): "starting" | "ready" | "stopping";
  /** Aborts when the process is about to end. */
  ending: AbortSignal;
}

export async function serve({ host, port }: Config["server"], parts: Parts): Promise<Server> {
  const limits = {
    requestTimeout: REQUEST_TIMEOUT_MS,
    headersTimeout: REQUEST_TIMEOUT_MS,
    connectionsCheckingInterval: 1000,
  };
  // The stores' SDKs share this process, and need the real Request and Response.
  const server = createServer(limits, getRequestListener(routes(parts).fetch, { overrideGlobalObjects: false }));
  // Longer than a load balancer's usual minute, or it would reuse connections that we have just closed.
  server.keepAliveTimeout = 65_000;
  try {
    await once(server.listen({ host, port, backlog: 4096 }), "listening");
  } catch (error) {
    throw new UsageError(`cannot listen on ${host}:${port} (${errorCode(error)}). Change \`server\` in the config.`);
  }
  return server;
}

function routes({ findWebhook, metrics, report, state, ending }: Parts): Hono {
  function turnAway(context: Context, webhook: string | undefined, reason: string): Response {
    const message = `a request to ${webhook ? `webhook ${webhook}` : "/hooks"} was turned away: ${reason}.`;
    report({ type: "warning", code: "webhook_rejected", message, webhook });
    return context.json({ error: "unauthorized" }, 401);
  }

  async function onWebhook(context: Context): Promise<Response> {
    const { req } = context;
    const name = req.param("name") ?? "";
    const webhook = findWebhook(name);
    // The same answer as for a wrong token, so that names cannot be probed.
    if (!webhook) return turnAway(context, undefined, "the config has no webhook of that name");
    const body = await readBody(context.env.incoming);
    if (!body) return context.json({ error: "the body is over 1 MiB" }, 413, { Connection: "close" });
    const delivery: Delivery = { header: (header) => req.header(header), query: (key) => req.query(key), body };
    const reason = await webhook.authenticate(delivery);
    if (reason) return turnAway(context, name, reason);
    if (state() === "stopping") return context.json({ error: "shutting down" }, 503);
    if (req.method === "POST") {
      const reply = await unlessAborted(webhook.handle(delivery), ending);
      return reply ? context.json(reply.body, reply.status) : context.json({ error: "shutting down" }, 503);
    }
    const origin = req.method === "OPTIONS" && webhook.type === "eventgrid" && req.header("webhook-request-origin");
    if (!origin) return context.json({ error: "use POST" }, 405, { Allow: "POST" });
    return context.body(null, 200, { Allow: "POST", "WebHook-Allowed-Origin": origin, "WebHook-Allowed-Rate": "*" });
  }

  return new Hono()
    .get("/healthz", (context) => context.text("ok\n"))
    .get("/readyz", (context) => context.text(`${state()}\n`, state() === "ready" ? 200 : 503))
    .get("/metrics", async (context) =>
      context.body(await metrics.registry.metrics(), 200, { "Content-Type": metrics.registry.contentType }),
    )
    .all(
      "/hooks/:name",
      async (context, next) => {
        await next();
        const name = context.req.param("name") ?? "";
        metrics.recordWebhook(findWebhook(name) ? name : "", context.res.status);
      },
      onWebhook,
    )
    .onError((error, context) => {
      // A caller that hung up halfway through its body is no fault of ours.
      if (errorCode(error) !== "ECONNRESET") {
        const { code, message } = toFault(error);
        report({ type: "failed", code, message: `a request was answered with 503: ${message}`, secrets: [] });
      }
      return context.json({ error: "try again later" }, 503);
    });
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = () => resolve(undefined);
    signal.addEventListener("abort", giveUp);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}

/** Undefined as soon as it is known to be too large. */
async function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  if (Number(request.headers["content-length"]) > MOST_BODY_BYTES) return undefined;
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > MOST_BODY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
