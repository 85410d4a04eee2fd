import { afterAll, afterEach, expect, onTestFinished, test, vi } from "vitest";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeAzureCertificates } from "../support/fakes/azure-certificates.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { fakeKubernetes } from "../support/fakes/kubernetes.ts";
import { pems } from "../support/pki.ts";
import { project } from "../support/project.ts";
import { adoptReexportAndRotate, issuing, keptAs, leafFor, SEEDED, takeOver } from "./messy.ts";

const [aws, gcp, azure] = await Promise.all([fakeAws(), fakeGcp(), fakeAzure()]);
afterAll(() => Promise.all([aws, gcp, azure].map((server) => server.stop())));
afterEach(() => {
  aws.reset();
  vi.unstubAllEnvs();
});

test("an estate on AWS is adopted, repaired and rotated, and its binary secret stays binary", async () => {
  const currentOf = (name) => aws.secrets.get(name).versions.get(aws.currentVersion(name));
  const text = await adoptReexportAndRotate({
    config: aws.config,
    put: (name, value) => aws.put(name, keptAs.bytes(value)),
    read: (name) => (name === "binary" ? Buffer.from(currentOf(name).SecretBinary, "base64") : aws.current(name)),
  });
  expect(text).not.toContain("allowRaces");
  expect(text.match(/version_stage = "CERTCANON_ACCEPTED"/g)).toHaveLength(1);
});

test("so is one on GCP, where the risk of allowRaces is told", async () => {
  const text = await adoptReexportAndRotate({
    config: gcp.config,
    put: (name, value) => gcp.put(name, keptAs.bytes(value)),
    read: (name) => gcp.secrets.get(name).versions.at(-1).data,
  });
  expect(text).toMatch(/# allowRaces: this store has no compare-and-swap.*allowRaces: true/s);
  expect(text).toContain("encoding: binary");
  expect(text).toContain('version = "certcanon-accepted"');
});

test("and one on Azure", async () => {
  const text = await adoptReexportAndRotate({
    config: azure.config,
    put: (name, value) => azure.put(name, keptAs.text(value)),
    read: azure.current,
  });
  expect(text).toContain("a second secret");
  expect(text).toMatch(/# allowRaces: this store has no compare-and-swap.*allowRaces: true/s);
});

test("scan, init and inspect only read", async () => {
  for (const [name, value] of Object.entries(SEEDED)) aws.put(name, keptAs.bytes(value));
  const estate = takeOver({ aws: aws.config });
  await estate.run("scan");
  await estate.init();
  expect((await estate.run("inspect", "aws:json")).status).toBe(0);
  expect(aws.writes()).toEqual([]);
});

test("a scan of 500 AWS secrets makes at most 0.07 calls a secret", async () => {
  const certificate = pems(leafFor("fleet", 10), issuing);
  for (let number = 0; number < 500; number++) aws.put(`secret${number}`, number % 5 ? "a password" : certificate);
  const { stdout } = await takeOver({ aws: aws.config }).run("scan", "--json");
  expect(JSON.parse(stdout).secrets).toHaveLength(100);
  expect(aws.calls.length).toBeLessThanOrEqual(35);
});

test("a denied secret, a disabled one and a store that cannot be listed are rows, and the scan goes on", async () => {
  for (const name of ["row-denied", "row-disabled", "row-sound"]) gcp.put(name, SEEDED.crlf);
  gcp.block("row-disabled");
  gcp.inject("deny", 1, ({ name }) => name === "row-denied");
  aws.deny("ListSecrets");
  const estate = takeOver({ aws: aws.config, gcp: gcp.config });
  const { status, stdout } = await estate.run("scan", "--json", "aws", "gcp:row-");
  expect(status).toBe(1);
  expect(JSON.parse(stdout).secrets).toMatchObject([
    { secret: "aws:*", kind: null, problems: ["unreadable"] },
    { secret: "gcp:row-denied", problems: ["unreadable"] },
    { secret: "gcp:row-disabled", problems: ["unreadable"], reasons: [expect.stringContaining("disabled")] },
    { secret: "gcp:row-sound", problems: [] },
  ]);
  expect(await estate.run("init", "aws", "gcp:row-")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("#   aws:*"),
  });
});

test("Key Vault gives no chain back, which is no problem of its certificates", async () => {
  const service = await fakeAzureCertificates();
  onTestFinished(service.stop);
  const shop = project({ to: [{ secret: "service:shop" }] }, {}, { service: service.config });
  await shop.drop(SEEDED.binary).writes();
  const { stdout } = await shop.run("scan", "--json", "service");
  expect(JSON.parse(stdout).secrets).toMatchObject([{ layout: "service", managedBy: "shop", problems: [] }]);
});

test("a Secret that a controller keeps is left out, and named", async () => {
  const cluster = await fakeKubernetes();
  onTestFinished(cluster.stop);
  const metadata = {
    issued: { annotations: { "cert-manager.io/certificate-name": "shop" } },
    copied: { ownerReferences: [{ kind: "ExternalSecret", controller: true }] },
    plain: {},
  };
  for (const [name, more] of Object.entries(metadata)) {
    cluster.put(name, SEEDED.crlf);
    Object.assign(cluster.secrets.get(name).at(-1).metadata, more);
  }
  const { text, syncs } = await takeOver({ cluster: cluster.config }, cluster.env).init();
  expect(syncs.map(({ name }) => name)).toEqual(["plain"]);
  expect(text).toMatch(/copied\n# +its ExternalSecret controls it.*issued\n# +cert-manager controls it/s);
});
