// What Google's gRPC clients share: how they connect and reconnect, and how their errors are explained.
import { type CallOptions, type ClientOptions, googleAuthLibrary, grpc } from "google-gax";
import type { Sleep } from "../store.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { isLoopback } from "../transport/endpoint.ts";
import { codeWord, denied, Failure, networkFailure, throttled, unreachable } from "../transport/failure.ts";
import { portOf, proxyFor, proxyVariable } from "../transport/proxy.ts";
import { waitForMetadataServer } from "./metadata-server.ts";

interface GoogleClient {
  initialize(): Promise<unknown>;
  close(): Promise<void>;
}

export interface GoogleService<Client> {
  project: string;
  /** HOST:PORT or a URL. Without it the SDK chooses. */
  address: string | undefined;
  /** The first part of the service's usual host name, such as `secretmanager`. */
  service: string;
  timeoutSeconds: number;
  sleep?: Sleep;
  newClient(options: ClientOptions): Client;
  /** Explains the service's own errors, and leaves the rest to `explainGoogle`. */
  explain(error: unknown, operation: Operation): Error;
}

/** Sovereign clouds have a domain of their own. */
export const universeDomain = (): string => process.env.GOOGLE_CLOUD_UNIVERSE_DOMAIN || "googleapis.com";

/** Calls to one Google service, each with a deadline and retries. The client is made by the first of them. */
export function googleCaller<Client extends GoogleClient>(service: GoogleService<Client>) {
  const paced = caller(service);
  const closed = new AbortController();
  let started: Promise<void> | undefined;
  let connection: Promise<Client> | undefined;

  async function connect(): Promise<Client> {
    const client = service.newClient(clientOptions(service));
    // Left to the first call, a failure here would be an unhandled rejection.
    await client.initialize().catch(() => {
      // The library would remember for good that it found no metadata server.
      googleAuthLibrary.gcpMetadata.resetIsAvailableCache();
      const fix = "use Workload Identity, or set GOOGLE_APPLICATION_CREDENTIALS";
      throw new Failure("rejected", `no usable Google credentials were found; ${fix}`);
    });
    return client;
  }

  /** Calls that are under way on it still finish. */
  async function disconnect(used: Promise<Client> | undefined): Promise<void> {
    if (connection !== used) return;
    connection = undefined;
    await used?.then((client) => client.close()).catch(() => {});
  }

  async function call<T>(
    operation: Operation,
    send: (client: Client, settings: CallOptions) => Promise<[T, ...unknown[]]>,
  ) {
    if (!isLoopback(urlOf(service).href)) started ??= waitForMetadataServer(closed.signal, service.sleep);
    await started;
    return paced(operation, async (deadline) => {
      connection ??= connect();
      const used = connection;
      // gRPC goes on using a connection that a firewall has silently dropped, so one that misses a deadline is replaced.
      deadline.addEventListener("abort", () => disconnect(used));
      const client = await used.catch(async (error: unknown) => {
        await disconnect(used);
        throw error;
      });
      deadline.throwIfAborted();
      // A little past our own deadline, so that ours words the failure.
      const timeout = service.timeoutSeconds * 1000 + 50;
      const [reply] = await send(client, { retry: null, autoPaginate: false, timeout });
      return reply;
    });
  }

  function close(): Promise<void> {
    closed.abort();
    return disconnect(connection);
  }

  return { call, close };
}

function urlOf({ address, service }: GoogleService<unknown>): URL {
  const host = address ?? `${service}.${universeDomain()}`;
  return new URL(host.includes("://") ? host : `https://${host}`);
}

function clientOptions(service: GoogleService<unknown>): ClientOptions {
  const { project, address } = service;
  const url = urlOf(service);
  return {
    projectId: project,
    // gRPC's own pause grows to two minutes, during which every call fails though the store is back.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    // Otherwise a new client would be handed the old one's connection.
    "grpc.use_local_subchannel_pool": 1,
    ...(address && { apiEndpoint: url.hostname, port: portOf(url) }),
    ...(isLoopback(url.href) && emulatorOptions(address?.startsWith("https:") ?? false)),
    ...proxyOptions(url),
  };
}

function emulatorOptions(hasTls: boolean) {
  const authClient = new googleAuthLibrary.OAuth2Client();
  authClient.setCredentials({ access_token: "emulator" });
  return { authClient, sslCreds: hasTls ? grpc.credentials.createSsl() : grpc.credentials.createInsecure() };
}

/** gRPC reads the proxy variables in lower case only, and takes a proxy from nowhere else. */
function proxyOptions(url: URL) {
  const proxy = proxyFor(url.href);
  if (proxy) {
    process.env.grpc_proxy ||= proxy.href;
    // Else it reads no_proxy for itself, where a stray comma exempts every host.
    process.env.no_grpc_proxy ||= "no-host.invalid";
    return {};
  }
  const isExempt = isLoopback(url.href) || proxyVariable("https_proxy") !== "";
  return isExempt ? { "grpc.enable_http_proxy": 0 } : {};
}

/** Explains the errors that every Google service gives. */
export function explainGoogle(error: unknown, { name: action, permission }: Operation): Failure {
  const { code, message = "" } = error as { code?: unknown; message?: string };
  if (typeof code !== "number") return networkFailure(action, error);
  const { status } = grpc;
  const cause = codeWord(status[code]);
  if (/metadata from plugin.*(ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|socket hang up)/s.test(message)) {
    const fix = "check the network, and the metadata server on GKE";
    return new Failure("unreachable", `no Google token could be fetched; ${fix}`);
  }
  if (code === status.UNAUTHENTICATED || message.includes("metadata from plugin")) {
    return new Failure("rejected", "Google did not accept the credentials; check the workload identity or key file");
  }
  switch (code) {
    case status.NOT_FOUND:
      return new Failure("missing", `${action} found no such secret or project; check both, and the location`);
    case status.ALREADY_EXISTS:
    case status.ABORTED:
      return new Failure("conflict", `${action} found that another writer came first`);
    case status.PERMISSION_DENIED:
      return denied(action, `${permission}, and check that the service's API is enabled`);
    case status.RESOURCE_EXHAUSTED:
      return throttled(action);
    case status.FAILED_PRECONDITION:
      return new Failure("rejected", `${action} was rejected (${cause}); check the KMS key and the location policy`);
    case status.INVALID_ARGUMENT:
    case status.UNIMPLEMENTED:
      return new Failure("rejected", `${action} was rejected (${cause}); check the store's options`);
    case status.UNAVAILABLE:
      if (/No connection established.*certificate/s.test(message)) {
        const fix = "check the address, and trust a private CA with NODE_EXTRA_CA_CERTS";
        return new Failure("rejected", `no trusted TLS connection to the store; ${fix}`);
      }
      if (/No connection established|Name resolution failed/.test(message)) {
        return unreachable(cause, message);
      }
  }
  return new Failure("interrupted", `${action} got no usable answer (${cause}); check the store and the network`);
}
