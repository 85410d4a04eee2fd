import { type IncomingHttpHeaders, type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as tlsRequest } from "node:https";
import { text } from "node:stream/consumers";

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

/** One request. Unlike `fetch`, it takes a private CA and a client certificate, and follows no redirect. */
export async function send(url: string, options: RequestOptions, body?: string): Promise<Reply> {
  const request = url.startsWith("https:") ? tlsRequest : plainRequest;
  const headers = { ...options.headers, ...(body !== undefined && { "content-type": "application/json" }) };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { ...options, headers }, resolve)
      .on("error", reject)
      .end(body);
  });
  return { status: response.statusCode ?? 0, headers: response.headers, text: await text(response) };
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
