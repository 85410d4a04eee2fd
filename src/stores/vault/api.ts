import { Refusal } from "../../model/errors.ts";
import type { StoreContext } from "../store.ts";
import { newAgents } from "../transport/agents.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { readOptionFile } from "../transport/endpoint.ts";
import { denied, Failure, httpFailure, isFailure, networkFailure, throttled } from "../transport/failure.ts";
import { joinUrl, looseJson, type Reply, send } from "../transport/http.ts";
import { namespaceOf, type VaultOptions } from "./definition.ts";
import { type Login, type Renewal, tokenKeeper } from "./token.ts";

const POD_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/** Renewing and revoking are tried once, and must not delay an exit for long. */
const UPKEEP_DEADLINE_MS = 5000;

/** Each kind of request, and the capabilities that a policy must give for it. */
const ACTIONS = {
  read: { method: "GET", capabilities: '"read"' },
  list: { method: "GET", capabilities: '"list"' },
  write: { method: "POST", capabilities: '"create" and "update"' },
  destroy: { method: "POST", capabilities: '"update"' },
  ask: { method: "POST", capabilities: '"update"' },
  patch: { method: "PATCH", capabilities: '"patch"' },
};

export interface Request {
  action: keyof typeof ACTIONS;
  /** Below `/v1/`, not yet encoded. */
  path: string;
  query?: string;
  body?: string;
}

export type Api = Awaited<ReturnType<typeof vaultApi>>;

export async function vaultApi(options: VaultOptions, context: StoreContext) {
  const { url, endpoint = url, timeoutSeconds, caFile = process.env.VAULT_CACERT } = options;
  const namespace = namespaceOf(options);
  const agents = newAgents(caFile ? { ca: await readOptionFile("caFile", caFile) } : {});
  const call = caller({
    timeoutSeconds,
    explain: (error, { name }) => networkFailure(name, error),
    sleep: context.sleep,
  });
  const tokens = tokenKeeper(options, context, { login, renew, revoke });
  /** Sent back after a write, so that a standby does not answer from before it. */
  let lastWrite: string | undefined;
  let isAnswering = false;

  async function exchange({ action, path, query = "", body }: Request, token: string, signal: AbortSignal) {
    const headers = {
      "x-vault-request": "true",
      ...(token && { "x-vault-token": token }),
      ...(namespace && { "x-vault-namespace": namespace }),
      ...(lastWrite && { "x-vault-index": lastWrite }),
      ...(action === "patch" && { "content-type": "application/merge-patch+json" }),
    };
    const { method } = ACTIONS[action];
    const sendTo = (to: string) => send(to, { method, headers, signal, agent: agents.agentFor(to) }, body);
    const target = joinUrl(endpoint, `v1/${path.split("/").map(encodeURIComponent).join("/")}${query}`);
    isAnswering = false;
    let reply = await sendTo(target);
    isAnswering = true;
    const active = activeNode(reply, target);
    if (active) reply = await sendTo(active);
    lastWrite = reply.headers["x-vault-index"]?.toString() ?? lastWrite;
    return reply;
  }

  async function login(): Promise<Login> {
    const { role, authMount, jwtFile = POD_TOKEN } = options;
    const jwt = (await readOptionFile("the service account token", jwtFile)).trim();
    const request: Request = { action: "write", path: `auth/${authMount}/login`, body: JSON.stringify({ role, jwt }) };
    return call({ name: "the login", permission: "" }, async (signal) => {
      const reply = await exchange(request, "", signal);
      if ([400, 401, 403, 404].includes(reply.status)) {
        const fix = "check authMount, and that the role is bound to this service account and namespace";
        throw new Failure("denied", `Vault refused the login as role ${role} (HTTP ${reply.status}); ${fix}`);
      }
      if (reply.status !== 200) throw failureOf(reply, { name: "the login", permission: "" });
      const { auth } = JSON.parse(reply.text);
      return { token: auth.client_token, seconds: auth.lease_duration };
    }).catch((error: unknown) => {
      // Whatever became of the login, the call it was made for has not been sent.
      throw isFailure(error, "interrupted", "timeout") ? new Failure("unreachable", error.message) : error;
    });
  }

  function upkeep(path: string, token: string): Promise<Reply | undefined> {
    const signal = AbortSignal.timeout(Math.ceil(Math.min(timeoutSeconds * 1000, UPKEEP_DEADLINE_MS)));
    return exchange({ action: "write", path, body: "{}" }, token, signal).catch(() => undefined);
  }

  async function renew(token: string): Promise<Renewal> {
    const reply = await upkeep("auth/token/renew-self", token);
    if (!reply || reply.status >= 500 || reply.status === 429 || reply.status === 412) return "unanswered";
    const seconds = looseJson<{ auth: { lease_duration: number } }>(reply.text).auth?.lease_duration;
    return seconds ? { seconds } : "refused";
  }

  async function revoke(token: string): Promise<void> {
    await upkeep("auth/token/revoke-self", token);
  }

  function attempt(request: Request, token: string): Promise<Reply> {
    if (/[^ -~]/.test(token)) throw new Failure("rejected", "the token is not one line of text; check its reference");
    const operation = {
      name: `the ${request.action}`,
      permission: `${ACTIONS[request.action].capabilities} on ${request.path}, and check that the token is set and valid`,
      writes: request.action === "write",
    };
    return call(operation, async (signal) => {
      const reply = await exchange(request, token, signal);
      if (reply.status < 300 || (reply.status === 404 && !says(reply, /no handler for route|unsupported path/))) {
        return reply;
      }
      throw failureOf(reply, operation);
    });
  }

  return {
    /** Gives a reply that succeeded or found nothing (404), and throws the rest. */
    async request(request: Request): Promise<Reply> {
      const token = await tokens.current();
      return attempt(request, token).catch(async (error: unknown) => {
        const another = isFailure(error, "denied") && (await tokens.replace(token));
        if (!another) throw error;
        return attempt(request, another);
      });
    },

    reload: tokens.reload,

    async close(): Promise<void> {
      await tokens.close(isAnswering);
      agents.destroy();
    },
  };
}

/** A standby that does not forward points at the active node. The token never moves from TLS to plain HTTP. */
function activeNode({ status, headers }: Reply, asked: string): string | undefined {
  if (status !== 307 || !headers.location) return undefined;
  const active = new URL(headers.location, asked).href;
  return active.startsWith("https:") || asked.startsWith("http:") ? active : undefined;
}

export const notKv2 = (): Failure =>
  new Failure("rejected", "the mount is not a KV version 2 engine; check `url`, `mount` and `namespace`");

const says = (reply: Reply, pattern: RegExp): boolean =>
  pattern.test(`${looseJson<{ errors: string[] }>(reply.text).errors}`);

function failureOf(reply: Reply, { name: action, permission }: Operation): Error {
  const { status } = reply;
  if (status === 403) return denied(action, permission);
  if (status === 404) return notKv2();
  if (status === 429 || status === 412) return throttled(action, reply.headers["retry-after"]);
  if (says(reply, /did not match the current version/)) return new Failure("conflict", "another writer came first");
  if (says(reply, /is sealed/)) return new Failure("rejected", "Vault is sealed; unseal it");
  if (status === 413 || says(reply, /too large|exceeds allowed length/)) {
    return new Refusal("unstorable", "Vault cannot take a value of this size; split it, or raise Vault's limit");
  }
  return httpFailure(action, status);
}
