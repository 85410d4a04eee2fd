// What every test server shares: a call log, hooks and faults.
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** For `openStore`: no waiting on backoff or quotas. */
export const IMPATIENT = {
  sleep: async () => {},
  resolve: async (reference) => process.env[reference.replace(/^env:/, "")],
};

/**
 * A call is `{ operation, name, write, fault }`. Its fault is one of:
 *
 *   throttle  turned away with the store's rate error
 *   deny      turned away with the store's permission error
 *   down      dropped unprocessed
 *   hang      never processed and never answered
 *   stale     a read sees the secret as it was before its last change
 *   lose      processed, but the reply is dropped
 *   late      dropped, but processed after all once the test calls `call.land()`
 *
 * Each server adds `config` (its block under `stores`), `env`, `put(name, value)` (a foreign write; gives the version),
 * `current(name)` (text or undefined), `currentVersion(name)`, `versions(name)` (every version's text, oldest first)
 * and `stop()`.
 */
export class Control {
  calls = [];
  latencyMs = 0;
  /** Awaited before each call. It may return a fault for that call. */
  before = undefined;
  /** Awaited once a call has taken effect, before its reply. */
  after = undefined;
  env = {};
  /** For the clouds' servers: the policy or role that the caller has. See policy.ts. */
  policy = undefined;
  secrets = new Map();
  #faults = [];

  /** The calls that tried to change something, successful or not. */
  writes = () => this.calls.filter((call) => call.write);
  count = (operation) => this.calls.filter((call) => call.operation === operation).length;

  throttle = (times = Infinity) => this.inject("throttle", times);
  deny = (operation) => this.inject("deny", Infinity, (call) => call.operation === operation);
  down = () => this.inject("down", Infinity);
  hang = (times = Infinity) => this.inject("hang", times);
  staleReads = (times = Infinity) => this.inject("stale", times, (call) => !call.write);
  loseReplies = (times = 1) => this.inject("lose", times, (call) => call.write);

  /** The next `times` calls that `when` accepts meet the fault. */
  inject(fault, times, when = () => true) {
    this.#faults.push({ fault, times, when });
  }

  /** Ends all faults, hooks and latency. */
  heal() {
    this.#faults = [];
    Object.assign(this, { latencyMs: 0, before: undefined, after: undefined });
  }

  /** Heals, and forgets every secret and call. */
  reset() {
    this.heal();
    this.calls = [];
    this.policy = undefined;
    this.secrets.clear();
  }

  /** For servers: `answer()` processes the call and gives its reply. Gives undefined if the connection is to be cut. */
  async handle(call, answer) {
    this.calls.push(call);
    if (this.latencyMs) await sleep(this.latencyMs);
    const chosen = await this.before?.(call);
    call.fault = FAULTS.includes(chosen) ? chosen : this.#nextFault(call);
    if (call.fault === "hang") await new Promise(() => {});
    if (call.fault === "late") call.land = answer;
    if (call.fault === "down" || call.fault === "late") return undefined;
    const reply = await answer();
    await this.after?.(call);
    return call.fault === "lose" ? undefined : reply;
  }

  #nextFault(call) {
    const planned = this.#faults.find(({ times, when }) => times > 0 && when(call));
    if (planned) planned.times--;
    return planned?.fault;
  }
}

const FAULTS = ["throttle", "deny", "down", "hang", "stale", "lose", "late"];

/** Thrown by a server's handlers to answer with one of the store's errors. */
export class Rejection extends Error {
  constructor(reply) {
    super("rejected");
    this.reply = reply;
  }
}

/** Runs a handler, and gives its reply or that of its rejection. */
export function replyOf(handler) {
  try {
    return handler();
  } catch (error) {
    if (error instanceof Rejection) return error.reply;
    throw error;
  }
}

/**
 * Serves on loopback. `respond(request, body)` gives `{ status, headers, body }`, or undefined to cut the connection.
 * In place of a body, `stream(response)` may write one bit by bit.
 */
export async function listen(server, respond) {
  server.on("request", async (request, response) => {
    const sent = await buffer(request).catch(() => undefined);
    const reply = sent && (await respond(request, sent));
    if (!reply) return response.destroy();
    const { status = 200, headers = {}, body, stream } = reply;
    response.writeHead(status, { "content-type": "application/json", ...headers });
    if (stream) {
      // An empty write sends the headers.
      response.write("");
      return stream(response);
    }
    response.end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () =>
    new Promise((closed) => {
      server.close(() => closed());
      server.closeAllConnections();
    });
  return { port: server.address().port, stop };
}
