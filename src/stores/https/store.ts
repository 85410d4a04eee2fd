import { errorCode, Refusal } from "../../model/errors.ts";
import { LIMITS, MIB } from "../../model/limits.ts";
import { printable, sha256 } from "../../model/text.ts";
import type { Present, Snapshot, Store, StoreContext } from "../store.ts";
import { checkedName } from "../traits.ts";
import { newAgents } from "../transport/agents.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { readOptionFile } from "../transport/endpoint.ts";
import { Failure, httpFailure, networkFailure, throttled } from "../transport/failure.ts";
import { joinUrl, type Reply, send } from "../transport/http.ts";
import { type HttpsOptions, https } from "./definition.ts";

const GET: Operation = { name: "GET", permission: "" };
const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 5;

type Headers = Record<string, string>;

/** What a path last gave, and the header that asks whether it has changed since. */
interface Cached {
  snapshot: Present;
  condition: Headers;
}

export async function open(options: HttpsOptions, { resolve, sleep }: StoreContext): Promise<Store> {
  const { url, caFile, timeoutSeconds } = options;
  const agents = newAgents(caFile ? { ca: await readOptionFile("caFile", caFile) } : {});
  const call = caller({ timeoutSeconds, explain, sleep });
  const cache = new Map<string, Cached>();

  /** References are resolved for each read, since a token may be replaced at any time. */
  async function ownHeaders(): Promise<Headers> {
    const headers: Headers = { "user-agent": "certcanon", "cache-control": "no-cache" };
    for (const [name, reference] of Object.entries(options.headers ?? {})) {
      const value = await resolve(reference);
      if (/[^ -~]/.test(value)) throw new Failure("rejected", `the header ${name} is not one line of text; check it`);
      headers[name.toLowerCase()] = value;
    }
    return headers;
  }

  async function get(first: string, headers: Headers, signal: AbortSignal): Promise<Reply> {
    let target = first;
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const reply = await send(target, { headers, signal, agent: agents.agentFor(target), maxBytes: LIMITS.fileBytes });
      const {
        status,
        headers: { location },
      } = reply;
      if (!REDIRECTS.includes(status) || !location || !URL.canParse(location, target)) return checked(reply);
      const next = new URL(location, target);
      // The headers contain tokens, and what comes back will be trusted.
      if (next.origin !== new URL(url).origin) {
        const where = printable(`${next.protocol}//${next.host}`);
        throw new Failure(
          "rejected",
          `the server redirects to another host, ${where}; if you trust it, put it in \`url\``,
        );
      }
      target = next.href;
    }
    throw new Failure("rejected", `the server redirected over ${MOST_REDIRECTS} times; check the path`);
  }

  return {
    async read(name): Promise<Snapshot> {
      const target = joinUrl(url, checkedName(https, name).replace(/^\/+/, ""));
      const cached = cache.get(name);
      const headers = { ...(await ownHeaders()), ...cached?.condition };
      const reply = await call(GET, (signal) => get(target, headers, signal));
      if (reply.status === 304 && cached) return cached.snapshot;
      cache.delete(name);
      if (reply.status === 404 || reply.status === 410) return { state: "absent" };
      if (reply.status === 304) throw httpFailure(GET.name, reply.status);
      const snapshot: Present = { state: "present", version: sha256(reply.bytes).slice(0, 16), content: reply.bytes };
      const condition = conditionOf(reply);
      if (condition) cache.set(name, { snapshot, condition });
      return snapshot;
    },

    write: () => Promise.reject(new Refusal("unstorable", "an HTTPS store is a source only; write to another store")),
    list: async () => [],
    close: async () => agents.destroy(),
  };
}

function checked(reply: Reply): Reply {
  const { status } = reply;
  if ([200, 203, 204, 304, 404, 410].includes(status)) return reply;
  if (status === 401 || status === 403) {
    throw new Failure(
      "denied",
      `GET was denied (HTTP ${status}); check the path, and the token in the store's \`headers\``,
    );
  }
  throw status === 429 ? throttled(GET.name, reply.headers["retry-after"]) : httpFailure(GET.name, status);
}

function conditionOf({ headers: { etag, date = "", "last-modified": modified = "" } }: Reply): Headers | undefined {
  if (etag) return { "if-none-match": etag };
  // The time has whole seconds, so it would not show a second change within the second of this reply.
  return Date.parse(modified) < Date.parse(date) ? { "if-modified-since": modified } : undefined;
}

function explain(error: unknown): Error {
  if (errorCode(error) !== "REPLY_TOO_LARGE") return networkFailure(GET.name, error);
  return new Refusal("too_large", `the reply is over ${LIMITS.fileBytes / MIB} MiB; check the path`);
}
