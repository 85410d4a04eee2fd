// Secrets, ConfigMaps, Leases and namespaces, as `kubectl proxy` serves them: optimistic concurrency, validation, paged
// lists and watches. Of selectors it knows only KEY=VALUE and KEY!=VALUE, and no namespace has labels.
import { createServer } from "node:http";
import { Control, listen, Rejection, replyOf } from "./control.ts";

const PATH =
  /^\/(?:api\/v1|apis\/coordination\.k8s\.io\/v1)(?:\/namespaces\/([^/]+))?\/(secrets|configmaps|leases|namespaces)(?:\/([^/]+))?$/;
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
 * `secrets`, `configmaps` and `leases` have each object's states, oldest first, under NAMESPACE/NAME or, in `default`,
 * under NAME. `namespaces` is the set of those that exist: watches see `addNamespace` and `deleteNamespace`. A call's
 * operation is a verb and a resource, such as "update leases". `put` takes an object of fields, or text for the field
 * `value`. A get is a quorum read, so none is stale. `endWatches` ends each watch in good order, and `compact` forgets
 * the history, so that a watch from an earlier version gets 410 Gone.
 */
export async function fakeKubernetes() {
  const fake = Object.assign(new Control(), emptyCluster());
  const { port, stop } = await listen(createServer(), (request, body) => {
    const { pathname, searchParams } = new URL(request.url, "http://cluster");
    const [, namespace, resource, named] = pathname.match(PATH) ?? [];
    const collectionVerb = searchParams.get("watch") ? "watch" : "list";
    const verb = request.method === "GET" && !named ? collectionVerb : VERBS[request.method];
    const item = body.length ? JSON.parse(body) : undefined;
    const name = named ?? item?.metadata?.name;
    const call = { operation: `${verb} ${resource}`, name: name && keyOf(namespace, name), write: Boolean(item) };
    const { headers } = request;
    return fake.handle(call, () =>
      replyOf(() => answer(fake, { ...call, verb, namespace, resource, item, searchParams, headers })),
    );
  });
  const statesOf = (name) => fake.secrets.get(name) ?? [];
  const fieldsOf = (secret) => secret && mapValues(secret.data ?? {}, (data) => Buffer.from(data, "base64"));
  return Object.assign(fake, {
    config: { type: "kubernetes", endpoint: `http://127.0.0.1:${port}` },
    stop,
    reset() {
      Control.prototype.reset.call(fake);
      fake.endWatches();
      Object.assign(fake, emptyCluster());
    },
    addNamespace(name) {
      fake.namespaces.add(name);
      record(fake, "namespaces", "ADDED", { metadata: { name, resourceVersion: `${++fake.revision}` } });
    },
    deleteNamespace(name) {
      for (const resource of ["secrets", "configmaps"]) {
        for (const key of fake[resource].keys()) if (key.startsWith(`${name}/`)) fake.remove(key, resource);
      }
      fake.namespaces.delete(name);
      record(fake, "namespaces", "DELETED", { metadata: { name, resourceVersion: `${++fake.revision}` } });
    },
    remove(key, resource = "secrets") {
      const last = fake[resource].get(key)?.at(-1);
      if (!fake[resource].delete(key)) return;
      record(fake, resource, "DELETED", {
        ...last,
        metadata: { ...last.metadata, resourceVersion: `${++fake.revision}` },
      });
    },
    endWatches() {
      for (const watch of fake.watches) watch.end();
    },
    compact() {
      Object.assign(fake, { events: [], compactedAt: fake.revision });
    },
    put(name, value) {
      const fields = typeof value === "string" ? { value } : value;
      const data = mapValues(fields, (field) => Buffer.from(field).toString("base64"));
      const [objectName, namespace] = name.split("/").reverse();
      const blank = { apiVersion: "v1", kind: "Secret", type: "Opaque", metadata: { name: objectName } };
      return save(fake, "secrets", { ...(statesOf(name).at(-1) ?? blank), data }, namespace).metadata.resourceVersion;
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

const emptyCluster = () => ({
  configmaps: new Map(),
  leases: new Map(),
  namespaces: new Set(["default"]),
  revision: 0,
  events: [],
  compactedAt: 0,
  watches: new Set(),
});

function record(fake, resource, type, object) {
  const event = { resource, type, object };
  fake.events.push(event);
  for (const watch of fake.watches) watch.send(event);
}

/** Whether a list or a watch covers the object. */
function isSelected({ namespace, searchParams }, { metadata, type }) {
  const satisfies = (selector, values) =>
    (selector?.split(",") ?? []).every((term) => {
      const [, key, not, value] = term.match(/^([^!=]+)(!?)=(.*)$/) ?? reject(400, "BadRequest", "unknown selector");
      return (values[key] === value) !== Boolean(not);
    });
  return (
    (!namespace || metadata.namespace === namespace) &&
    satisfies(searchParams.get("labelSelector"), metadata.labels ?? {}) &&
    satisfies(searchParams.get("fieldSelector"), { type, "metadata.name": metadata.name })
  );
}

const asAccepted = ({ headers }, object) =>
  headers.accept?.includes("as=PartialObjectMetadata") ? { metadata: object.metadata } : object;

function watch(fake, call, response) {
  const { resource, searchParams } = call;
  const since = Number(searchParams.get("resourceVersion"));
  const line = (type, object) => response.write(`${JSON.stringify({ type, object })}\n`);
  if (since < fake.compactedAt) {
    line("ERROR", { kind: "Status", code: 410, reason: "Expired", message: "too old resource version" });
    return response.end();
  }
  const open = {
    send(event) {
      if (event.resource === resource && isSelected(call, event.object))
        line(event.type, asAccepted(call, event.object));
    },
    end() {
      line("BOOKMARK", { metadata: { resourceVersion: `${fake.revision}` } });
      forget();
      response.end();
    },
  };
  const timer = setTimeout(open.end, Number(searchParams.get("timeoutSeconds") ?? 1800) * 1000);
  function forget() {
    clearTimeout(timer);
    fake.watches.delete(open);
  }
  for (const event of fake.events) if (Number(event.object.metadata.resourceVersion) > since) open.send(event);
  fake.watches.add(open);
  response.on("close", forget);
}

function answer(fake, call) {
  const { fault, verb, resource, operation, namespace } = call;
  // Priority and fairness answers in plain text.
  if (fault === "throttle") {
    const headers = { "content-type": "text/plain", "retry-after": "1" };
    return { status: 429, headers, body: Buffer.from("Too many requests, please try again later.\n") };
  }
  if (fault === "deny") reject(403, "Forbidden", `User cannot ${operation} in the namespace "${namespace}"`);
  if (!resource) reject(404, "NotFound", "the server could not find the requested resource");
  if (!verb) reject(405, "MethodNotAllowed", "the server does not allow this method on the requested resource");
  if (verb === "watch") return { stream: (response) => watch(fake, call, response) };
  return { status: verb === "create" ? 201 : 200, body: OPERATIONS[verb](fake, call) };
}

/** Each key of `data` belongs to the manager that last changed it. */
function managersOf(before, { data = {} }, manager, time) {
  if (JSON.stringify(before?.data ?? {}) === JSON.stringify(data)) return before?.metadata.managedFields;
  const earlier = before?.metadata.managedFields ?? [];
  const entries = new Map();
  for (const key of Object.keys(data)) {
    const isKept = before?.data?.[key] === data[key];
    const owner = isKept && earlier.find(({ fieldsV1 }) => `f:${key}` in fieldsV1["f:data"]);
    const writer = owner || { manager, time };
    const entry = entries.get(writer.manager) ?? { ...writer, fieldsV1: { "f:data": {} } };
    entry.fieldsV1["f:data"][`f:${key}`] = {};
    entries.set(writer.manager, writer.manager === manager ? { ...entry, time } : entry);
  }
  return [...entries.values()];
}

/** A write that changes nothing keeps the `resourceVersion`. */
function save(fake, resource, item, namespace = "default", manager = "kubectl") {
  const key = keyOf(namespace, item.metadata.name);
  const states = fake[resource].get(key) ?? [];
  if (JSON.stringify(states.at(-1)) === JSON.stringify(item)) return item;
  const before = states.at(-1);
  const time = new Date().toISOString().replace(/\.\d+/, "");
  const { uid = `uid-${fake.revision}`, creationTimestamp = time } = before?.metadata ?? {};
  const managedFields = managersOf(before, item, manager, time);
  const resourceVersion = `${++fake.revision}`;
  const metadata = { ...item.metadata, namespace, uid, creationTimestamp, managedFields, resourceVersion };
  fake[resource].set(key, [...states, { ...item, metadata }]);
  record(fake, resource, before ? "MODIFIED" : "ADDED", { ...item, metadata });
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
  const encoding = kind === "ConfigMap" ? "utf8" : "base64";
  const size = Object.values(data).reduce((sum, value) => sum + Buffer.byteLength(value, encoding), 0);
  requireValid(size <= MOST_BYTES, "data");
  if (type !== "kubernetes.io/tls") return;
  for (const key of ["tls.crt", "tls.key"]) requireValid(key in data, `data[${key}]`);
}

const OPERATIONS = {
  get(fake, { resource, name }) {
    return fake[resource].get(name)?.at(-1) ?? reject(404, "NotFound", `${resource} "${name}" not found`);
  },

  create(fake, { resource, namespace, name, item, headers }) {
    if (!fake.namespaces.has(namespace)) reject(404, "NotFound", `namespaces "${namespace}" not found`);
    validate(item);
    if (fake[resource].has(name)) reject(409, "AlreadyExists", `${resource} "${name}" already exists`);
    return save(fake, resource, item, namespace, headers["user-agent"] ?? "unknown");
  },

  update(fake, call) {
    const { resource, namespace, item, headers } = call;
    const stored = OPERATIONS.get(fake, call);
    const { resourceVersion } = item.metadata;
    if (resourceVersion && resourceVersion !== stored.metadata.resourceVersion) {
      reject(409, "Conflict", "the object has been modified; please apply your changes to the latest version");
    }
    validate(item);
    requireValid(item.type === stored.type, "type");
    return save(fake, resource, item, namespace, headers["user-agent"] ?? "unknown");
  },

  list(fake, call) {
    const { resource, searchParams } = call;
    if (resource === "namespaces") {
      const all = [...fake.namespaces].sort().map((name) => ({ metadata: { name } }));
      return { items: all.filter((item) => isSelected(call, item)), metadata: { resourceVersion: `${fake.revision}` } };
    }
    const isWithin = (key) => isSelected(call, fake[resource].get(key).at(-1));
    const after = searchParams.get("continue") ?? "";
    const rest = [...fake[resource].keys()].filter((key) => key > after && isWithin(key)).sort();
    const page = rest.slice(0, Math.min(Number(searchParams.get("limit")) || Infinity, PAGE_SIZE));
    const items = page.map((name) => asAccepted(call, fake[resource].get(name).at(-1)));
    const next = page.length < rest.length ? page.at(-1) : undefined;
    return { items, metadata: { resourceVersion: `${fake.revision}`, continue: next } };
  },
};
