// The Secrets and Leases of the namespace `default`, as `kubectl proxy` serves them: optimistic concurrency, paging
// and validation. It has no watch.
import { createServer } from "node:http";
import { Control, listen, Rejection, replyOf } from "./control.ts";

const PATH = /^\/(?:api\/v1|apis\/coordination\.k8s\.io\/v1)\/namespaces\/default\/(secrets|leases)(?:\/([^/]+))?$/;
const VERBS = { GET: "get", POST: "create", PUT: "update" };
const MOST_BYTES = 1024 * 1024;
/** The API server may give less than a client asks for. */
const PAGE_SIZE = 100;

function reject(code, reason, message, details = undefined) {
  throw new Rejection({ status: code, body: { kind: "Status", status: "Failure", code, reason, message, details } });
}

function requireValid(condition, field) {
  if (!condition) reject(422, "Invalid", `${field}: Invalid value`, { causes: [{ field }] });
}

const mapValues = (object, map) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value)]));

/**
 * `secrets` and `leases` hold each object's states, oldest first. A call's operation is a verb and a resource, such as
 * "update leases". `put` takes an object of fields, or text for the field `value`. A get is a quorum read, so none is
 * stale.
 */
export async function fakeKubernetes() {
  const fake = Object.assign(new Control(), { leases: new Map(), revision: 0 });
  const { port, stop } = await listen(createServer(), (request, body) => {
    const { pathname, searchParams } = new URL(request.url, "http://cluster");
    const [, resource, named] = pathname.match(PATH) ?? [];
    const verb = request.method === "GET" && !named ? "list" : VERBS[request.method];
    const item = body.length ? JSON.parse(body) : undefined;
    const call = { operation: `${verb} ${resource}`, name: named ?? item?.metadata?.name, write: Boolean(item) };
    return fake.handle(call, () => replyOf(() => answer(fake, { ...call, verb, resource, item, searchParams })));
  });
  const statesOf = (name) => fake.secrets.get(name) ?? [];
  const fieldsOf = (secret) => secret && mapValues(secret.data ?? {}, (data) => Buffer.from(data, "base64"));
  return Object.assign(fake, {
    config: { type: "kubernetes", endpoint: `http://127.0.0.1:${port}` },
    stop,
    reset() {
      Control.prototype.reset.call(fake);
      fake.leases.clear();
      fake.revision = 0;
    },
    put(name, value) {
      const fields = typeof value === "string" ? { value } : value;
      const data = mapValues(fields, (field) => Buffer.from(field).toString("base64"));
      const secret = statesOf(name).at(-1) ?? { apiVersion: "v1", kind: "Secret", type: "Opaque", metadata: { name } };
      return save(fake, "secrets", { ...secret, data }).metadata.resourceVersion;
    },
    /** Deletes it while a finalizer holds it. */
    block(name) {
      statesOf(name).at(-1).metadata.deletionTimestamp = new Date().toISOString();
    },
    /** Each field is a Buffer. */
    fields: (name) => fieldsOf(statesOf(name).at(-1)),
    current: (name) => fieldsOf(statesOf(name).at(-1))?.value?.toString(),
    currentVersion: (name) => statesOf(name).at(-1)?.metadata.resourceVersion,
    versions: (name) => statesOf(name).map((secret) => fieldsOf(secret).value?.toString()),
  });
}

function answer(fake, call) {
  const { fault, verb, resource, operation } = call;
  if (fault === "throttle") reject(429, "TooManyRequests", "Too many requests, please try again later.");
  if (fault === "deny") reject(403, "Forbidden", `User cannot ${operation} in the namespace "default"`);
  if (!resource) reject(404, "NotFound", "the server could not find the requested resource");
  if (!verb) reject(405, "MethodNotAllowed", "the server does not allow this method on the requested resource");
  return { status: verb === "create" ? 201 : 200, body: OPERATIONS[verb](fake, call) };
}

/** A write that changes nothing keeps the `resourceVersion`. */
function save(fake, resource, item) {
  const states = fake[resource].get(item.metadata.name) ?? [];
  if (JSON.stringify(states.at(-1)) === JSON.stringify(item)) return item;
  const metadata = { ...item.metadata, namespace: "default", resourceVersion: `${++fake.revision}` };
  fake[resource].set(metadata.name, [...states, { ...item, metadata }]);
  return { ...item, metadata };
}

function validate({ kind, metadata, type, data = {}, spec }) {
  requireValid(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/.test(metadata.name), "metadata.name");
  if (kind === "Lease") {
    requireValid(spec.leaseDurationSeconds > 0, "spec.leaseDurationSeconds");
    if (!/\.\d{6}Z$/.test(spec.renewTime)) reject(400, "BadRequest", "renewTime must have six fractional digits");
    return;
  }
  for (const key of Object.keys(data)) requireValid(/^[\w.-]{1,253}$/.test(key), `data[${key}]`);
  const size = Object.values(data).reduce((sum, value) => sum + Buffer.byteLength(value, "base64"), 0);
  requireValid(size <= MOST_BYTES, "data");
  if (type !== "kubernetes.io/tls") return;
  for (const key of ["tls.crt", "tls.key"]) requireValid(key in data, `data[${key}]`);
}

const OPERATIONS = {
  get(fake, { resource, name }) {
    return fake[resource].get(name)?.at(-1) ?? reject(404, "NotFound", `${resource} "${name}" not found`);
  },

  create(fake, { resource, name, item }) {
    validate(item);
    if (fake[resource].has(name)) reject(409, "AlreadyExists", `${resource} "${name}" already exists`);
    return save(fake, resource, item);
  },

  update(fake, call) {
    const { resource, item } = call;
    const stored = OPERATIONS.get(fake, call);
    const { resourceVersion } = item.metadata;
    if (resourceVersion && resourceVersion !== stored.metadata.resourceVersion) {
      reject(409, "Conflict", "the object has been modified; please apply your changes to the latest version");
    }
    validate(item);
    requireValid(item.type === stored.type, "type");
    return save(fake, resource, item);
  },

  list(fake, { resource, searchParams }) {
    const after = searchParams.get("continue") ?? "";
    const rest = [...fake[resource].keys()].filter((name) => name > after).sort();
    const page = rest.slice(0, Math.min(Number(searchParams.get("limit")) || Infinity, PAGE_SIZE));
    const items = page.map((name) => ({ metadata: fake[resource].get(name).at(-1).metadata }));
    const next = page.length < rest.length ? page.at(-1) : undefined;
    return { items, metadata: { resourceVersion: `${fake.revision}`, continue: next } };
  },
};
