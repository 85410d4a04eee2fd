// Vault's KV version 2 engine, mounted at `secret`, with its check-and-set, its errors and one token.
import { createServer } from "node:http";
import { Control, listen, Rejection, replyOf } from "./control.ts";

const TOKEN = "hvs.token-of-the-test-server";
/** The limit of integrated storage on one entry. */
const MOST_BYTES = 1024 * 1024;
const TOKEN_SECONDS = 86_400;
const KEPT_VERSIONS = 10;
const ROUTES = [
  ["ReadSecret", "GET", /^\/v1\/secret\/data\/([^?]+)/],
  ["WriteSecret", "POST", /^\/v1\/secret\/data\/(.+)$/],
  ["ListSecrets", "GET", /^\/v1\/secret\/metadata\/(.*)\?list=true$/],
  ["ReadMetadata", "GET", /^\/v1\/secret\/metadata\/([^?]+)$/],
  ["PatchMetadata", "PATCH", /^\/v1\/secret\/metadata\/(.+)$/],
  ["DestroyVersions", "POST", /^\/v1\/secret\/destroy\/(.+)$/],
  ["ReadMount", "GET", /^\/v1\/sys\/internal\/ui\/mounts\/secret$/],
  ["RenewToken", "POST", /^\/v1\/auth\/token\/renew-self$/],
];

function reject(status, ...errors) {
  throw new Rejection({ status, body: { errors } });
}

/**
 * A secret is `{ versions, customMetadata, maxVersions, oldest }`, and a version `{ data, created, deleted, destroyed }`. `put` takes an object of
 * fields, or text for the field `value`. It is one node, so no read is stale.
 */
export async function fakeVault() {
  const fake = new Control();
  const { port, stop } = await listen(createServer(), (request, body) => {
    const { searchParams } = new URL(request.url, "http://vault");
    const route = ROUTES.find(([, method, path]) => method === request.method && path.test(request.url));
    const path = route && request.url.match(route[2])[1];
    const operation = route?.[0];
    const write = request.method !== "GET" && operation !== "RenewToken";
    const call = {
      operation,
      name: path && decodeURIComponent(path),
      version: searchParams.get("version") ?? undefined,
      write,
    };
    return fake.handle(call, () => replyOf(() => answer(fake.secrets, { ...call, searchParams, body }, request)));
  });
  const versionsOf = (name) => fake.secrets.get(name)?.versions ?? [];
  return Object.assign(fake, {
    config: { type: "vault", url: `http://127.0.0.1:${port}`, token: "env:TEST_VAULT_TOKEN" },
    env: { TEST_VAULT_TOKEN: TOKEN },
    stop,
    put: (name, value) => `${addVersion(fake.secrets, name, typeof value === "string" ? { value } : value)}`,
    /** Deletes the newest version, softly. */
    block(name) {
      versionsOf(name).at(-1).deleted = new Date().toISOString();
    },
    fields: (name) => versionsOf(name).at(-1)?.data,
    current: (name) => versionsOf(name).at(-1)?.data.value,
    currentVersion: (name) => (versionsOf(name).length ? `${versionsOf(name).length}` : undefined),
    versions: (name) => versionsOf(name).map(({ data }) => data.value),
  });
}

function answer(secrets, call, { url, headers }) {
  if (call.fault === "throttle") reject(429, `request path "${url}": rate limit quota exceeded`);
  if (call.fault === "deny" || headers["x-vault-token"] !== TOKEN) reject(403, "permission denied");
  if (!call.operation) reject(404, `no handler for route "${url}". route entry not found.`);
  if (call.operation === "RenewToken") return { body: { auth: { renewable: true, lease_duration: TOKEN_SECONDS } } };
  if (call.operation === "PatchMetadata" && headers["content-type"] !== "application/merge-patch+json") {
    reject(415, "PATCH requires Content-Type of application/merge-patch+json");
  }
  const data = OPERATIONS[call.operation](secrets, call);
  return data ? { body: { data } } : { status: 204, body: Buffer.alloc(0) };
}

function addVersion(secrets, name, data) {
  if (!secrets.has(name)) secrets.set(name, { versions: [], customMetadata: null, maxVersions: 0, oldest: 1 });
  const secret = secrets.get(name);
  const number = secret.versions.push({ data, created: new Date().toISOString(), deleted: "", destroyed: false });
  secret.oldest = Math.max(secret.oldest, number + 1 - (secret.maxVersions || KEPT_VERSIONS));
  return number;
}

function metadataOf({ versions, customMetadata }, version) {
  const { created, deleted, destroyed } = versions[version - 1];
  return { created_time: created, deletion_time: deleted, destroyed, custom_metadata: customMetadata, version };
}

const OPERATIONS = {
  ReadSecret(secrets, { name, searchParams }) {
    const secret = secrets.get(name) ?? reject(404);
    const newest = secret.versions.length;
    const number = Number(searchParams.get("version")) || newest;
    if (number > newest || number < secret.oldest) reject(404);
    const { data, deleted, destroyed } = secret.versions[number - 1];
    const metadata = metadataOf(secret, number);
    if (deleted || destroyed) throw new Rejection({ status: 404, body: { data: { data: null, metadata } } });
    return { data, metadata };
  },

  WriteSecret(secrets, { name, body }) {
    if (body.length > MOST_BYTES) reject(500, "put failed due to value being too large");
    const { data, options } = JSON.parse(body);
    if (!data) reject(400, "no data provided");
    if (options?.cas !== undefined && options.cas !== (secrets.get(name)?.versions.length ?? 0)) {
      reject(400, "check-and-set parameter did not match the current version");
    }
    const number = addVersion(secrets, name, data);
    return metadataOf(secrets.get(name), number);
  },

  ReadMetadata(secrets, { name }) {
    const { versions, customMetadata, maxVersions } = secrets.get(name) ?? reject(404);
    return { current_version: versions.length, custom_metadata: customMetadata, max_versions: maxVersions };
  },

  /** A JSON merge patch, in which null removes a key. */
  PatchMetadata(secrets, { name, body }) {
    const secret = secrets.get(name) ?? reject(404);
    const { custom_metadata, max_versions = secret.maxVersions } = JSON.parse(body);
    const merged = Object.entries({ ...secret.customMetadata, ...custom_metadata });
    if (merged.some(([key, value]) => key.length > 128 || value?.length > 512))
      reject(400, "custom_metadata is invalid");
    secret.maxVersions = max_versions;
    secret.customMetadata = Object.fromEntries(merged.filter(([, value]) => value !== null));
  },

  DestroyVersions(secrets, { name, body }) {
    for (const number of JSON.parse(body).versions) {
      const version = secrets.get(name)?.versions[number - 1];
      if (version) Object.assign(version, { data: {}, destroyed: true });
    }
  },

  /** Gives one level, with a `/` after each folder. A deleted secret stays listed. */
  ListSecrets(secrets, { name: folder = "" }) {
    const within = [...secrets.keys()].filter((name) => name.startsWith(folder));
    const keys = new Set(within.map((name) => name.slice(folder.length).replace(/\/.*/, "/")));
    if (!keys.size) reject(404);
    return { keys: [...keys].sort() };
  },

  ReadMount: () => ({ path: "secret/", type: "kv", options: { version: "2" } }),
};
