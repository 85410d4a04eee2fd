import { type protos, SecretManagerServiceClient } from "@google-cloud/secret-manager";
import { type CallOptions, googleAuthLibrary, grpc } from "google-gax";
import type { Sleep } from "../store.ts";
import { checkedName } from "../traits.ts";
import { caller, type Operation } from "../transport/calls.ts";
import { isLoopback } from "../transport/endpoint.ts";
import { codeWord, denied, Failure, networkFailure, throttled } from "../transport/failure.ts";
import { crc32c } from "./crc32c.ts";
import { type GcpOptions, gcp } from "./definition.ts";

type Options = GcpOptions;
type Client = InstanceType<typeof SecretManagerServiceClient>;

export const UNUSABLE = "has a latest version that is disabled or destroyed, or whose KMS key is; enable it or add one";

const WRITES = { calls: 600, seconds: 60 };
const ACCESS: Operation = {
  name: "AccessSecretVersion",
  permission: "secretmanager.versions.access (roles/secretmanager.secretAccessor)",
  quota: { calls: 90_000, seconds: 60 },
};
const ADD: Operation = {
  name: "AddSecretVersion",
  permission: "secretmanager.versions.add (roles/secretmanager.secretVersionAdder)",
  quota: WRITES,
  writes: true,
};
const CREATE: Operation = {
  name: "CreateSecret",
  permission: "secretmanager.secrets.create on the project, or create the secret yourself",
  quota: WRITES,
  writes: true,
};
const LIST: Operation = {
  name: "ListSecrets",
  permission: "secretmanager.secrets.list on the project (roles/secretmanager.viewer)",
  quota: { calls: 600, seconds: 60 },
};

/** The Secret Manager calls that we make. Versions are numbered from 1. */
export function secretManager(options: Options, sleep?: Sleep) {
  const { project, location, timeoutSeconds } = options;
  const parent = `projects/${project}${location ? `/locations/${location}` : ""}`;
  const pathOf = (name: string) => `${parent}/secrets/${checkedName(gcp, name)}`;
  const paced = caller({ timeoutSeconds, explain, sleep });
  let connection: Promise<Client> | undefined;

  function call<T>(operation: Operation, send: (client: Client, settings: CallOptions) => Promise<[T, ...unknown[]]>) {
    return paced(operation, async (deadline) => {
      connection ??= connect(options).catch(() => {
        connection = undefined;
        const cure = "use Workload Identity, or set GOOGLE_APPLICATION_CREDENTIALS";
        throw new Failure("rejected", `no usable Google credentials were found; ${cure}`);
      });
      const client = await connection;
      deadline.throwIfAborted();
      // A little past our own deadline, so that ours words the failure.
      const [reply] = await send(client, { retry: null, autoPaginate: false, timeout: timeoutSeconds * 1000 + 50 });
      return reply;
    });
  }

  return {
    access: (name: string, version: number | "latest") =>
      call(ACCESS, async (client, settings) => {
        const [reply] = await client.accessSecretVersion({ name: `${pathOf(name)}/versions/${version}` }, settings);
        const bytes = Buffer.from(reply.payload?.data ?? "");
        const checksum = reply.payload?.dataCrc32c;
        if (checksum != null && Number(checksum) !== crc32c(bytes)) {
          throw new Failure("interrupted", "the value arrived with a wrong checksum; check the network path");
        }
        return [{ number: numberOf(reply.name), bytes }];
      }),

    async add(name: string, data: Buffer): Promise<number> {
      const request = { parent: pathOf(name), payload: { data, dataCrc32c: crc32c(data) } };
      return numberOf((await call(ADD, (client, settings) => client.addSecretVersion(request, settings))).name);
    },

    async create(name: string): Promise<void> {
      const request = { parent, secretId: checkedName(gcp, name), secret: newSecret(options) };
      await call(CREATE, (client, settings) => client.createSecret(request, settings));
    },

    listPage: (pageToken?: string) =>
      call(LIST, async (client, settings) => {
        const [secrets, , reply] = await client.listSecrets({ parent, pageSize: 5000, pageToken }, settings);
        return [{ names: secrets.map(({ name }) => lastPart(name)), next: reply?.nextPageToken || undefined }];
      }),

    close: async () => connection?.then((client) => client.close()).catch(() => {}),
  };
}

const lastPart = (path?: string | null): string => path?.split("/").at(-1) ?? "";
const numberOf = (path?: string | null): number => Number(lastPart(path));

async function connect({ endpoint, location, project }: Options): Promise<Client> {
  const address = endpoint ?? (location && `secretmanager.${location}.rep.googleapis.com`);
  const client = new SecretManagerServiceClient({
    projectId: project,
    // gRPC's own pause grows to two minutes, during which every call fails though the store is back.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    ...(address && addressOptions(address)),
  });
  // Left to the first call, a failure here would be an unhandled rejection.
  await client.initialize();
  return client;
}

function addressOptions(address: string) {
  const url = new URL(address.includes("://") ? address : `https://${address}`);
  const server = { apiEndpoint: url.hostname, port: Number(url.port) || (url.protocol === "http:" ? 80 : 443) };
  if (!isLoopback(url.href)) return server;
  const authClient = new googleAuthLibrary.OAuth2Client();
  authClient.setCredentials({ access_token: "emulator" });
  const sslCreds = address.startsWith("https:") ? grpc.credentials.createSsl() : grpc.credentials.createInsecure();
  return { ...server, authClient, sslCreds, "grpc.enable_http_proxy": 0 };
}

function newSecret({ create, location }: Options): protos.google.cloud.secretmanager.v1.ISecret {
  const { kmsKeyId, tags: labels, locations } = typeof create === "object" ? create : {};
  // A KMS key serves one location only.
  const encryption = (where: string) =>
    kmsKeyId ? { customerManagedEncryption: { kmsKeyName: kmsKeyId.replaceAll("{location}", where) } } : {};
  if (location) return { labels, ...encryption(location) };
  if (!locations?.length) return { labels, replication: { automatic: encryption("global") } };
  const replicas = locations.map((where) => ({ location: where, ...encryption(where) }));
  return { labels, replication: { userManaged: { replicas } } };
}

function explain(error: unknown, { name: action, permission, writes }: Operation): Failure {
  const { code, message = "" } = error as { code?: unknown; message?: string };
  if (typeof code !== "number") return networkFailure(action, error);
  const { status } = grpc;
  const cause = codeWord(status[code]);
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
      return denied(action, `${permission}, and check that the Secret Manager API is enabled`);
    case status.RESOURCE_EXHAUSTED:
      return throttled(action);
    case status.FAILED_PRECONDITION:
      if (!writes) return new Failure("blocked", `the secret ${UNUSABLE}`);
      return new Failure("rejected", `${action} was rejected (${cause}); check the KMS key and the location policy`);
    case status.INVALID_ARGUMENT:
    case status.UNIMPLEMENTED:
      return new Failure("rejected", `${action} was rejected (${cause}); check the store's options`);
    case status.UNAVAILABLE:
      if (/No connection established|Name resolution failed/.test(message)) {
        return new Failure("unreachable", `the store cannot be reached (${cause}); check its address and the network`);
      }
  }
  return new Failure("interrupted", `${action} got no usable answer (${cause}); check the store and the network`);
}
