// Puts the common call log, hooks and faults in front of a real server.
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { Control, listen } from "./control.ts";

const REFUSALS = { throttle: 429, deny: 403 };

/**
 * `classify(request, body)` gives a call's `name`. `headers` are added to each request, and `ca` trusts the server.
 * `direct(method, path, value)` reaches the server past the relay, and gives `{ status, text, json }`.
 */
export async function relay(upstream, { classify, headers = {}, ca = undefined }) {
  const control = new Control();

  function forward(method, path, sent, body) {
    const settings = { method, ca, headers: { ...sent, ...headers, host: new URL(upstream).host } };
    return new Promise((done, fail) => {
      (upstream.startsWith("https:") ? https : http)
        .request(upstream + path, settings, async (reply) => {
          done({ status: reply.statusCode, headers: reply.headers, body: await buffer(reply) });
        })
        .on("error", fail)
        .end(body);
    });
  }

  const { port, stop } = await listen(http.createServer(), (request, body) => {
    const { method, url } = request;
    // Vault's calls on tokens change no secret, and whether a pass renews one depends on how long it takes.
    const write = method !== "GET" && !url.startsWith("/v1/auth/");
    const call = { operation: method, url, write, body, ...classify(request, body) };
    return control.handle(call, async () => {
      const reply = REFUSALS[call.fault]
        ? { status: REFUSALS[call.fault], body: {} }
        : await forward(method, url, request.headers, body);
      call.status = reply.status;
      return reply;
    });
  });

  async function direct(method, path, value = undefined, sent = {}) {
    const body = typeof value === "string" ? value : JSON.stringify(value);
    const reply = await forward(method, path, { "content-type": "application/json", ...sent }, body);
    const text = reply.body.toString();
    return { status: reply.status, text, json: text && JSON.parse(text) };
  }
  return Object.assign(control, { url: `http://127.0.0.1:${port}`, direct, stop });
}
