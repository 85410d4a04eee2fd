import { type protos, SecretManagerServiceClient } from "@google-cloud/secret-manager";
import { grpc } from "google-gax";
import type { Sleep } from "../store.ts";
import { checkedName } from "../traits.ts";
import type { Operation } from "../transport/calls.ts";
import { Failure } from "../transport/failure.ts";
import { explainGoogle, googleCaller } from "./access.ts";
import { crc32c } from "./crc32c.ts";
import { type GcpOptions, gcp } from "./definition.ts";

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
export function secretManager(options: GcpOptions, sleep?: Sleep) {
  const { project, location, endpoint, timeoutSeconds } = options;
  const parent = `projects/${project}${location ? `/locations/${location}` : ""}`;
  const pathOf = (name: string) => `${parent}/secrets/${checkedName(gcp, name)}`;
  const { call, close } = googleCaller({
    project,
    service: "secretmanager",
    address: endpoint ?? (location && `secretmanager.${location}.rep.googleapis.com`),
    timeoutSeconds,
    sleep,
    explain,
    newClient: (settings) => new SecretManagerServiceClient(settings),
  });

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

    close,
  };
}

const lastPart = (path?: string | null): string => path?.split("/").at(-1) ?? "";
const numberOf = (path?: string | null): number => Number(lastPart(path));

function newSecret({ create, location }: GcpOptions): protos.google.cloud.secretmanager.v1.ISecret {
  const { kmsKeyId, tags: labels, locations } = typeof create === "object" ? create : {};
  // A KMS key serves one location only.
  const encryption = (where: string) =>
    kmsKeyId ? { customerManagedEncryption: { kmsKeyName: kmsKeyId.replaceAll("{location}", where) } } : {};
  if (location) return { labels, ...encryption(location) };
  if (!locations?.length) return { labels, replication: { automatic: encryption("global") } };
  const replicas = locations.map((where) => ({ location: where, ...encryption(where) }));
  return { labels, replication: { userManaged: { replicas } } };
}

function explain(error: unknown, operation: Operation): Failure {
  const { code } = error as { code?: unknown };
  if (code === grpc.status.FAILED_PRECONDITION && operation === ACCESS)
    return new Failure("blocked", `the secret ${UNUSABLE}`);
  return explainGoogle(error, operation);
}
