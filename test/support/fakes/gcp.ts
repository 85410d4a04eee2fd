// GCP Secret Manager over gRPC, from the SDK's own protos, with the documented limits, errors and paging.
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { GrpcClient, grpc } from "google-gax";
import { Control, Rejection, replyOf } from "./control.ts";
import { googleAllows } from "./policy.ts";

const PROTOS = createRequire(import.meta.url)("@google-cloud/secret-manager/build/protos/protos.json");
const PATH = /^projects\/demo(\/locations\/[a-z0-9-]+)?(?:\/secrets\/([\w-]{1,255})(?:\/versions\/([\w-]{1,63}))?)?$/;
/** The service may give less than a client asks for. */
const PAGE_SIZE = 100;

function reject(status, details) {
  throw new Rejection({ error: { code: grpc.status[status], details } });
}

/** Bit by bit, so that it shares nothing with the product's table. */
function castagnoli(bytes) {
  let crc = -1;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (0x82f63b78 & -(crc & 1));
  }
  return ~crc >>> 0;
}

const now = () => ({ seconds: Math.floor(Date.now() / 1000) });
const pathIn = (input) => input.name ?? input.parent ?? input.resource ?? input.secret.name;

/**
 * A secret is `{ parent, settings, versions }`, where `settings` is its resource: annotations, aliases and so on.
 * A version is `{ data, dataCrc32c, disabled, destroyed, createTime, scheduledDestroyTime }`.
 */
export async function fakeGcp() {
  const fake = new Control();
  const serve =
    (operation) =>
    async ({ request: input }, done) => {
      const name = input.secretId ?? pathIn(input).split("/secrets/")[1]?.split("/")[0];
      const call = { operation, name, write: /^(Add|Create|Update|Destroy)/.test(operation), input };
      const reply = await fake.handle(call, () => replyOf(() => answer(fake, call)));
      done(reply ? reply.error : { code: grpc.status.UNAVAILABLE, details: "Connection dropped" }, reply?.body);
    };
  const { service } = new GrpcClient().loadProtoJSON(PROTOS).google.cloud.secretmanager.v1.SecretManagerService;
  const server = new grpc.Server();
  server.addService(service, Object.fromEntries(Object.keys(OPERATIONS).map((name) => [name, serve(name)])));
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());

  const create = (name, settings = {}) => fake.secrets.set(name, { parent: "projects/demo", settings, versions: [] });
  const versions = (name) => (fake.secrets.get(name)?.versions ?? []).map(({ data }) => data.toString());
  return Object.assign(fake, {
    config: { type: "gcp", project: "demo", endpoint: `127.0.0.1:${port}` },
    stop: async () => server.forceShutdown(),
    /** Makes a secret with no version, as Terraform does. */
    create,
    put(name, value) {
      if (!fake.secrets.has(name)) create(name);
      const data = Buffer.from(value);
      return `${fake.secrets.get(name).versions.push({ data, dataCrc32c: castagnoli(data), createTime: now() })}`;
    },
    /** Disables the newest version. */
    block(name) {
      fake.secrets.get(name).versions.at(-1).disabled = true;
    },
    aliases: (name) => fake.secrets.get(name)?.settings?.versionAliases ?? {},
    current: (name) => versions(name).at(-1),
    currentVersion: (name) => (versions(name).length ? `${versions(name).length}` : undefined),
    versions,
  });
}

const PERMISSIONS = {
  AccessSecretVersion: "versions.access",
  AddSecretVersion: "versions.add",
  CreateSecret: "secrets.create",
  GetSecret: "secrets.get",
  GetSecretVersion: "versions.get",
  UpdateSecret: "secrets.update",
  DestroySecretVersion: "versions.destroy",
  ListSecretVersions: "versions.list",
  ListSecrets: "secrets.list",
};

function answer({ secrets, policy }, { operation, input, fault }) {
  if (fault === "throttle") reject("RESOURCE_EXHAUSTED", "Quota exceeded");
  const isAllowed = !PERMISSIONS[operation] || googleAllows(policy, `secretmanager.${PERMISSIONS[operation]}`);
  if (fault === "deny" || !isAllowed)
    reject("PERMISSION_DENIED", "Permission denied for resource (or it may not exist).");
  const [path, location = "", name, version] = pathIn(input).match(PATH) ?? [];
  if (!path) reject("INVALID_ARGUMENT", "The resource name does not have the expected format.");
  const parent = `projects/demo${location}`;
  const secret = secrets.get(name);
  if (name && secret?.parent !== parent) reject("NOT_FOUND", `Secret [${path}] not found.`);
  // Replies name the project by its number.
  const prefix = `projects/123${location}/secrets`;
  return { body: OPERATIONS[operation]({ secrets, secret, parent, prefix, name, version, fault, policy }, input) };
}

function describeVersion(path, number, { disabled, destroyed, createTime, scheduledDestroyTime }) {
  const liveState = disabled ? "DISABLED" : "ENABLED";
  return {
    name: `${path}/versions/${number}`,
    state: destroyed ? "DESTROYED" : liveState,
    createTime,
    scheduledDestroyTime,
  };
}

