import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import type { Config } from "../../config/config.ts";
import { errorCode, UsageError } from "../../model/errors.ts";
import { toFault } from "../../model/fault.ts";
import type { Metrics } from "../../report/metrics.ts";
import type { Problem } from "../../report/problem.ts";
import {
  BodyTooLarge,
  MOST_CONNECTIONS,
  MOST_SCRAPES,
  MOST_UNVERIFIED_BODIES,
  OpenLimit,
  REQUEST_TIMEOUT_MS,
  readBody,
} from "./limits.ts";
import type { Webhook } from "./webhooks.ts";

type Env = { Bindings: HttpBindings };

/** Ends the connection, so that the rest of an unwanted body is not read. */
const CLOSE = { Connection: "close" };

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
    connectionsCheckingInterval: 250,
  };
  const connections = new OpenLimit(MOST_CONNECTIONS);
  // The stores' SDKs share this process, and need the real Request and Response.
  const server = createServer(
    limits,
    getRequestListener(routes(parts, connections).fetch, { overrideGlobalObjects: false }),
  );
  server.on("connection", (socket) => connections.add(socket));
  // Longer than a load balancer's usual minute, or it would reuse connections that we have just closed.
  server.keepAliveTimeout = 65_000;
  try {
    await once(server.listen({ host, port, backlog: 4096 }), "listening");
  } catch (error) {
    throw new UsageError(`cannot listen on ${host}:${port} (${errorCode(error)}). Change \`server\` in the config.`);
  }
  return server;
}

function routes({ findWebhook, metrics, report, state, ending }: Parts, connections: OpenLimit): Hono<Env> {
  const unverifiedBodies = new OpenLimit(MOST_UNVERIFIED_BODIES);
  const scrapes = new OpenLimit(MOST_SCRAPES);

  function reject(context: Context, webhook: string | undefined, reason: string): Response {
    const message = `a request to ${webhook ? `webhook ${webhook}` : "/hooks"} was rejected: ${reason}.`;
    report({ type: "warning", code: "webhook_rejected", message, webhook });
    return context.json({ error: "unauthorized" }, 401, CLOSE);
  }

  async function onWebhook(context: Context<Env>): Promise<Response> {
    const { req } = context;
    const name = req.param("name") ?? "";
    const webhook = findWebhook(name);
    // The same answer as for a wrong token, so that names cannot be probed.
    if (!webhook) return reject(context, undefined, "the config has no webhook of that name");
    const { incoming } = context.env;
    const caller = { header: (header: string) => req.header(header), query: (key: string) => req.query(key) };
    // Only a signature needs the body. Any other caller is checked before a byte of it is kept.
    let signedBody: Buffer | undefined;
    const reason = await webhook.authenticate(caller, async () => {
      signedBody = await readBody(incoming, unverifiedBodies);
      return signedBody;
    });
    if (reason) return reject(context, name, reason);
    connections.exempt(incoming.socket);
    const body = signedBody ?? (await readBody(incoming));
    if (state() === "stopping") return context.json({ error: "shutting down" }, 503);
    if (req.method === "POST") {
      const reply = await unlessAborted(webhook.handle({ ...caller, body }), ending);
      return reply ? context.json(reply.body, reply.status) : context.json({ error: "shutting down" }, 503);
    }
    const origin = req.method === "OPTIONS" && webhook.type === "eventgrid" && req.header("webhook-request-origin");
    if (!origin) return context.json({ error: "use POST" }, 405, { Allow: "POST" });
    return context.body(null, 200, { Allow: "POST", "WebHook-Allowed-Origin": origin, "WebHook-Allowed-Rate": "*" });
  }

  return new Hono<Env>()
    .get("/healthz", (context) => context.text("ok\n"))
    .get("/readyz", (context) => context.text(`${state()}\n`, state() === "ready" ? 200 : 503))
    .get("/metrics", async (context) => {
      scrapes.add(context.env.outgoing);
      return context.body(await metrics.registry.metrics(), 200, { "Content-Type": metrics.registry.contentType });
    })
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
      if (error instanceof BodyTooLarge) return context.json({ error: "the body is over 1 MiB" }, 413, CLOSE);
      // A connection that was closed halfway through its body is no fault of ours.
      if (!context.env.incoming.readableAborted) {
        const { code, message } = toFault(error);
        report({ type: "failed", code, message: `a request was answered with 503: ${message}` });
      }
      return context.json({ error: "try again later" }, 503, CLOSE);
    });
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = () => resolve(undefined);
    signal.addEventListener("abort", giveUp);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}
