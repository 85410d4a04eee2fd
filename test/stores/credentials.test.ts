// The SDKs' own ways to get credentials, in the real process. Every host is a made-up one that only our proxy knows, and
// each test sets up one source, so that no chain goes on to a metadata address.
import { createHash } from "node:crypto";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { scratch } from "../support/cli.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { listen } from "../support/fakes/control.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeProxy, portIn } from "../support/fakes/proxy.ts";
import { jsonFormat } from "../support/pki.ts";
import { dropOf, issuer, leaf, remoteProject } from "./passes.ts";

/** What the identity service answers in the current test. */
let answer = () => undefined;
const identity = await listen(createServer(), (request, body) => answer(request, `${body}`));
const identityAddress = `127.0.0.1:${identity.port}`;
const aws = await fakeAws();
const gcp = await fakeGcp();
const proxy = await fakeProxy({
  "identity.test": { port: identity.port, tls: "http/1.1" },
  "vault.identity.test": { port: identity.port, tls: "http/1.1" },
  "secrets.aws.test": { port: portIn(aws.config.endpoint), tls: "http/1.1" },
  "secretmanager.europe-west4.rep.sovereign.test": { port: portIn(gcp.config.endpoint), tls: "h2" },
});
afterAll(() => Promise.all([identity, aws, gcp, proxy].map((server) => server.stop())));
beforeEach(() => {
  proxy.seen = [];
  for (const server of [aws, gcp]) server.reset();
});

/** One pass that writes a drop to this store. `envIn` gives the variables, from the folder that holds `files`. */
async function pass(config, envIn, files = {}) {
  const folder = scratch({ "ca.pem": proxy.ca.pem, token: "service-account-token", ...files });
  const env = {
    HOME: folder,
    HTTPS_PROXY: proxy.url,
    https_proxy: undefined,
    no_proxy: undefined,
    NO_PROXY: undefined,
    NODE_EXTRA_CA_CERTS: join(folder, "ca.pem"),
    ...envIn(folder),
  };
  const syncs = [{ name: "shop", from: ["drops:shop.pem"], to: [{ secret: "cloud:shop" }] }];
  const result = await remoteProject({ cloud: { config, env } }, syncs, { "shop.pem": dropOf(leaf) }).pass();
  return result.events("failed")[0]?.msg ?? `exit ${result.status}`;
}

describe("AWS", () => {
  const store = { type: "aws", region: "us-east-1", endpoint: "https://secrets.aws.test" };
  const noKeys = {
    AWS_ACCESS_KEY_ID: undefined,
    AWS_SECRET_ACCESS_KEY: undefined,
    AWS_ENDPOINT_URL: "https://identity.test",
  };
  const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();
  const xml = (status, text) => ({ status, headers: { "content-type": "text/xml" }, body: Buffer.from(text) });
  const stsError = (code, message) =>
    xml(403, `<ErrorResponse><Error><Code>${code}</Code><Message>${message}</Message></Error></ErrorResponse>`);

  function stsGrant(_, body) {
    const action = new URLSearchParams(body).get("Action");
    const keys = "<AccessKeyId>a</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>";
    const credentials = `<Credentials>${keys}<Expiration>${inAnHour()}</Expiration></Credentials>`;
    return xml(200, `<${action}Response><${action}Result>${credentials}</${action}Result></${action}Response>`);
  }

  const irsa = (folder) => ({
    ...noKeys,
    AWS_ROLE_ARN: "arn:aws:iam::111122223333:role/pod",
    AWS_WEB_IDENTITY_TOKEN_FILE: join(folder, "token"),
  });
  const sso = (folder) => ({ ...noKeys, AWS_PROFILE: "sso", AWS_CONFIG_FILE: join(folder, "config") });
  const podIdentity = () => ({
    ...noKeys,
    HTTP_PROXY: proxy.url,
    AWS_CONTAINER_CREDENTIALS_FULL_URI: `http://${identityAddress}/v1/credentials`,
  });
  const ssoFiles = (expiresAt) => ({
    config: `[profile sso]\nsso_session=work\nsso_account_id=111122223333\nsso_role_name=sync
[sso-session work]\nsso_region=us-east-1\nsso_start_url=https://identity.test/start\n`,
    [`.aws/sso/cache/${createHash("sha1").update("work").digest("hex")}.json`]: JSON.stringify({
      accessToken: "t",
      expiresAt,
    }),
  });

  test.each([undefined, "arn:aws:iam::111122223333:role/other"])(
    "IRSA works through a proxy (roleArn: %s)",
    async (roleArn) => {
      answer = stsGrant;
      expect(await pass({ ...store, roleArn }, irsa)).toBe("exit 0");
      expect(aws.current("shop")).toBe(jsonFormat(leaf, issuer));
    },
  );

  test("SSO works through a proxy", async () => {
    const roleCredentials = {
      accessKeyId: "a",
      secretAccessKey: "s",
      sessionToken: "t",
      expiration: Date.parse(inAnHour()),
    };
    answer = () => ({ body: { roleCredentials } });
    expect(await pass(store, sso, ssoFiles(inAnHour()))).toBe("exit 0");
  });

  test("the container's credential endpoint is not asked through the proxy", async () => {
    answer = () => ({ body: { AccessKeyId: "a", SecretAccessKey: "s", Token: "t", Expiration: inAnHour() } });
    expect(await pass(store, podIdentity)).toBe("exit 0");
    expect(new Set(proxy.seen)).toEqual(new Set(["secrets.aws.test:443"]));
  });

  test.each([
    ["AccessDenied", "Not authorized to perform sts:AssumeRoleWithWebIdentity", "the trust policy of AWS_ROLE_ARN"],
    ["InvalidIdentityToken", "No OpenIDConnect provider found in your account", "IAM OIDC provider"],
  ])("STS's %s to a service account names its cure", async (code, message, cure) => {
    answer = () => stsError(code, message);
    expect(await pass(store, irsa)).toContain(cure);
  });

  test("an expired SSO login names its cure", async () => {
    expect(await pass(store, sso, ssoFiles("2020-01-01T00:00:00Z"))).toContain("aws sso login");
  });

  test("a refusal by the Pod Identity agent names its cure", async () => {
    answer = () => ({ status: 400, body: { Code: "AccessDeniedException" } });
    expect(await pass(store, podIdentity)).toContain("EKS Pod Identity");
  });
});

