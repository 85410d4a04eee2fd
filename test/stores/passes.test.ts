import { afterAll, expect, test } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { jsonFormat } from "../support/pki.ts";
import { dropOf, issuer, leaf, passContract, remoteProject, remoteProjectInProcess, summary } from "./passes.ts";

const [aws, gcp, azure] = await Promise.all([fakeAws(), fakeGcp(), fakeAzure()]);
afterAll(() => Promise.all([aws, gcp, azure].map((server) => server.stop())));

passContract(aws, { swaps: true });
passContract(gcp, { swaps: false });
passContract(azure, { swaps: false });

function awsFleet(size) {
  aws.reset();
  const names = Array.from({ length: size }, (_, index) => `site${index}`);
  for (const name of names) aws.put(`tls/${name}`, jsonFormat(leaf, issuer));
  return names;
}

test("an idle pass over 1,000 AWS secrets makes at most 0.06 calls a secret, lists included", async () => {
  const [first] = awsFleet(1);
  const { pass } = remoteProjectInProcess({ aws }, [
    { name: "{name}", from: ["aws:tls/{name}"], to: [{ secret: "aws:tls/{name}" }] },
  ]);
  await pass();
  // All have the same value, so all get the labels with which that pass accepted the first.
  const labels = Object.keys(aws.secrets.get(`tls/${first}`).labels);
  aws.reset();
  for (let index = 0; index < 1000; index++) aws.put(`tls/site${index}`, jsonFormat(leaf, issuer), labels);
  expect(summary(await pass())).toMatchObject({ status: 0, unchanged: 1000 });
  expect(aws.calls.length).toBeLessThanOrEqual(60);
});

test("without the batch permission, each AWS secret is read once", async () => {
  const drops = Object.fromEntries(awsFleet(30).map((name) => [`${name}.pem`, dropOf(leaf)]));
  aws.deny("BatchGetSecretValue");
  const syncs = [{ name: "{name}", from: ["drops:{name}.pem"], to: [{ secret: "aws:tls/{name}" }] }];
  expect(summary(await remoteProjectInProcess({ aws }, syncs, drops).pass())).toMatchObject({
    status: 0,
    unchanged: 30,
  });
  expect(aws.count("GetSecretValue")).toBe(30);
});

test("Key Vault's CA can come from NODE_EXTRA_CA_CERTS, and a hung store delays no other", async () => {
  aws.reset();
  aws.hang();
  const { caFile, ...config } = azure.config;
  const servers = {
    aws: { config: { ...aws.config, timeoutSeconds: 0.2 } },
    azure: { config, env: { NODE_EXTRA_CA_CERTS: caFile } },
  };
  const syncs = ["aws", "azure"].map((name) => ({ name, from: ["drops:shop.pem"], to: [{ secret: `${name}:shop` }] }));
  const result = await remoteProject(servers, syncs, { "shop.pem": dropOf(leaf) }).pass();
  expect(summary(result)).toMatchObject({ status: 1, written: 1, failed: 1 });
  expect(azure.current("shop")).toEqual(jsonFormat(leaf, issuer));
  expect(result.stderr).toBe("");
});
