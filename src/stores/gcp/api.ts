import { type protos, SecretManagerServiceClient } from "@google-cloud/secret-manager";
import { type CallOptions, grpc } from "google-gax";
import type { Sleep } from "../store.ts";
import { checkedName } from "../traits.ts";
import type { Operation } from "../transport/calls.ts";
import { Failure } from "../transport/failure.ts";
import { explainGoogle, googleCaller, universeDomain } from "./access.ts";
import { crc32c } from "./crc32c.ts";
import { type GcpOptions, gcp } from "./definition.ts";
import {
  ACCESS,
  ADD,
  CREATE,
  DESTROY,
  GET,
  GET_VERSION,
  LIST,
  LIST_VERSIONS,
  TEST_PERMISSIONS,
  UPDATE,
} from "./operations.ts";

export const UNUSABLE = "has a latest version that is disabled or destroyed, or whose KMS key is; enable it or add one";

export type Secret = protos.google.cloud.secretmanager.v1.ISecret;
export type Api = ReturnType<typeof secretManager>;

type PageFetcher<Item> = (
  client: InstanceType<typeof SecretManagerServiceClient>,
  page: { pageSize: number; pageToken?: string },
  settings: CallOptions,
) => Promise<[Item[], unknown, { nextPageToken?: string | null } | undefined]>;

export interface VersionState {
  number: number;
  createdAt: number | undefined;
  state: string;
  /** On a secret with `version_destroy_ttl`: the version is disabled, and is destroyed then. */
  destroyAt: number | undefined;
}

/** The Secret Manager calls that we make. Versions are numbered from 1, and can be accessed by an alias too. */
export function secretManager(options: GcpOptions, sleep?: Sleep) {
  const { project, location, endpoint, timeoutSeconds } = options;
  const parent = `projects/${project}${location ? `/locations/${location}` : ""}`;
  const pathOf = (name: string) => `${parent}/secrets/${checkedName(gcp, name)}`;
  const { call, close } = googleCaller({
    project,
    service: "secretmanager",
    address: endpoint ?? (location && `secretmanager.${location}.rep.${universeDomain()}`),
    timeoutSeconds,
    sleep,
    explain,
    newClient: (settings) => new SecretManagerServiceClient(settings),
  });

  async function allPages<Item>(operation: Operation, fetch: PageFetcher<Item>): Promise<Item[]> {
    const items: Item[] = [];
    let pageToken: string | undefined;
    do {
      const [page, , reply] = await call(operation, async (client, settings) => [
        await fetch(client, { pageSize: 5000, pageToken }, settings),
      ]);
      items.push(...page);
      pageToken = reply?.nextPageToken || undefined;
    } while (pageToken);
    return items;
  }

  return {
    access: (name: string, version: number | string) =>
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

    get: (name: string): Promise<Secret> =>
      call(GET, (client, settings) => client.getSecret({ name: pathOf(name) }, settings)),

    async version(name: string, version: string): Promise<VersionState> {
      const request = { name: `${pathOf(name)}/versions/${version}` };
      return stateOf(await call(GET_VERSION, (client, settings) => client.getSecretVersion(request, settings)));
    },

    /** A conflict unless `etag` is still the secret's. */
    async update(name: string, changes: Pick<Secret, "annotations" | "versionAliases" | "etag">): Promise<void> {
      const request = {
        secret: { name: pathOf(name), ...changes },
        updateMask: { paths: ["annotations", "version_aliases"] },
      };
      await call(UPDATE, (client, settings) => client.updateSecret(request, settings));
    },

    async destroy(name: string, number: number): Promise<VersionState> {
      const request = { name: `${pathOf(name)}/versions/${number}` };
      return stateOf(await call(DESTROY, (client, settings) => client.destroySecretVersion(request, settings)));
    },

    /** Those of the permissions that we have on the secret. */
    async granted(name: string, permissions: string[]): Promise<string[]> {
      const request = { resource: pathOf(name), permissions };
      const reply = await call(TEST_PERMISSIONS, (client, settings) => client.testIamPermissions(request, settings));
      return reply.permissions ?? [];
    },

    async list(): Promise<string[]> {
      const secrets = await allPages(LIST, (client, page, settings) =>
        client.listSecrets({ parent, ...page }, settings),
      );
      return secrets.map(({ name }) => lastPart(name));
    },

    async versions(name: string): Promise<VersionState[]> {
      const versions = await allPages(LIST_VERSIONS, (client, page, settings) =>
        client.listSecretVersions({ parent: pathOf(name), ...page }, settings),
      );
      return versions.map(stateOf);
    },

    close,
  };
}

const lastPart = (path?: string | null): string => path?.split("/").at(-1) ?? "";
const numberOf = (path?: string | null): number => Number(lastPart(path));

const timeOf = (time?: protos.google.protobuf.ITimestamp | null) => (time ? Number(time.seconds) * 1000 : undefined);

function stateOf(version: protos.google.cloud.secretmanager.v1.ISecretVersion): VersionState {
  const { name, createTime, state, scheduledDestroyTime } = version;
  return {
    number: numberOf(name),
    createdAt: timeOf(createTime),
    state: `${state}`,
    destroyAt: timeOf(scheduledDestroyTime),
  };
}

function newSecret({ create, location }: GcpOptions): Secret {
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
  if ((error as { code?: unknown }).code === grpc.status.FAILED_PRECONDITION) {
    if (operation === ACCESS) return new Failure("blocked", `the secret ${UNUSABLE}`);
    if (operation === DESTROY) return new Failure("blocked", "the version is in no state to be destroyed");
    if (operation === UPDATE) return new Failure("conflict", "the secret's settings changed meanwhile; try again");
  }
  return explainGoogle(error, operation);
}