test("a federated subject that Entra ID does not know names its cure", async () => {
  const authority = "https://identity.test/adfs";
  answer = ({ url }) => {
    if (url.startsWith("/secrets")) {
      return {
        status: 401,
        headers: { "www-authenticate": `Bearer authorization="${authority}", resource="https://identity.test"` },
        body: {},
      };
    }
    if (url.includes("openid-configuration")) {
      const endpoint = `${authority}/oauth2/token`;
      return {
        body: { issuer: authority, authorization_endpoint: endpoint, token_endpoint: endpoint, jwks_uri: endpoint },
      };
    }
    const error_description =
      "AADSTS700213: No matching federated identity record found for presented assertion subject";
    return { status: 401, body: { error: "invalid_client", error_description, error_codes: [700213] } };
  };
  const message = await pass({ type: "azure", url: "https://vault.identity.test" }, (folder) => ({
    AZURE_TOKEN_CREDENTIALS: "WorkloadIdentityCredential",
    AZURE_AUTHORITY_HOST: "https://identity.test",
    // For this tenant the library asks no other host about the authority.
    AZURE_TENANT_ID: "adfs",
    AZURE_CLIENT_ID: "00000000-0000-0000-0000-000000000001",
    AZURE_FEDERATED_TOKEN_FILE: join(folder, "token"),
  }));
  expect(message).toContain("AADSTS700213");
  expect(message).toContain("system:serviceaccount:NAMESPACE:NAME");
});

const REGIONAL = { type: "gcp", project: "demo", location: "europe-west4" };
const ON_GKE = {
  GCE_METADATA_HOST: identityAddress,
  METADATA_SERVER_DETECTION: "ping-only",
  GOOGLE_CLOUD_UNIVERSE_DOMAIN: "sovereign.test",
  no_proxy: "127.0.0.1,",
};
const metadataServer = ({ url }) => ({
  headers: { "metadata-flavor": "Google" },
  body: url.includes("universe") ? Buffer.from("sovereign.test") : { access_token: "t", expires_in: 3600 },
});

test("a late metadata server is waited for, and a sovereign cloud's region is reached through the proxy", async () => {
  let refusals = 6;
  answer = (request) => (refusals-- > 0 ? undefined : metadataServer(request));
  expect(await pass(REGIONAL, () => ON_GKE)).toBe("exit 0");
  expect(gcp.current("shop")).toBe(jsonFormat(leaf, issuer));
});

test("an untrusted certificate in front of Google is named as the cause", async () => {
  answer = metadataServer;
  expect(await pass(REGIONAL, () => ({ ...ON_GKE, NODE_EXTRA_CA_CERTS: undefined }))).toContain(
    "no trusted TLS connection",
  );
});
