// Google's Certificate Manager over gRPC, from the SDK's own protos, with its long-running operations.
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { GrpcClient, grpc } from "google-gax";
import { CertificateService, pemBlocks, whyInvalid } from "./certificate-service.ts";
import { Rejection, replyOf } from "./control.ts";
import { googleAllows } from "./policy.ts";

const require = createRequire(import.meta.url);
const PROTOS = require("@google-cloud/certificate-manager/build/protos/protos.json");
const { Certificate } = require("@google-cloud/certificate-manager/build/protos/protos.js").google.cloud
  .certificatemanager.v1;
const PARENT = "projects/demo/locations/global";
const KEYS = ["rsa 2048", "rsa 3072", "rsa 4096", "ec prime256v1", "ec secp384r1"];
/** The service may give less than a client asks for. */
const PAGE_SIZE = 100;

function reject(status, details) {
  throw new Rejection({ error: { code: grpc.status[status], details } });
}
const requireValid = (condition, details) => condition || reject("INVALID_ARGUMENT", details);

/**
 * A certificate is `{ labels, scope, managed, versions, updatedAt }`, where a version is a set. A change shows only once
 * its operation has ended, which is at the `pollsNeeded`th look at it, or at `endOperations()`. If its caller
 * got no reply, it ends at once. With `operationError` (a status name), operations fail.
 */
export async function fakeGcpCertificates() {
  const fake = new CertificateService();
  const serve =
    (operation) =>
    async ({ request: input }, done) => {
      const name = input.certificateId ?? (input.certificate ?? input).name?.split("/certificates/")[1];
      const call = { operation, name, write: /^(Create|Update)/.test(operation), input };
      const reply = await fake.handle(call, () => replyOf(() => answer(fake, call)));
      done(reply ? reply.error : { code: grpc.status.UNAVAILABLE, details: "Connection dropped" }, reply?.body);
    };
  const { cloud, longrunning } = new GrpcClient().loadProtoJSON(PROTOS).google;
  const { GetOperation: _, ...methods } = OPERATIONS;
  const server = new grpc.Server();
  server.addService(
    cloud.certificatemanager.v1.CertificateManager.service,
    Object.fromEntries(Object.keys(methods).map((name) => [name, serve(name)])),
  );
  server.addService(longrunning.Operations.service, { GetOperation: serve("GetOperation") });
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());

  const versions = (name) => fake.secrets.get(name)?.versions ?? [];
  const ids = (name) => (fake.secrets.has(name) ? [`${PARENT}/certificates/${name}`] : []);
  const { heal, reset } = fake;
  return Object.assign(fake, {
    config: { type: "gcp-certificates", project: "demo", endpoint: `127.0.0.1:${port}` },
    stop: async () => server.forceShutdown(),
    limits: [{ title: "all calls", calls: 300, seconds: 60, covers: () => true }],
    operations: new Map(),
    pollsNeeded: 1,
    operationError: undefined,
    endOperations() {
      for (const operation of fake.operations.values()) operation.end();
    },
    heal() {
      heal.call(fake);
      Object.assign(fake, { pollsNeeded: 1, operationError: undefined });
      fake.endOperations();
    },
    reset() {
      reset.call(fake);
      fake.operations.clear();
    },
    put(name, set, labels = undefined) {
      change(fake, name, { set, labels });
      return ids(name)[0];
    },
    current: (name) => versions(name).at(-1),
    versions,
    ids,
    tags: (name) => fake.secrets.get(name)?.labels,
  });
}

function answer(fake, call) {
  const { operation, input, fault } = call;
  if (fault === "throttle") reject("RESOURCE_EXHAUSTED", "Quota exceeded");
  const permission =
    operation === "GetOperation" ? "operations.get" : `certs.${operation.match(/^.[a-z]+/)[0].toLowerCase()}`;
  if (fault === "deny" || !googleAllows(fake.policy, `certificatemanager.${permission}`))
    reject("PERMISSION_DENIED", "Permission denied on resource (or it may not exist).");
  const path = input.parent ?? (input.certificate ?? input).name;
  if (!`${path}/`.startsWith(`${PARENT}/`)) reject("NOT_FOUND", "No such project or location.");
  return { body: OPERATIONS[operation](fake, call) };
}

function change(fake, name, { set, labels, scope }) {
  const certificate = fake.secrets.get(name) ?? { labels: {}, scope, managed: false, versions: [], updatedAt: 0 };
  fake.secrets.set(name, certificate);
  if (set) certificate.versions.push(set);
  if (labels) certificate.labels = labels;
  certificate.updatedAt = Math.max(Math.floor(fake.now()), certificate.updatedAt + 1);
}

