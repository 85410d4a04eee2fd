// Secrets, Leases and the list of namespaces, as `kubectl proxy` serves them: optimistic concurrency, paging and
// validation. It has no watch, no selectors and no list across namespaces.
import { createServer } from "node:http";
import { Control, listen, Rejection, replyOf } from "./control.ts";

const PATH = /^\/(?:api\/v1|apis\/coordination\.k8s\.io\/v1)\/namespaces\/([^/]+)\/(secrets|leases)(?:\/([^/]+))?$/;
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

const keyOf = (namespace, name) => (namespace === "default" ? name : `${namespace}/${name}`);
const mapValues = (object, map) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value)]));

/**
 * `secrets` and `leases` hold each object's states, oldest first, under NAMESPACE/NAME or, in `default`, under NAME.
 * `namespaces` is the set of those that exist. A call's operation is a verb and a resource, such as
 * "update leases". `put` takes an object of fields, or text for the field `value`. A get is a quorum read, so none is
 * stale.
 */
export async function fakeKubernetes() {
  const fake = Object.assign(new Control(), { leases: new Map(), namespaces: new Set(["default"]), revision: 0 });
  const { port, stop } = await listen(createServer(), (request, body) => {
    const { pathname, searchParams } = new URL(request.url, "http://cluster");
    const [, namespace, within, named] = pathname.match(PATH) ?? [];
    const resource = pathname === "/api/v1/namespaces" ? "namespaces" : within;
    const verb = request.method === "GET" && !named ? "list" : VERBS[request.method];
    const item = body.length ? JSON.parse(body) : undefined;
    const name = named ?? item?.metadata?.name;
    const call = { operation: `${verb} ${resource}`, name: name && keyOf(namespace, name), write: Boolean(item) };
    return fake.handle(call, () =>
      replyOf(() => answer(fake, { ...call, verb, namespace, resource, item, searchParams })),
    );
  });
  const statesOf = (name) => fake.secrets.get(name) ?? [];
  const fieldsOf = (secret) => secret && mapValues(secret.data ?? {}, (data) => Buffer.from(data, "base64"));
  return Object.assign(fake, {
    config: { type: "kubernetes", endpoint: `http://127.0.0.1:${port}` },
    stop,
    reset() {
      Control.prototype.reset.call(fake);
      fake.leases.clear();
      fake.namespaces = new Set(["default"]);
      fake.revision = 0;
    },
    deleteNamespace(namespace) {
      fake.namespaces.delete(namespace);
      for (const key of fake.secrets.keys()) if (key.startsWith(`${namespace}/`)) fake.secrets.delete(key);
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
  const { fault, verb, resource, operation, namespace } = call;
  if (fault === "throttle") reject(429, "TooManyRequests", "Too many requests, please try again later.");
  if (fault === "deny") reject(403, "Forbidden", `User cannot ${operation} in the namespace "${namespace}"`);
  if (!resource) reject(404, "NotFound", "the server could not find the requested resource");
  if (!verb) reject(405, "MethodNotAllowed", "the server does not allow this method on the requested resource");
  return { status: verb === "create" ? 201 : 200, body: OPERATIONS[verb](fake, call) };
}

/** A write that changes nothing keeps the `resourceVersion`. */
function save(fake, resource, item, namespace = "default") {
  const key = keyOf(namespace, item.metadata.name);
  const states = fake[resource].get(key) ?? [];
  if (JSON.stringify(states.at(-1)) === JSON.stringify(item)) return item;
  const before = states.at(-1);
  const time = new Date().toISOString().replace(/\.\d+/, "");
  const { uid = `uid-${fake.revision}`, creationTimestamp = time } = before?.metadata ?? {};
  const isSameData = JSON.stringify(before?.data) === JSON.stringify(item.data);
  const managedFields = isSameData ? before?.metadata.managedFields : [{ time, fieldsV1: { "f:data": {} } }];
  const resourceVersion = `${++fake.revision}`;
  const metadata = { ...item.metadata, namespace, uid, creationTimestamp, managedFields, resourceVersion };
  fake[resource].set(key, [...states, { ...item, metadata }]);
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

  create(fake, { resource, namespace, name, item }) {
    if (!fake.namespaces.has(namespace)) reject(404, "NotFound", `namespaces "${namespace}" not found`);
    validate(item);
    if (fake[resource].has(name)) reject(409, "AlreadyExists", `${resource} "${name}" already exists`);
    return save(fake, resource, item, namespace);
  },

  update(fake, call) {
    const { resource, namespace, item } = call;
    const stored = OPERATIONS.get(fake, call);
    const { resourceVersion } = item.metadata;
    if (resourceVersion && resourceVersion !== stored.metadata.resourceVersion) {
      reject(409, "Conflict", "the object has been modified; please apply your changes to the latest version");
    }
    validate(item);
    requireValid(item.type === stored.type, "type");
    return save(fake, resource, item, namespace);
  },

  list(fake, { resource, namespace, searchParams }) {
    if (resource === "namespaces") {
      return { items: [...fake.namespaces].sort().map((name) => ({ metadata: { name } })), metadata: {} };
    }
    const isWithin = (key) => fake[resource].get(key).at(-1).metadata.namespace === namespace;
    const after = searchParams.get("continue") ?? "";
    const rest = [...fake[resource].keys()].filter((key) => key > after && isWithin(key)).sort();
    const page = rest.slice(0, Math.min(Number(searchParams.get("limit")) || Infinity, PAGE_SIZE));
    const items = page.map((name) => ({ metadata: fake[resource].get(name).at(-1).metadata }));
    const next = page.length < rest.length ? page.at(-1) : undefined;
    return { items, metadata: { resourceVersion: `${fake.revision}`, continue: next } };
  },
};
