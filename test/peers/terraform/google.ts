import { createServer } from "node:http";
import { serveRoutes } from "./mock-server.ts";

/**
 * The REST calls of the google provider: a project; Secret Manager, answered by `versionsOf(name)` as a list of values
 * and `aliasesOf(name)` as a map to version numbers; regional certificates, whose names are unique and which never give
 * the key back; and certificate maps.
 */
export async function startGoogleApi(versionsOf, aliasesOf = (_name) => ({})) {
  const certificates = new Map();
  const maps = new Map();
  /** Each certificate as it was sent, key included. */
  const uploads = [];
  const done = { name: "op-1", status: "DONE" };

  function version({ secret, id, access }) {
    const values = versionsOf(secret);
    const number = id === "latest" ? values.length : Number(aliasesOf(secret)[id] ?? id);
    if (!values[number - 1]) return undefined;
    const name = `projects/123/secrets/${secret}/versions/${number}`;
    if (access) return { name, payload: { data: Buffer.from(values[number - 1]).toString("base64") } };
    return { name, state: "ENABLED", createTime: "2026-01-01T00:00:00Z" };
  }

  const metadata = ({ secret }) => ({
    name: `projects/123/secrets/${secret}`,
    replication: { automatic: {} },
    versionAliases: Object.fromEntries(Object.entries(aliasesOf(secret)).map(([alias, id]) => [alias, `${id}`])),
  });

  function create({ path, json }) {
    const { privateKey, ...certificate } = json();
    if (certificates.has(certificate.name)) return undefined;
    uploads.push(json());
    certificates.set(certificate.name, { ...certificate, id: "1", selfLink: `${url}${path}/${certificate.name}` });
    return done;
  }

  function createMapOrEntry({ parent, query, json }) {
    const name = `${parent}/${query.get("certificateMapId") ?? query.get("certificateMapEntryId")}`;
    maps.set(name, { ...json(), name });
    return { name: "op-1", done: true, response: maps.get(name) };
  }

  const port = await serveRoutes(createServer(), [
    [
      /^GET \/v1\/projects\/(demo|123)\/secrets\/(?<secret>[^/]+)\/versions\/(?<id>[\w-]+)(?<access>:access)?$/,
      version,
    ],
    [/^GET \/v1\/projects\/(demo|123)\/secrets\/(?<secret>[^/]+)$/, metadata],
    [/^GET \/v1\/projects\/demo$/, () => ({ projectId: "demo", projectNumber: "123", lifecycleState: "ACTIVE" })],
    [/^GET \/v1\/projects\/demo\/billingInfo$/, () => ({})],
    [/^POST .*\/sslCertificates$/, create],
    [/^GET .*\/sslCertificates\/(?<name>.+)/, ({ name }) => certificates.get(name)],
    [/^DELETE .*\/sslCertificates\/(?<name>.+)/, ({ name }) => certificates.delete(name) && done],
    [/^POST \/v1\/(?<parent>.*\/certificateMaps.*)/, createMapOrEntry],
    [/^GET \/v1\/(?<name>.*\/certificateMaps\/.+)/, ({ name }) => maps.get(name)],
  ]);
  const url = `http://127.0.0.1:${port}`;

  const override = `provider "google" {
    access_token                        = "test"
    universe_domain                     = "test.invalid" # or it asks Google who the token belongs to
    secret_manager_custom_endpoint      = "${url}/v1/"
    certificate_manager_custom_endpoint = "${url}/v1/"
    resource_manager_custom_endpoint    = "${url}/v1/"
    cloud_billing_custom_endpoint       = "${url}/v1/"
    compute_custom_endpoint             = "${url}/compute/v1/"
  }`;
  return { certificates, maps, uploads, files: { "provider_override.tf": override } };
}
