import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { RequestOptions } from "node:https";
import { MIB } from "../../model/limits.ts";
import { agentFor, http, https } from "./agents.ts";

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  bytes: Buffer;
  text: string;
}

export interface SendOptions extends RequestOptions {
  /** A longer reply fails with the code REPLY_TOO_LARGE. */
  maxBytes?: number;
}

const MAX_REPLY_BYTES = 64 * MIB;

/**
 * One request, through the proxy that the environment names unless it has its own `agent`. A body is JSON unless the
 * headers say otherwise. Unlike `fetch`, this takes a private CA and a client certificate, and follows no redirect.
 */
export async function send(url: string, options: SendOptions, body?: string): Promise<Reply> {
  const response = await sendForStream(url, options, body);
  const bytes = await readBody(response, options.maxBytes ?? MAX_REPLY_BYTES);
  return { status: response.statusCode ?? 0, headers: response.headers, bytes, text: new TextDecoder().decode(bytes) };
}

/** As `send`, but the caller reads the reply, which may have any length. */
export async function sendForStream(url: string, options: RequestOptions, body?: string): Promise<IncomingMessage> {
  const { agent = agentFor(url), signal } = options;
  const request = new URL(url).protocol === "https:" ? https.request : http.request;
  const headers = { ...(body !== undefined && { "content-type": "application/json" }), ...options.headers };
  return new Promise((resolve, reject) => {
    const sent = request(url, { ...options, agent, headers }, resolve).on("error", reject);
    // A request that still waits for its tunnel has no socket, and would report the abort only once it has one.
    const abort = () => reject(Object.assign(new Error("aborted"), { name: "AbortError", code: "ABORT_ERR" }));
    signal?.addEventListener("abort", abort);
    sent.on("close", () => signal?.removeEventListener("abort", abort));
    sent.end(body);
  });
}

async function readBody(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response) {
    length += chunk.length;
    if (length > maxBytes) throw Object.assign(new Error("the reply is too large"), { code: "REPLY_TOO_LARGE" });
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The JSON of a reply that may instead be a proxy's error page, which gives an empty object. */
export function looseJson<Body>(json: string): Partial<Body> {
  try {
    return JSON.parse(json) ?? {};
  } catch {
    return {};
  }
}

export const joinUrl = (base: string, path: string): string => `${base.replace(/\/+$/, "")}/${path}`;
