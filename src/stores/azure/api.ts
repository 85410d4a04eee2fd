import {
  type KeyVaultSecret,
  SecretClient,
  type SecretClientOptions,
  type SecretProperties,
  type SetSecretOptions,
} from "@azure/keyvault-secrets";
import type { Sleep } from "../store.ts";
import { checkedName } from "../traits.ts";
import { type Call, caller, type Operation } from "../transport/calls.ts";
import { isLoopback, readOptionFile } from "../transport/endpoint.ts";
import { codeWord, denied, Failure, httpFailure, networkFailure, throttled } from "../transport/failure.ts";
import { looseJson } from "../transport/http.ts";
import { type AzureOptions, azure } from "./definition.ts";

export const DISABLED = "is disabled; enable its newest version, or add one";
export const DELETED = "is deleted but recoverable; recover or purge it";

const action = (verb: string, role: string) => `Microsoft.KeyVault/vaults/secrets/${verb}/action (Key Vault ${role})`;
const READS = { calls: 4000, seconds: 10 };
const GET: Operation = { name: "Get Secret", permission: action("getSecret", "Secrets User"), quota: READS };
const LIST: Operation = { name: "listing", permission: action("readMetadata", "Secrets User"), quota: READS };
const GET_DELETED: Operation = { ...LIST, name: "Get Deleted Secret" };
const SET: Operation = {
  name: "Set Secret",
  permission: action("setSecret", "Secrets Officer"),
  quota: { calls: 300, seconds: 10 },
  writes: true,
};

type Policy = NonNullable<SecretClientOptions["additionalPolicies"]>[number]["policy"];

/** The Key Vault calls that we make. A set always follows a read, so the SDK's first, bodiless request is never one. */
export async function keyVault(options: AzureOptions, sleep?: Sleep) {
  const call = caller({ timeoutSeconds: options.timeoutSeconds, explain, sleep });
  const client = await connect(options, pagePolicy(call));

  const named = (name: string) => checkedName(azure, name);
  return {
    get: (name: string, version?: string): Promise<KeyVaultSecret> =>
      call(GET, (abortSignal) => client.getSecret(named(name), { version, abortSignal })),
    getDeleted: (name: string) =>
      call(GET_DELETED, (abortSignal) => client.getDeletedSecret(named(name), { abortSignal })),
    set: (name: string, value: string, settings: SetSecretOptions) =>
      call(SET, (abortSignal) => client.setSecret(named(name), value, { ...settings, abortSignal })),
    list: () => collect(client.listPropertiesOfSecrets()),
    versions: (name: string) => collect(client.listPropertiesOfSecretVersions(named(name))),
  };
}

/**
 * The SDK fetches a list's later pages with none of our options, and cannot resume a list. So pages, the only requests
 * that come without a signal, get their deadline and retries here.
 */
const pagePolicy = (call: Call): Policy => ({
  name: "certcanonPages",
  sendRequest(request, next) {
    if (request.abortSignal) return next(request);
    return call(LIST, async (abortSignal) => {
      const response = await next({ ...request, abortSignal });
      if (response.status < 300) return response;
      throw explain({ statusCode: response.status, details: looseJson(response.bodyAsText ?? ""), response }, LIST);
    });
  },
});

async function collect(listing: AsyncIterable<SecretProperties>): Promise<SecretProperties[]> {
  const items: SecretProperties[] = [];
  try {
    for await (const item of listing) items.push(item);
  } catch (error) {
    throw error instanceof Failure ? error : explain(error, LIST);
  }
  return items;
}

async function connect({ url, endpoint = url, caFile }: AzureOptions, policy: Policy): Promise<SecretClient> {
  const emulator = isLoopback(endpoint);
  const credential = emulator
    ? { getToken: async () => ({ token: "emulator", expiresOnTimestamp: Date.now() + 3_600_000 }) }
    : new (await import("@azure/identity")).DefaultAzureCredential();
  return new SecretClient(endpoint.replace(/\/+$/, ""), credential, {
    // The SDK would resend a set whose reply was lost, and make a second version.
    retryOptions: { maxRetries: 0 },
    additionalPolicies: [{ policy, position: "perCall" }],
    disableChallengeResourceVerification: emulator,
    allowInsecureConnection: emulator,
    ...(caFile && { tlsOptions: { ca: await readOptionFile("caFile", caFile) } }),
  });
}

interface AzureError {
  name?: string;
  message?: string;
  code?: string;
  statusCode?: number;
  details?: { error?: { innerError?: { code?: string }; innererror?: { code?: string } } };
  response?: { headers: { get(name: string): string | undefined } };
}

function explain(thrown: unknown, { name: action, permission }: Operation): Failure {
  const { name = "", message = "", code, statusCode, details, response } = thrown as AzureError;
  const inner = (details?.error?.innerError ?? details?.error?.innererror)?.code;
  if (/Credential|Authentication/.test(name)) {
    const cure = "use workload or managed identity, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET";
    return new Failure("rejected", `no usable Azure credentials were found (${codeWord(name)}); ${cure}`);
  }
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