/** Undefined where a stale read sees no certificate yet. */
function resource({ secrets }, name, fault = undefined) {
  const { labels, scope, managed, versions = [], updatedAt } = secrets.get(name) ?? {};
  const set = versions.at(fault === "stale" ? -2 : -1);
  if (!set) return undefined;
  const time = fault === "stale" ? updatedAt - 1 : updatedAt;
  return {
    name: `${PARENT}/certificates/${name}`,
    labels,
    scope,
    pemCertificate: set.certificate + set.chain,
    updateTime: { seconds: Math.floor(time / 1000), nanos: (time % 1000) * 1e6 },
    ...(managed ? { managed: { state: "ACTIVE" } } : { selfManaged: {} }),
  };
}

function checkedSet({ pemCertificate = "", pemPrivateKey = "" } = {}) {
  const [certificate = "", ...chain] = pemBlocks(pemCertificate);
  const set = { certificate, chain: chain.join(""), key: pemPrivateKey };
  const reason = whyInvalid(set, KEYS);
  requireValid(!reason, reason);
  return set;
}

function checkedLabels(labels = {}) {
  const isValid = ([key, value]) => /^[a-z][a-z0-9_-]{0,62}$/.test(key) && /^[a-z0-9_-]{0,63}$/.test(value);
  requireValid(Object.entries(labels).every(isValid), "A label is not valid.");
  return labels;
}

function startOperation(fake, { name, fault }, changes) {
  const isBusy = [...fake.operations.values()].some(({ target, reply }) => target === name && !reply.done);
  if (isBusy) reject("ABORTED", "Unable to queue the operation.");
  const reply = { name: `${PARENT}/operations/operation-${randomUUID()}`, done: false };
  function end() {
    if (reply.done) return;
    reply.done = true;
    if (fake.operationError) {
      reply.error = { code: grpc.status[fake.operationError], message: `Failed for ${changes.set?.key}` };
      return;
    }
    change(fake, name, changes);
    const value = Certificate.encode(Certificate.fromObject(resource(fake, name))).finish();
    reply.response = { type_url: "type.googleapis.com/google.cloud.certificatemanager.v1.Certificate", value };
  }
  fake.operations.set(reply.name, { target: name, reply, polls: 0, end });
  if (fault === "lose" || fault === "late" || fake.pollsNeeded === 0) end();
  return { ...reply };
}

const OPERATIONS = {
  GetCertificate: (fake, { name, fault }) => resource(fake, name, fault) ?? reject("NOT_FOUND", "No such certificate."),

  ListCertificates(fake, { input: { pageSize, pageToken }, fault }) {
    const all = [...fake.secrets.keys()].flatMap((name) => resource(fake, name, fault) ?? []);
    const start = Number(pageToken ?? 0);
    const end = start + Math.min(pageSize || PAGE_SIZE, PAGE_SIZE);
    return { certificates: all.slice(start, end), nextPageToken: end < all.length ? `${end}` : "" };
  },

  CreateCertificate(fake, call) {
    const { selfManaged, labels, scope } = call.input.certificate;
    requireValid(/^[a-z0-9-]{1,63}$/.test(call.name), "The resource id is not valid.");
    const changes = { set: checkedSet(selfManaged), labels: checkedLabels(labels), scope };
    if (fake.secrets.has(call.name)) reject("ALREADY_EXISTS", "The certificate already exists.");
    return startOperation(fake, call, changes);
  },

  UpdateCertificate(fake, call) {
    const { certificate, updateMask: { paths = [] } = {} } = call.input;
    const stored = fake.secrets.get(call.name) ?? reject("NOT_FOUND", "No such certificate.");
    const isKnown = (path) => ["self_managed", "labels", "description"].includes(path);
    requireValid(paths.length > 0 && paths.every(isKnown), "The update mask is not valid.");
    requireValid(!(stored.managed && paths.includes("self_managed")), "A managed certificate cannot be updated.");
    return startOperation(fake, call, {
      set: paths.includes("self_managed") ? checkedSet(certificate.selfManaged) : undefined,
      labels: paths.includes("labels") ? checkedLabels(certificate.labels) : undefined,
    });
  },

  GetOperation(fake, { input }) {
    const operation = fake.operations.get(input.name) ?? reject("NOT_FOUND", "No such operation.");
    if (++operation.polls >= fake.pollsNeeded) operation.end();
    return operation.reply;
  },
};
