// Key Vault's certificates over TLS, with its auth challenge and the documented limits, errors and paging.
import { createPrivateKey, hash, randomUUID, X509Certificate } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import forge from "node-forge";
import { armor, authority, issue } from "../pki.ts";
import { CertificateService, keyKind, pemBlocks, whyInvalid } from "./certificate-service.ts";
import { listen, Rejection, replyOf } from "./control.ts";
import { azureAllows } from "./policy.ts";

const CHALLENGE = 'Bearer authorization="https://login.invalid/tenant", resource="https://vault.azure.net"';
const PAGE_SIZE = 25;
const PFX = "application/x-pkcs12";
const PEM = "application/x-pem-file";
const ROUTES = [
  ["ListCertificates", "GET", /^\/certificates\/?$/],
  ["ListCertificateVersions", "GET", /^\/certificates\/([^/]+)\/versions$/],
  ["GetCertificate", "GET", /^\/certificates\/([^/]+)\/?([0-9a-f]{32})?$/],
  ["GetDeletedCertificate", "GET", /^\/deletedcertificates\/([^/]+)$/],
  ["ListDeletedCertificates", "GET", /^\/deletedcertificates\/?$/],
  ["ImportCertificate", "POST", /^\/certificates\/([^/]+)\/import$/],
  ["UpdateCertificate", "PATCH", /^\/certificates\/([^/]+)\/?([0-9a-f]{32})?$/],
];
const KEYS = {
  "rsa 2048": { kty: "RSA", key_size: 2048 },
  "rsa 3072": { kty: "RSA", key_size: 3072 },
  "rsa 4096": { kty: "RSA", key_size: 4096 },
  "ec prime256v1": { kty: "EC", key_size: 256, crv: "P-256" },
  "ec secp384r1": { kty: "EC", key_size: 384, crv: "P-384" },
  "ec secp521r1": { kty: "EC", key_size: 521, crv: "P-521" },
};

function reject(status, code, inner = undefined, message = code) {
  throw new Rejection({ status, body: { error: { code, message, innererror: inner && { code: inner } } } });
}
const requireValid = (condition, message) => condition || reject(400, "BadParameter", undefined, message);

/**
 * A certificate, kept under its lower-case name, is `{ name, policy, versions, deleted }`, and a version
 * `{ id, set, tags, enabled, created }`. A plain secret that takes up a name is `{ isPlainSecret: true }`.
 * An import that brings no policy resets it to the default.
 */
export async function fakeAzureCertificates({ tls = true } = {}) {
  const fake = new CertificateService();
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
    const call = { operation, name, version, write: request.method !== "GET", input: JSON.parse(`${body}` || "{}") };
    return fake.handle(call, () => replyOf(() => answer({ ...call, fake, url, searchParams })));
  });
  const url = tls ? `https://localhost:${port}` : `http://127.0.0.1:${port}`;

  const versionsOf = (name) => fake.secrets.get(name.toLowerCase())?.versions ?? [];
  const ids = (name) => (versionsOf(name).length ? [`${url}/certificates/${name}`] : []);
  return Object.assign(fake, {
    config: { type: "azure-certificates", url, ...(tls && { caFile }) },
    limits: [
      { title: "reads", calls: 4000, seconds: 10, covers: ({ write }) => !write },
      { title: "imports", calls: 300, seconds: 10, covers: ({ operation }) => operation === "ImportCertificate" },
    ],
    async stop() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
    /** `policy` is in the form of the REST API. */
    put(name, set, tags = undefined, policy = {}) {
      addVersion(fake, name, set, { tags, policy });
      return ids(name)[0];
    },
    current: (name) => versionsOf(name).at(-1)?.set,
    versions: (name) => versionsOf(name).map(({ set }) => set),
    ids,
    tags: (name) => versionsOf(name).at(-1)?.tags,
  });
}

