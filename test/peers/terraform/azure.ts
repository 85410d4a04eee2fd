import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { scratch } from "../../support/cli.ts";
import { peer } from "../support/programs.ts";
import { serveRoutes } from "./mock-server.ts";

const ZERO = "00000000-0000-0000-0000-000000000000";
const GROUP = `/subscriptions/${ZERO}/resourceGroups/web/providers`;

/** The start of a configuration that reads the mock's vault. */
export const VAULT = `provider "azurerm" {
    features {}
  }
  data "azurerm_key_vault" "acme" {
    name                = "acme"
    resource_group_name = "web"
  }`;

/**
 * The HTTPS calls of the azurerm provider: login, gateways and a vault.
 * `latest.secret(name)` gives { version, value }, and `latest.certificate(name)` gives { version, der }.
 */
export async function startAzureApi(latest) {
  const { key, cert, caFile } = await loopbackCertificate();
  /** Each gateway as it was sent, secrets included. */
  const updates = [];

  const metadata = () => ({
    name: "mock",
    resourceManager: url,
    microsoftGraphResourceId: url,
    authentication: { loginEndpoint: url, audiences: [url], tenant: "common", identityProvider: "AAD" },
    suffixes: { keyVaultDns: "vault.localhost", storage: "storage.localhost" },
  });

  const vault = ({ path, name }) => ({
    id: path,
    name,
    location: "westeurope",
    properties: { vaultUri: `${url}/`, tenantId: ZERO, sku: { family: "A", name: "standard" } },
  });

  function secret({ name }) {
    if (!latest.secret) return undefined;
    const { version, value } = latest.secret(name);
    return { id: `${url}/secrets/${name}/${version}`, value, attributes: { enabled: true } };
  }

  function certificate({ name }) {
    const { version, der } = latest.certificate(name);
    return {
      id: `${url}/certificates/${name}/${version}`,
      sid: `${url}/secrets/${name}/${version}`,
      cer: der.toString("base64"),
      attributes: { enabled: true, nbf: 0, exp: 2 ** 32 },
    };
  }

  function update({ path, json }) {
    updates.push(json());
    return readBack(updates.at(-1), path);
  }

  const port = await serveRoutes(createServer({ key, cert }), [
    [/^GET \/metadata\/endpoints$/, metadata],
    [/^POST .*\/oauth2\/v2.0\/token$/, token],
    [/^GET .*\/Microsoft.KeyVault\/vaults\/(?<name>[^/]+)$/, vault],
    [/^GET \/secrets\/(?<name>[^/]+)\/$/, secret],
    [/^GET \/certificates\/(?<name>[^/]+)\/$/, certificate],
    [/^PUT .*\/applicationGateways\//, update],
    [/^GET .*\/applicationGateways\//, ({ path }) => updates.at(-1) && readBack(updates.at(-1), path)],
  ]);
  const url = `https://127.0.0.1:${port}`;

  const override = `provider "azurerm" {
    features {}
    metadata_host                   = "127.0.0.1:${port}"
    subscription_id                 = "${ZERO}"
    tenant_id                       = "${ZERO}"
    client_id                       = "${ZERO}"
    client_secret                   = "test"
    use_cli                         = false
    use_msi                         = false
    use_oidc                        = false
    resource_provider_registrations = "none"
  }`;
  const env = {
    SSL_CERT_FILE: caFile,
    ARM_PROVIDER_ENHANCED_VALIDATION: "false",
    TF_VAR_subnet_id: `${GROUP}/Microsoft.Network/virtualNetworks/web/subnets/gateway`,
    TF_VAR_public_ip_address_id: `${GROUP}/Microsoft.Network/publicIPAddresses/gateway`,
    TF_VAR_identity_id: `${GROUP}/Microsoft.ManagedIdentity/userAssignedIdentities/gateway`,
  };
  return { url, updates, env, files: { "provider_override.tf": override } };
}

function token() {
  const parts = [{ alg: "none" }, { oid: ZERO, tid: ZERO, appid: ZERO }];
  const jwt = `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".")}.`;
  return { token_type: "Bearer", expires_in: 3600, access_token: jwt };
}

/** Azure gives each named child an id, and never returns a certificate's data or password. */
function readBack(sent, path) {
  const gateway = structuredClone(sent);
  for (const [list, children] of Object.entries(gateway.properties)) {
    for (const child of Array.isArray(children) ? children : []) {
      child.id = `${path}/${list}/${child.name}`;
      delete child.properties?.data;
      delete child.properties?.password;
    }
  }
  gateway.properties.provisioningState = "Succeeded";
  return { ...gateway, id: path, name: path.split("/").at(-1) };
}

async function loopbackCertificate() {
  const cwd = scratch();
  const command = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=mock";
  await peer("openssl", [...command.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], { cwd });
  return { key: readFileSync(join(cwd, "key")), cert: readFileSync(join(cwd, "cert")), caFile: join(cwd, "cert") };
}
