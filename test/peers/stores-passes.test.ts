import { S3 } from "@aws-sdk/client-s3";
import { SecretsManager } from "@aws-sdk/client-secrets-manager";
import { afterAll, expect, test } from "vitest";
import { dropOf, issuer, leaf, passContract, remoteProject, summary } from "../stores/passes.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { relay } from "../support/fakes/relay.ts";
import { authority, bundleFormat, crlf, issue, jsonFormat, pems } from "../support/pki.ts";
import { startMoto } from "./support/servers.ts";
import { realKubernetes, realVault } from "./support/stores.ts";

const [moto, gcp, azure, vault, k8s] = await Promise.all([
  startMoto(),
  fakeGcp(),
  fakeAzure(),
  realVault(),
  realKubernetes(),
]);
const aws = await relay(moto.url, {
  classify: ({ headers }) => ({ write: /\.(Create|Put|Update)/.test(headers["x-amz-target"]) }),
});
Object.assign(aws, { config: { type: "aws", endpoint: aws.url } });
const servers = { aws, gcp, azure, vault, k8s };
afterAll(() => Promise.all([moto, ...Object.values(servers)].map((server) => server.stop())));

const secrets = new SecretsManager({ endpoint: moto.url });
const awsValue = async (SecretId) =>
  (await secrets.getSecretValue({ SecretId, VersionStage: "AWSCURRENT" })).SecretString;

passContract(vault, { swaps: true });
passContract(k8s, { swaps: true });

test("one drop fans out to five stores, an idle pass writes nowhere, and one store down stops no other", async () => {
  const fields = { "tls.crt": "fullchain", "tls.key": "private_key" };
  const to = Object.keys(servers).map((store) => ({
    secret: `${store}:shop`,
    ...((store === "vault" || store === "k8s") && { fields }),
  }));
  const { drop, pass } = remoteProject(servers, [{ name: "shop", from: ["drops:shop.pem"], to }], {
    "shop.pem": dropOf(leaf),
  });
  const held = async () => ({
    aws: await awsValue("shop"),
    gcp: gcp.current("shop"),
    azure: azure.current("shop"),
    vault: await vault.fields("shop"),
    k8s: await k8s.fields("shop"),
  });
  function holding(certificate) {
    const [json, pair] = [
      jsonFormat(certificate, issuer),
      { "tls.crt": pems(certificate, issuer), "tls.key": certificate.keyPem },
    ];
    return { aws: json, gcp: json, azure: json, vault: pair, k8s: pair };
  }
  const writeCalls = () => Object.values(servers).map((server) => server.writes().length);

  expect(summary(await pass())).toMatchObject({ status: 0, written: 5 });
  expect(await held()).toEqual(holding(leaf));
  const before = writeCalls();
  expect(summary(await pass())).toMatchObject({ status: 0, unchanged: 5 });
  expect(writeCalls()).toEqual(before);

  for (const [index, [store, server]] of Object.entries(servers).entries()) {
    const [renewed, kept] = [issue("shop.example.test", issuer, { days: [index - 9, 355] }), (await held())[store]];
    drop({ "shop.pem": dropOf(renewed) });
    server.down();
    const result = await pass();
    server.heal();
    expect(summary(result)).toMatchObject({ status: 1, written: 4, failed: 1 });
    expect(result.events("failed")[0]).toMatchObject({
      code: "store_error",
      msg: expect.stringContaining(`${store}:shop`),
    });
    expect(await held()).toEqual({ ...holding(renewed), [store]: kept });
    expect(result.stdout + result.stderr).not.toContain(renewed.keyPem.split("\n")[2]);
  }
});

test("cert-manager's Secrets, picked by a selector, and an S3 folder are sources", async () => {
  const root = authority("Unrelated root");
  const data = { "tls.crt": pems(leaf, issuer), "tls.key": leaf.traditionalKeyPem, "ca.crt": root.pem };
  await k8s.put("web-tls", data, { type: "kubernetes.io/tls", metadata: { labels: { export: "yes" } } });
  await k8s.put("private-tls", data, { type: "kubernetes.io/tls" });
  const s3 = new S3({ endpoint: moto.url, forcePathStyle: true });
  await s3.createBucket({ Bucket: "drops" });
  for (const [Key, Body] of Object.entries({
    "ca/shop/shop.der": leaf.der,
    "ca/shop/rest.pem": issuer.pem + leaf.keyPem,
  })) {
    await s3.putObject({ Bucket: "drops", Key, Body });
  }
  const stores = {
    aws,
    k8s: { config: { ...k8s.config, selector: "export=yes" } },
    s3: { config: { type: "s3", bucket: "drops", endpoint: moto.url } },
  };
  const { pass } = remoteProject(stores, [
    { name: "k8s-{name}", from: ["k8s:{name}-tls"], to: [{ secret: "aws:k8s/{name}" }] },
    { name: "s3-{name}", from: ["s3:ca/{name}"], to: [{ secret: "aws:s3/{name}" }] },
  ]);
  expect(summary(await pass())).toMatchObject({ status: 0, written: 2 });
  for (const name of ["k8s/web", "s3/shop"]) expect(await awsValue(name)).toBe(jsonFormat(leaf, issuer));
});

test("a bundle is repaired in place on moto, whose batch reads then stay stale", async () => {
  const cas = [authority("First"), authority("Second")];
  await secrets.createSecret({ Name: "cas", SecretString: crlf(pems(...cas)) });
  const { pass } = remoteProject({ aws }, [
    { name: "cas", kind: "bundle", from: ["aws:cas"], to: [{ secret: "aws:cas" }] },
  ]);
  expect(summary(await pass())).toMatchObject({ status: 0, written: 1 });
  expect(summary(await pass())).toMatchObject({ status: 0, unchanged: 1 });
  expect(await awsValue("cas")).toBe(bundleFormat(...cas));
});

test("a deleted Vault secret is no match, unless its sync is asked for by name", async () => {
  for (const name of ["listed/a", "listed/b"]) await vault.put(name, dropOf(leaf));
  const syncs = [{ name: "site-{name}", from: ["vault:listed/{name}"], to: [{ secret: "vault:copied/{name}" }] }];
  const { pass } = remoteProject({ vault }, syncs);
  await vault.block("listed/b");
  expect(summary(await pass())).toMatchObject({ status: 0, written: 1, failed: 0 });
  expect(summary(await pass("--only", "site-b"))).toMatchObject({ status: 1, failed: 1 });

  await vault.block("listed/a");
  const result = await pass();
  expect(result.events("refused")).toMatchObject([{ sync: "site-{name}", code: "source_missing" }]);
  expect(result.status).toBe(1);
});