function addVersion(fake, name, set, { tags, policy, preserveCertOrder = false }) {
  const certificate = fake.secrets.get(name.toLowerCase()) ?? { name, versions: [], deleted: false };
  fake.secrets.set(name.toLowerCase(), certificate);
  certificate.policy = {
    secret_props: { contentType: PFX },
    lifetime_actions: [{ trigger: { lifetime_percentage: 80 }, action: { action_type: "EmailContacts" } }],
    issuer: { name: "Unknown" },
    attributes: { enabled: true },
    ...policy,
    key_props: { exportable: true, reuse_key: false, ...KEYS[keyKind(set.certificate)], ...policy?.key_props },
    x509_props: { ...policy?.x509_props, subject: new X509Certificate(set.certificate).subject },
  };
  const created = Math.floor(fake.now() / 1000);
  certificate.versions.push({
    id: randomUUID().replaceAll("-", ""),
    set,
    tags,
    enabled: true,
    created,
    preserveCertOrder,
  });
  return certificate;
}

function answer(call) {
  const { operation, name, fault, fake, searchParams } = call;
  if (fault === "throttle") reject(429, "Throttled");
  // Whoever may manage certificates has no right to the secret with the key.
  const action = { ImportCertificate: "import/action", UpdateCertificate: "update/action" }[operation] ?? "read";
  if (fault === "deny" || !operation || !azureAllows(fake.policy, `certificates/${action}`))
    reject(403, "Forbidden", "ForbiddenByRbac");
  requireValid(searchParams.has("api-version"), "The api-version is missing.");
  requireValid(!name || /^[A-Za-z0-9-]{1,127}$/.test(name), "The name is not valid.");
  return { body: OPERATIONS[operation](call, name && fake.secrets.get(name.toLowerCase())) };
}

function properties(id, { set, tags, enabled, created }) {
  const { raw, validFrom, validTo } = new X509Certificate(set.certificate);
  const [nbf, exp] = [validFrom, validTo].map((time) => Date.parse(time) / 1000);
  return {
    id,
    tags,
    x5t: hash("sha1", raw, "base64url"),
    attributes: { enabled, nbf, exp, created, updated: created },
  };
}

const bundle = (url, { name, policy }, version) => ({
  ...properties(`${url}/certificates/${name}/${version.id}`, version),
  kid: `${url}/keys/${name}/${version.id}`,
  sid: `${url}/secrets/${name}/${version.id}`,
  cer: new X509Certificate(version.set.certificate).raw.toString("base64"),
  preserveCertOrder: version.preserveCertOrder,
  policy: { id: `${url}/certificates/${name}/policy`, ...policy },
});

function versionOf({ version: id, fault }, certificate) {
  const versions = certificate?.deleted === false ? certificate.versions : [];
  const version = id ? versions.find((other) => other.id === id) : versions.at(fault === "stale" ? -2 : -1);
  return version ?? reject(404, "CertificateNotFound");
}

function checkedTags(tags) {
  const values = Object.values(tags ?? {});
  requireValid(values.length <= 15 && values.every(({ length }) => length <= 256), "Property tags has invalid value");
  return tags;
}

/** A PEM file must have its key as PKCS#8, and no other text. */
function readPem(value) {
  const [[key = ""], [certificate = "", ...chain]] = [pemBlocks(value, "PRIVATE KEY"), pemBlocks(value)];
  const set = { certificate, chain: chain.join(""), key };
  requireValid(key && Object.values(set).join("").length === value.length, "The PEM is in an unexpected format.");
  return set;
}

function readPfx(value, password = "") {
  const { asn1, pkcs12, pki } = forge;
  const derOf = (node) => Buffer.from(asn1.toDer(node).getBytes(), "binary");
  try {
    const { safeContents } = pkcs12.pkcs12FromAsn1(asn1.fromDer(atob(value)), password);
    const bags = safeContents.flatMap(({ safeBags }) => safeBags);
    const [certificate, ...chain] = bags
      .filter(({ type }) => type === pki.oids.certBag)
      .map((bag) => armor("CERTIFICATE", derOf(bag.asn1 ?? pki.certificateToAsn1(bag.cert))));
    const bag = bags.find(({ type }) => type === pki.oids.pkcs8ShroudedKeyBag);
    const pem = bag.key ? pki.privateKeyToPem(bag.key) : armor("PRIVATE KEY", derOf(bag.asn1));
    return { certificate, chain: chain.join(""), key: createPrivateKey(pem).export({ type: "pkcs8", format: "pem" }) };
  } catch {
    return requireValid(false, "The specified PKCS#12 X.509 certificate content can not be read.");
  }
}

