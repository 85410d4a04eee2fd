// What Key Vault's secret and certificate clients share: how they connect, and how their errors are explained.
import type { SecretClientOptions } from "@azure/keyvault-secrets";
import { newAgents } from "../transport/agents.ts";
import type { Call, Operation } from "../transport/calls.ts";
import { isLoopback, readOptionFile } from "../transport/endpoint.ts";
import { codeWord, denied, Failure, httpFailure, networkFailure, throttled } from "../transport/failure.ts";
import { looseJson } from "../transport/http.ts";
import { proxyVariable } from "../transport/proxy.ts";

export const DISABLED = "is disabled; enable its newest version, or add one";
export const DELETED = "is deleted but recoverable; recover or purge it";

type Policy = NonNullable<SecretClientOptions["additionalPolicies"]>[number]["policy"];

export interface AzureAccess {
  url: string;
  endpoint?: string;
  caFile?: string;
}

/**
 * The three arguments of a Key Vault client, and `close`, which ends its connections. The pages of a list are fetched
 * through `call`, as the operation `listing`.
 */
export async function keyVaultAccess({ url, endpoint = url, caFile }: AzureAccess, call: Call, listing: Operation) {
  const emulator = isLoopback(endpoint);
  const credential = emulator
    ? { getToken: async () => ({ token: "emulator", expiresOnTimestamp: Date.now() + 3_600_000 }) }
    : new (await import("@azure/identity")).DefaultAzureCredential();
  const agents = newAgents(caFile ? { ca: await readOptionFile("caFile", caFile) } : {});
  // The SDK's own proxy agent ignores `caFile`. It is left only the variables that ours does not read.
  const usesSdkProxy =
    !emulator && !proxyVariable("https_proxy") && (proxyVariable("all_proxy") || proxyVariable("http_proxy"));
  const clientOptions = {
    // The SDK would resend a write whose reply was lost, and make a second version.
    retryOptions: { maxRetries: 0 },
    additionalPolicies: [{ policy: pagePolicy(call, listing), position: "perCall" as const }],
    disableChallengeResourceVerification: emulator,
    allowInsecureConnection: emulator,
    ...(usesSdkProxy
      ? { tlsOptions: { ca: agents.httpsAgent.options.ca as string | undefined } }
      : { agent: agents.agentFor(endpoint) }),
  };
  return { vaultUrl: endpoint.replace(/\/+$/, ""), credential, clientOptions, close: agents.destroy };
}

/**
 * The SDK fetches a list's later pages with none of our options, and cannot resume a list. So pages, the only requests
 * that come without a signal, get their deadline and retries here.
 */
const pagePolicy = (call: Call, listing: Operation): Policy => ({
  name: "certcanonPages",
  sendRequest(request, next) {
    if (request.abortSignal) return next(request);
    return call(listing, async (abortSignal) => {
      const response = await next({ ...request, abortSignal });
      if (response.status < 300) return response;
      throw explainAzure(
        { statusCode: response.status, details: looseJson(response.bodyAsText ?? ""), response },
        listing,
      );
    });
  },
});

/** Every item of a list. */
export async function collect<Item>(pages: AsyncIterable<Item>, listing: Operation): Promise<Item[]> {
  const items: Item[] = [];
  try {
    for await (const item of pages) items.push(item);
  } catch (error) {
    throw error instanceof Failure ? error : explainAzure(error, listing);
  }
  return items;
}

interface AzureError {
  name?: string;
  message?: string;
  code?: string;
  statusCode?: number;
  details?: { error?: { innerError?: { code?: string }; innererror?: { code?: string } } };
  response?: { headers: { get(name: string): string | undefined } };
}

/** Entra ID's error numbers, and the fix for each. */
const SIGN_IN_FIXES: [RegExp, string][] = [
  [
    /^AADSTS70021\d*$/,
    "give the identity a federated credential with the cluster's issuer, the subject " +
      "system:serviceaccount:NAMESPACE:NAME of this pod, and the audience api://AzureADTokenExchange",
  ],
  [/^AADSTS(7000215|7000222)$/, "the client secret is wrong or has expired, so renew AZURE_CLIENT_SECRET"],
  [/^AADSTS(700016|90002)$/, "check AZURE_CLIENT_ID, AZURE_TENANT_ID and, in a sovereign cloud, AZURE_AUTHORITY_HOST"],
];

function explainCredentials(name: string, message: string): string {
  const number = /AADSTS\d{1,9}/.exec(message)?.[0];
  if (number) {
    const fix =
      SIGN_IN_FIXES.find(([pattern]) => pattern.test(number))?.[1] ?? "look that code up, and check the identity";
    return `Entra ID refused the sign-in (${number}); ${fix}`;
  }
  const fix = "use workload or managed identity, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET";
  return `no usable Azure credentials were found (${codeWord(name)}); ${fix}`;
}

/** Explains the errors that all of Key Vault gives. */
export function explainAzure(thrown: unknown, { name: action, permission }: Operation): Failure {
  const { name = "", message = "", code, statusCode, details, response } = thrown as AzureError;
  const inner = (details?.error?.innerError ?? details?.error?.innererror)?.code;
  if (/Credential|Authentication/.test(name)) return new Failure("rejected", explainCredentials(name, message));
  if (message.startsWith("The challenge")) {
    return new Failure("rejected", "the server asked for another domain's token; use the vault's own host name");
  }
  switch (statusCode) {
    case undefined:
      return networkFailure(action, thrown);
    case 401:
      return new Failure("rejected", "Key Vault did not accept the credentials; check the identity's tenant");
    case 403:
      if (inner === "SecretDisabled") return new Failure("blocked", `the secret ${DISABLED}`);
      if (inner === "ForbiddenByFirewall" || inner === "ForbiddenByConnection") {
        return new Failure("denied", `${action} was stopped by the vault's firewall; allow this network`);
      }
      if (inner === "ForbiddenByGovernancePolicy") {
        const fix = "see what the vault's policy assignments ask of expiry, validity period and content type";
        return new Failure("rejected", `${action} was disallowed by Azure Policy; ${fix}, or get an exemption`);
      }
      return denied(action, permission);
    case 404:
      return new Failure("missing", `${action} found nothing there; check the vault's url`);
    case 409:
      if (inner && /Deleted/.test(inner)) return new Failure("blocked", `the secret ${DELETED}`);
      return new Failure("conflict", `${action} met another call on the same secret`);
    case 429:
      return throttled(action, response?.headers.get("retry-after"));
    default:
      return statusCode < 300 ? networkFailure(action, thrown) : httpFailure(action, statusCode, code);
  }
}
