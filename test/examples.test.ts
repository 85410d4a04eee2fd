import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { certcanon, scratch } from "./support/cli.ts";
import { fakeAws } from "./support/fakes/aws.ts";
import { fakeAzure } from "./support/fakes/azure.ts";
import { fakeGcp } from "./support/fakes/gcp.ts";
import { authority, bundleFormat, crlf, issue, jsonFormat } from "./support/pki.ts";
import { inProcess } from "./support/project.ts";

const EXAMPLES = "config/examples";
const fixture = (name) => readFileSync(join("test/fixtures/forms", name));
const leafOfPfx = (base64) => createSecureContext({ pfx: Buffer.from(base64, "base64") }).context.getCertificate();

async function started(start) {
  const server = await start();
  onTestFinished(() => server.stop());
  return server;
}

/** Runs an example's syncs as they are written. Each store becomes the server of its name, or else the folder `files`. */
async function runExample(name, servers, { files = {}, env = {} } = {}) {
  const { stores, ...config } = parse(readFileSync(join(EXAMPLES, name), "utf8"));
  const folder = { type: "file", root: scratch(files), settleSeconds: 0 };
  for (const store of Object.keys(stores)) stores[store] = servers[store]?.config ?? folder;
  const file = join(scratch({ [name]: stringify({ ...config, stores }) }), name);
  const { status, stdout, stderr } = await certcanon(["sync", "-c", file], { env });
  expect(status, stdout + stderr).toBe(0);
}

test.each(readdirSync(EXAMPLES))("%s is valid", async (name) => {
  const { status, stderr } = await inProcess("validate", "-c", join(EXAMPLES, name));
  expect([status, stderr]).toEqual([0, ""]);
});

test("a vendor's PFX reaches AWS as JSON", async () => {
  const aws = await started(fakeAws);
  const files = { "vendor/shop/export.p12": fixture("pkcs12/aes.p12") };
  await runExample("vendor-drop-to-aws.yaml", { aws }, { files, env: { PFX_PASSWORD: "secret" } });
  const expected = { certificate: `${fixture("rsa.crt")}`, chain: `${fixture("issuing.crt")}` };
  expect(JSON.parse(aws.current("tls/shop"))).toMatchObject(expected);
});

test("cert-manager's keys reach three clouds", async () => {
  const [aws, gcp, azure] = await Promise.all([fakeAws, fakeGcp, fakeAzure].map(started));
  const root = authority("Root CA");
  const issuer = authority("Issuing CA", root);
  const leaf = issue("shop.example.test", issuer);
  const files = {
    "shop-tls/tls.crt": leaf.pem + issuer.pem,
    "shop-tls/tls.key": leaf.traditionalKeyPem,
    "shop-tls/ca.crt": root.pem,
  };
  await runExample("cert-manager-to-three-clouds.yaml", { aws, gcp, azure }, { files });
  expect(aws.current("tls/shop")).toBe(jsonFormat(leaf, issuer));
  expect(gcp.current("shop-tls")).toBe(jsonFormat(leaf, issuer));
  expect(leafOfPfx(azure.current("shop-tls"))).toEqual(leaf.der);
});

test("a JKS reaches Key Vault as a PFX with no password", async () => {
  const azure = await started(fakeAzure);
  const files = { "gateway/site.jks": fixture("keystores/site.jks"), "gateway/root.crt": fixture("root.crt") };
  await runExample("jks-to-key-vault.yaml", { azure }, { files, env: { KEYSTORE_PASSWORD: "secret" } });
  const leaf = Buffer.from(`${fixture("rsa.crt")}`.replace(/-----.+-----/g, ""), "base64");
  expect(leafOfPfx(azure.current("gateway-tls"))).toEqual(leaf);
});

test("a bundle is tidied, and loses its expired CA", async () => {
  const aws = await started(fakeAws);
  const [one, two, expired] = [authority("One"), authority("Two"), authority("Old", undefined, { days: [-900, -5] })];
  aws.put("temporal/prod/certs", crlf(`${two.pem}\n${expired.pem}\n${one.pem}`).trim());
  await runExample("ca-bundle.yaml", { aws });
  expect(aws.current("temporal/prod/certs-canonical")).toBe(bundleFormat(one, two));
});