function page(items, path, searchParams) {
  requireValid(Number(searchParams.get("maxresults")) <= PAGE_SIZE, "maxresults is out of range.");
  const start = Number(searchParams.get("$skiptoken"));
  const end = start + PAGE_SIZE;
  const next = `${path}?api-version=${searchParams.get("api-version")}&$skiptoken=${end}`;
  return { value: items.slice(start, end), nextLink: end < items.length ? next : null };
}

const OPERATIONS = {
  GetCertificate: (call, certificate) => bundle(call.url, certificate ?? {}, versionOf(call, certificate)),

  GetDeletedCertificate({ url, name }, certificate) {
    if (!certificate?.deleted) reject(404, "CertificateNotFound");
    return {
      ...bundle(url, certificate, certificate.versions.at(-1)),
      recoveryId: `${url}/deletedcertificates/${name}`,
    };
  },

  ImportCertificate({ fake, url, name, input }, existing) {
    const { value, pwd, policy, tags } = input;
    const contentType = policy ? policy.secret_props?.contentType : PFX;
    requireValid([PEM, PFX].includes(contentType), "Property policy has invalid value");
    const set = contentType === PEM ? readPem(value) : readPfx(value, pwd);
    const reason = whyInvalid(set, Object.keys(KEYS));
    requireValid(!reason, reason);
    const key = KEYS[keyKind(set.certificate)];
    const asked = { ...key, ...policy?.key_props };
    const fits = asked.kty.startsWith(key.kty) && asked.key_size === key.key_size && asked.crv === key.crv;
    requireValid(fits, "The key of the certificate is not compatible with the policy.");
    const { subject, validTo } = new X509Certificate(set.certificate);
    requireValid(Date.parse(validTo) >= fake.now(), "The certificate has expired.");
    requireValid(subject.length <= 200, "The subject name is too long.");
    const encrypts = policy?.x509_props?.key_usage?.some((usage) => /^(key|data)Encipherment$/.test(usage));
    requireValid(key.kty !== "EC" || !encrypts, 'Unsupported key operation(s). Supported values are "sign", "verify".');
    checkedTags(tags);
    if (existing?.isPlainSecret) reject(409, "Conflict", undefined, "A secret with the same name already exists.");
    if (existing?.deleted) reject(409, "Conflict", "ObjectIsDeletedButRecoverable");
    const certificate = addVersion(fake, name, set, input);
    return bundle(url, certificate, certificate.versions.at(-1));
  },

  UpdateCertificate(call, certificate) {
    const version = versionOf(call, certificate);
    version.tags = checkedTags(call.input.tags) ?? version.tags;
    version.enabled = call.input.attributes?.enabled ?? version.enabled;
    return bundle(call.url, certificate, version);
  },

  ListCertificateVersions({ url, name, searchParams }, certificate) {
    const versions =
      certificate?.deleted === false ? certificate.versions.toSorted((a, b) => a.id.localeCompare(b.id)) : [];
    const items = versions.map((version) => properties(`${url}/certificates/${name}/${version.id}`, version));
    return page(items, `${url}/certificates/${name}/versions`, searchParams);
  },

  ListDeletedCertificates({ fake, url, searchParams }) {
    const deleted = [...fake.secrets.values()].filter(({ deleted }) => deleted);
    const items = deleted.map(({ name, versions }) => ({
      ...properties(`${url}/certificates/${name}`, versions.at(-1)),
      recoveryId: `${url}/deletedcertificates/${name}`,
    }));
    return page(items, `${url}/deletedcertificates`, searchParams);
  },

  ListCertificates({ fake, url, searchParams }) {
    const live = [...fake.secrets.values()].filter(({ deleted }) => deleted === false);
    const items = live.map(({ name, versions }) => properties(`${url}/certificates/${name}`, versions.at(-1)));
    return page(items, `${url}/certificates`, searchParams);
  },
};
