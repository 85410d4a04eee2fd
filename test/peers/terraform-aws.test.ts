import { expect, test } from "vitest";
import { jsonFormat } from "../support/pki.ts";
import { startAws } from "./terraform/aws.ts";
import { asDrop, issuing, leaf, messyExport, policy, renewal, tidyExport } from "./terraform/site.ts";
import { syncer, workspace } from "./terraform/workspace.ts";

const everyAttribute = (verdict) =>
  Object.fromEntries(
    ["aws_iam_server_certificate.shop", "aws_acm_certificate.shop"].flatMap((address) =>
      ["certificate_body", "certificate_chain", "private_key"].map((attribute) => [`${address} ${attribute}`, verdict]),
    ),
  );

test("IAM and ACM change for a rotation, and for a re-export only without certcanon", async () => {
  const aws = await startAws();
  const space = await workspace("examples/aws-iam-acm", aws);
  const sync = syncer(space, { aws: { endpoint: aws.url } });

  space.write(asDrop(tidyExport(leaf)));
  const [created] = await sync();
  expect(created).toMatchObject({ reason: "created" });
  await space.apply();
  const first = space.state("aws_iam_server_certificate");
  expect(first.certificate_body).toBe(leaf.pem.trim());

  space.write(asDrop(messyExport(leaf)));
  expect(await sync()).toEqual([]);
  expect((await aws.get("tls/shop")).VersionId).toBe(created.version);
  expect(await space.plan()).toBe(0);
  expect(await space.explain("aws-unchanged")).toMatchObject({ status: 0, advice: "" });

  // The control: the same export, put into the secret as it is.
  await aws.put("tls/shop", JSON.stringify(messyExport(leaf)));
  expect(await space.plan()).toBe(2);
  const control = await space.explain("aws-re-export");
  expect(control).toMatchObject({ status: 1, verdicts: everyAttribute("cosmetic") });
  expect(control.advice).toMatch(/CRLF.*comments.*order.*PKCS#1/s);

  space.write(asDrop(messyExport(renewal)));
  expect(await sync()).toMatchObject([{ reason: "rotated" }]);
  expect((await aws.get("tls/shop")).SecretString).toBe(jsonFormat(renewal, issuing, policy));
  expect(await space.plan()).toBe(2);
  const rotation = await space.explain("aws-rotation");
  expect(rotation.status).toBe(0);
  expect(Object.values(rotation.verdicts)).toEqual(Array(4).fill("rotation"));

  await space.applySaved();
  expect(space.state("aws_iam_server_certificate").certificate_body).toBe(renewal.pem.trim());
  expect(space.state("aws_iam_server_certificate").name).not.toBe(first.name);
  expect(await sync()).toEqual([]);
  expect(await space.plan()).toBe(0);
});

test("certcanon takes over a secret that Terraform wrote, and nothing is replaced", async () => {
  const aws = await startAws();
  const live = { ...tidyExport(leaf), private_key: leaf.traditionalKeyPem };
  const configuration = (secretVersion, parts) => `
    provider "aws" { region = "us-east-1" }
    resource "aws_secretsmanager_secret" "shop" { name = "tls/shop" }
    ${secretVersion}
    resource "aws_iam_server_certificate" "shop" {
      name              = "shop"
      certificate_body  = ${parts}.certificate
      certificate_chain = trimspace(${parts}.chain)
      private_key       = ${parts}.private_key
    }`;
  const managed = `resource "aws_secretsmanager_secret_version" "shop" {
      secret_id     = aws_secretsmanager_secret.shop.id
      secret_string = file("live.json")
    }`;
  const handedOver = `removed {
      from = aws_secretsmanager_secret_version.shop
      lifecycle { destroy = false }
    }
    module "shop" {
      source = "../../modules/aws-reader"
      secret = "tls/shop"
    }`;
  const main = configuration(managed, 'jsondecode(file("live.json"))');
  const files = { ...aws.files, ...asDrop(messyExport(leaf)), "live.json": JSON.stringify(live), "main.tf": main };
  const space = await workspace("examples/aws-iam-acm", { ...aws, files });
  await space.apply();
  const { VersionId } = await aws.get("tls/shop");

  const sync = syncer(space, { aws: { endpoint: aws.url } });
  await expect(sync("--check")).rejects.toThrow("would_write");
  space.write({ "certcanon.yaml": space.read("certcanon.yaml").replace("aws:tls/shop", "aws:tls/shop, adopt: true") });
  await sync("--check");

  space.write({ "main.tf": configuration(handedOver, "module.shop") });
  await space.terraform("get");
  expect(await space.apply()).toMatch(/0 added, 0 changed, 0 destroyed/);
  expect(await sync()).toEqual([]);
  expect((await aws.get("tls/shop")).VersionId).toBe(VersionId);
  expect(await space.plan()).toBe(0);
});
