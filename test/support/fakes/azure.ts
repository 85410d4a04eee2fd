// Azure Key Vault over TLS, with its auth challenge and the documented limits, errors and paging.
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { authority, issue } from "../pki.ts";
import { Control, listen, Rejection, replyOf } from "./control.ts";
import { azureAllows } from "./policy.ts";

const CHALLENGE = 'Bearer authorization="https://login.invalid/tenant", resource="https://vault.azure.net"';
const PAGE_SIZE = 25;
const ROUTES = [
  ["ListSecrets", "GET", /^\/secrets\/?$/],
  ["ListSecretVersions", "GET", /^\/secrets\/([^/]+)\/versions$/],
  ["GetSecret", "GET", /^\/secrets\/([^/]+)\/?([0-9a-f]{32})?$/],
  ["GetDeletedSecret", "GET", /^\/deletedsecrets\/([^/]+)$/],
  ["ListDeletedSecrets", "GET", /^\/deletedsecrets\/?$/],
  ["UpdateSecret", "PATCH", /^\/secrets\/([^/]+)\/([0-9a-f]{32})$/],
  ["SetSecret", "PUT", /^\/secrets\/([^/]+)$/],
];

const ACTIONS = {
  ListSecrets: "readMetadata",
  ListSecretVersions: "readMetadata",
  GetSecret: "getSecret",
  GetDeletedSecret: "readMetadata",
  ListDeletedSecrets: "readMetadata",
  UpdateSecret: "update",
  SetSecret: "setSecret",
};

function reject(status, code, inner = undefined, message = code) {
  throw new Rejection({ status, body: { error: { code, message, innererror: inner && { code: inner } } } });
}

/**
 * A secret, kept under its lower-case name, is `{ name, versions, deleted }`, and a version
 * `{ id, value, contentType, tags, managed, enabled, created, exp }`. With `requiresExpiry`, Azure Policy denies a
 * version that has none. `now` gives the whole second of a new version: by default
 * each is a second later than the last, so that tests need not wait. Set it to a constant to get ties.
 */
export async function fakeAzure({ tls = true } = {}) {
  const fake = new Control();
  const ca = authority("Key Vault test CA");
  const { pem: cert, keyPem: key } = issue("localhost", ca, { names: ["localhost"] });
  const folder = mkdtempSync(join(tmpdir(), "certcanon-azure-"));
  const caFile = join(folder, "ca.pem");
  writeFileSync(caFile, ca.pem);

  const server = tls ? https.createServer({ cert, key }) : http.createServer();
  const { port, stop } = await listen(server, (request, body) => {
    if (!request.headers.authorization) return { status: 401, headers: { "www-authenticate": CHALLENGE }, body: {} };
    const { pathname, searchParams } = new URL(request.url, url);
    const [operation, , path] =
      ROUTES.find(([, method, path]) => method === request.method && path.test(pathname)) ?? [];
    const [, name, version] = pathname.match(path) ?? [];
    const call = { operation, name, version, write: request.method !== "GET" };
    return fake.handle(call, () => replyOf(() => answer({ ...call, fake, url, pathname, searchParams, body })));
  });
  const url = tls ? `https://localhost:${port}` : `http://127.0.0.1:${port}`;

  let second = Math.floor(Date.now() / 1000);
  const versionsOf = (name) => fake.secrets.get(name.toLowerCase())?.versions ?? [];
  return Object.assign(fake, {
    config: { type: "azure", url, ...(tls && { caFile }) },
    now: () => second++,
    async stop() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
    put: (name, value, properties = {}) => addVersion(fake, name, { value: `${value}`, ...properties }).id,
    /** Disables the newest version. */
    block(name) {
      versionsOf(name).at(-1).enabled = false;
    },
    current: (name) => versionsOf(name).at(-1)?.value,
    currentVersion: (name) => versionsOf(name).at(-1)?.id,
    versions: (name) => versionsOf(name).map(({ value }) => value),
  });
}

function addVersion({ secrets, now }, name, fields) {
  if (!secrets.has(name.toLowerCase())) secrets.set(name.toLowerCase(), { name, versions: [], deleted: false });
  const version = { id: randomUUID().replaceAll("-", ""), enabled: true, created: now(), ...fields };
  secrets.get(name.toLowerCase()).versions.push(version);
  return version;
}