function page(items, { pageSize, pageToken }) {
  if (pageSize > 25_000) reject("INVALID_ARGUMENT", "The page is too large.");
  const start = Number(pageToken);
  const end = start + Math.min(pageSize || PAGE_SIZE, PAGE_SIZE);
  return [items.slice(start, end), { nextPageToken: end < items.length ? `${end}` : "", totalSize: items.length }];
}

const etagOf = ({ updates = 0 }) => `"${updates}"`;

const OPERATIONS = {
  AccessSecretVersion({ secret: { versions, settings }, prefix, name, version, fault }) {
    const latest = versions.length - (fault === "stale" ? 1 : 0);
    const number = Number({ ...settings?.versionAliases, latest }[version] ?? version);
    const { data, dataCrc32c, disabled } = versions[number - 1] ?? reject("NOT_FOUND", "No such version.");
    if (disabled) reject("FAILED_PRECONDITION", "The version is in DISABLED state.");
    return { name: `${prefix}/${name}/versions/${number}`, payload: { data, dataCrc32c } };
  },

  AddSecretVersion({ secret, prefix, name }, { payload: { data, dataCrc32c } }) {
    if (data.length === 0 || data.length > 65_536)
      reject("INVALID_ARGUMENT", `The payload ${data.subarray(0, 40)} has a wrong size.`);
    if (dataCrc32c !== undefined && Number(dataCrc32c) !== castagnoli(data))
      reject("INVALID_ARGUMENT", "Bad checksum.");
    const number = secret.versions.push({ data, dataCrc32c: castagnoli(data), createTime: now() });
    return { name: `${prefix}/${name}/versions/${number}`, state: "ENABLED" };
  },

  CreateSecret({ secrets, parent, prefix }, { secretId, secret: settings }) {
    if (!/^[\w-]{1,255}$/.test(secretId)) reject("INVALID_ARGUMENT", "Invalid secret id.");
    if (parent.includes("/locations/") === Boolean(settings?.replication)) {
      reject("INVALID_ARGUMENT", "A global secret needs a replication policy, and a regional one takes none.");
    }
    if (secrets.has(secretId)) reject("ALREADY_EXISTS", "The secret already exists.");
    secrets.set(secretId, { parent, settings, versions: [] });
    return { name: `${prefix}/${secretId}` };
  },

  GetSecret: ({ secret, prefix, name }) => ({ ...secret.settings, name: `${prefix}/${name}`, etag: etagOf(secret) }),

  GetSecretVersion: ({ secret, prefix, name, version: number }) =>
    describeVersion(
      `${prefix}/${name}`,
      number,
      secret.versions[number - 1] ?? reject("NOT_FOUND", "No such version."),
    ),

  UpdateSecret({ secret, prefix, name }, { secret: sent, updateMask }) {
    if (sent.etag && sent.etag !== etagOf(secret)) reject("FAILED_PRECONDITION", "The etag does not match.");
    const aliases = Object.entries(sent.versionAliases ?? {});
    const isValid = ([alias, number]) => /^[a-z][\w-]{0,62}$/i.test(alias) && secret.versions[Number(number) - 1];
    if (aliases.length > 50 || !aliases.every(isValid)) reject("INVALID_ARGUMENT", "Invalid version aliases.");
    const changes = {
      annotations: { annotations: sent.annotations },
      version_aliases: {
        versionAliases: Object.fromEntries(aliases.map(([alias, number]) => [alias, Number(number)])),
      },
    };
    const chosen = updateMask.paths.map((path) => changes[path] ?? reject("INVALID_ARGUMENT", "Invalid update mask."));
    secret.settings = Object.assign({}, secret.settings, ...chosen);
    secret.updates = (secret.updates ?? 0) + 1;
    return { name: `${prefix}/${name}` };
  },

  DestroySecretVersion({ secret, prefix, name, version: number }) {
    const version = secret.versions[Number(number) - 1] ?? reject("NOT_FOUND", "No such version.");
    if (version.destroyed || version.scheduledDestroyTime) reject("FAILED_PRECONDITION", "It is already destroyed.");
    const delay = Number(secret.settings?.versionDestroyTtl?.seconds ?? 0);
    version.disabled = true;
    if (delay > 0) version.scheduledDestroyTime = { seconds: now().seconds + delay };
    else Object.assign(version, { destroyed: true, data: Buffer.alloc(0) });
    return describeVersion(`${prefix}/${name}`, number, version);
  },

  ListSecretVersions({ secret, prefix, name, fault }, input) {
    const all = secret.versions.map((version, index) => describeVersion(`${prefix}/${name}`, index + 1, version));
    const [versions, rest] = page(all.reverse().slice(fault === "stale" ? 1 : 0), input);
    return { versions, ...rest };
  },

  TestIamPermissions: ({ policy }, { permissions }) => ({
    permissions: permissions.filter((permission) => googleAllows(policy, permission)),
  }),

  ListSecrets({ secrets, parent, prefix }, input) {
    const names = [...secrets.keys()].filter((name) => secrets.get(name).parent === parent);
    const [items, rest] = page(names, input);
    return { secrets: items.map((name) => ({ name: `${prefix}/${name}` })), ...rest };
  },
};
