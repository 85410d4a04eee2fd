// Terraform reads every secret of a messy estate on moto, and would replace a resource for each one that changes.
import { S3 } from "@aws-sdk/client-s3";
import { SecretsManager } from "@aws-sdk/client-secrets-manager";
import { afterEach, expect, test, vi } from "vitest";
import {
  current,
  expectRenewedInPlace,
  issuing,
  keptAs,
  NO_CERTIFICATES,
  REEXPORTED,
  ROTATED,
  SEEDED,
  takeOver,
  UNSOUND,
} from "../estate/messy.ts";
import { startAws } from "./terraform/aws.ts";
import { workspace } from "./terraform/workspace.ts";

afterEach(() => vi.unstubAllEnvs());

const MAIN = `provider "aws" {
  region = "us-east-1"
}

data "aws_secretsmanager_secret_version" "each" {
  for_each  = toset(${JSON.stringify(Object.keys(SEEDED))})
  secret_id = each.key
}

# A binary value is not valid text. Only its ASCII survives the way from plan to apply.
resource "terraform_data" "consumer" {
  for_each         = data.aws_secretsmanager_secret_version.each
  triggers_replace = sha256(join("", [each.value.secret_string], regexall("[[:alnum:]]", each.value.secret_binary)))
}
`;

test("Terraform's plan stays empty through init and a re-export, and changes once at a rotation", async () => {
  const aws = await startAws();
  const client = new SecretsManager({ endpoint: aws.url });
  const inputFor = (value) =>
    Buffer.isBuffer(value) ? { SecretBinary: value } : { SecretString: keptAs.bytes(value) };
  async function putAll(secrets) {
    for (const [SecretId, value] of Object.entries(secrets))
      await client.putSecretValue({ SecretId, ...inputFor(value) });
  }
  for (const [Name, value] of Object.entries({ ...SEEDED, ...UNSOUND, ...NO_CERTIFICATES })) {
    await client.createSecret({ Name, ...inputFor(value) });
  }
  const space = await workspace("estate", { files: { "main.tf": MAIN, ...aws.files }, env: aws.env });
  async function replaced() {
    await space.plan();
    const { resource_changes } = JSON.parse(await space.terraform("show", "-json", "saved.plan"));
    return resource_changes.filter(({ change }) => change.actions[0] !== "no-op").map(({ index }) => index);
  }
  await space.apply();

  const estate = takeOver({ aws: { type: "aws", endpoint: aws.url } });
  await estate.init();
  expect((await estate.sync()).written).toEqual([]);
  expect(await space.plan()).toBe(0);

  await putAll(REEXPORTED);
  expect((await estate.sync()).written).toHaveLength(Object.keys(SEEDED).length);
  expect(await space.plan()).toBe(0);

  await putAll(ROTATED);
  await estate.sync();
  await expectRenewedInPlace(async (name) => {
    const { SecretString, SecretBinary } = await aws.get(name);
    return name === "binary" ? SecretBinary : SecretString;
  });
  expect(await replaced()).toEqual(Object.keys(SEEDED).sort());
  await space.applySaved();
  await putAll(ROTATED);
  await estate.sync();
  expect(await space.plan()).toBe(0);
});

test("ACM's certificates and S3's objects are scanned, and are comments in the config", async () => {
  const aws = await startAws();
  const { binary: leaf } = current;
  const [Certificate, PrivateKey, CertificateChain] = [leaf.pem, leaf.keyPem, issuing.pem].map((pem) =>
    Buffer.from(pem),
  );
  const Tags = [{ Key: "certcanon:name", Value: "shop" }];
  await aws.acm.importCertificate({ Certificate, PrivateKey, CertificateChain, Tags });
  await aws.acm.importCertificate({ Certificate, PrivateKey, CertificateChain });
  const s3 = new S3({ endpoint: aws.url, forcePathStyle: true });
  await s3.createBucket({ Bucket: "drops" });
  await s3.putObject({ Bucket: "drops", Key: "vendor/shop.pem", Body: SEEDED.crlf });

  const endpoint = aws.url;
  const estate = takeOver({ acm: { type: "acm", endpoint }, s3: { type: "s3", bucket: "drops", endpoint } });
  const { secrets } = JSON.parse((await estate.run("scan", "--json")).stdout);
  expect(secrets).toMatchObject([
    { secret: expect.stringMatching(/^acm:arn:/), layout: "service", problems: [] },
    { secret: "acm:shop", names: ["binary.example.test"], problems: [] },
    { secret: "s3:vendor/shop.pem", layout: "combined", problems: [] },
  ]);
  const { stdout } = await estate.run("init");
  expect(stdout).toMatch(/# {3}acm:shop\n.*never gives the key back/);
  expect(stdout).toMatch(/# {3}s3:vendor\/shop.pem\n.*is a source only/);
});