function answer(call) {
  const { operation, name, fault, fake, searchParams } = call;
  if (fault === "throttle") reject(429, "Throttled");
  if (fault === "deny" || !azureAllows(fake.policy, `secrets/${ACTIONS[operation]}/action`))
    reject(403, "Forbidden", "ForbiddenByRbac");
  if (!operation || !searchParams.has("api-version")) reject(400, "BadParameter");
  if (name && !/^[A-Za-z0-9-]{1,127}$/.test(name)) reject(400, "BadParameter");
  return { body: OPERATIONS[operation](call, name && fake.secrets.get(name.toLowerCase())) };
}

const properties = (id, { contentType, tags, managed, enabled, created, exp }) => ({
  id,
  contentType,
  tags,
  managed,
  attributes: { enabled, exp, created, updated: created },
});

const bundle = (url, name, version) => ({
  ...properties(`${url}/secrets/${name}/${version.id}`, version),
  value: version.value,
});

function page(items, { url, pathname, searchParams }) {
  if (Number(searchParams.get("maxresults")) > PAGE_SIZE) reject(400, "BadParameter");
  const start = Number(searchParams.get("$skiptoken"));
  const next = `${url}${pathname}?api-version=${searchParams.get("api-version")}&$skiptoken=${start + PAGE_SIZE}`;
  return { value: items.slice(start, start + PAGE_SIZE), nextLink: start + PAGE_SIZE < items.length ? next : null };
}

const OPERATIONS = {
  GetSecret({ url, version: id, fault }, secret) {
    const versions = secret && !secret.deleted ? secret.versions : [];
    const version = id ? versions.find((other) => other.id === id) : versions.at(fault === "stale" ? -2 : -1);
    if (!version) reject(404, "SecretNotFound");
    if (!version.enabled) reject(403, "Forbidden", "SecretDisabled");
    return bundle(url, secret.name, version);
  },

  GetDeletedSecret({ url }, secret) {
    if (!secret?.deleted) reject(404, "SecretNotFound");
    const version = secret.versions.at(-1);
    const recoveryId = `${url}/deletedsecrets/${secret.name}`;
    return { ...properties(`${url}/secrets/${secret.name}/${version.id}`, version), recoveryId };
  },

  SetSecret({ fake, url, name, body }, secret) {
    const { value, contentType, tags, attributes } = JSON.parse(body.toString() || "{}");
    if (typeof value !== "string" || Buffer.byteLength(value) > 25_600) {
      reject(400, "BadParameter", undefined, `The value ${value} is missing or too long`);
    }
    if (contentType?.length > 255 || Object.keys(tags ?? {}).length > 15) reject(400, "BadParameter");
    if (secret?.deleted) reject(409, "Conflict", "ObjectIsDeletedButRecoverable");
    if (secret?.versions.at(-1).managed) reject(403, "Forbidden", "SecretManagedByKeyVault");
    if (fake.requiresExpiry && !attributes?.exp) {
      reject(403, "Forbidden", "ForbiddenByGovernancePolicy", `Secret '${name}' was disallowed by policy.`);
    }
    return bundle(url, name, addVersion(fake, name, { value, contentType, tags, exp: attributes?.exp }));
  },

  /** What the request leaves out stays. Tags are replaced as a whole. */
  UpdateSecret({ url, version: id, body }, secret) {
    const version = secret?.deleted ? undefined : secret?.versions.find((other) => other.id === id);
    if (!version) reject(404, "SecretNotFound");
    if (version.managed) reject(403, "Forbidden", "SecretManagedByKeyVault");
    const { tags = version.tags, attributes = {} } = JSON.parse(body.toString());
    if (Object.keys(tags ?? {}).length > 15) reject(400, "BadParameter");
    Object.assign(version, { tags, enabled: attributes.enabled ?? version.enabled });
    return properties(`${url}/secrets/${secret.name}/${id}`, version);
  },

  ListSecrets(call) {
    const live = [...call.fake.secrets.values()].filter(({ deleted }) => !deleted);
    const items = live.map(({ name, versions }) => properties(`${call.url}/secrets/${name}`, versions.at(-1)));
    return page(items, call);
  },

  ListDeletedSecrets(call) {
    const deleted = [...call.fake.secrets.values()].filter(({ deleted }) => deleted);
    const items = deleted.map(({ name, versions }) => ({
      ...properties(`${call.url}/secrets/${name}`, versions.at(-1)),
      recoveryId: `${call.url}/deletedsecrets/${name}`,
    }));
    return page(items, call);
  },

  ListSecretVersions(call, secret) {
    const versions = (secret && !secret.deleted ? secret.versions : []).toSorted((a, b) => a.id.localeCompare(b.id));
    const items = versions.map((version) => properties(`${call.url}/secrets/${secret.name}/${version.id}`, version));
    return page(items, call);
  },
};
