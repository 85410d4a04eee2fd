// The examples that only name a certificate: no key is saved, and a rotation changes nothing in Terraform.
import { X509Certificate } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { fakeAcm } from "../support/fakes/acm.ts";
import { fakeAzureCertificates } from "../support/fakes/azure-certificates.ts";
import { setOf } from "../support/fakes/certificate-service.ts";
import { fakeGcpCertificates } from "../support/fakes/gcp-certificates.ts";
import { issue, newKey } from "../support/pki.ts";
import { AWS_PROVIDER, startAws } from "./terraform/aws.ts";
import { startAzureApi } from "./terraform/azure.ts";
import { startGoogleApi } from "./terraform/google.ts";
import { filesWithKey } from "./terraform/key-search.ts";
import { asDrop, issuing, leaf, policy, renewal, root, tidyExport } from "./terraform/site.ts";
import { syncer, workspace } from "./terraform/workspace.ts";

/** Imports the leaf and applies, then rotates. */
async function applyAndRotate(space, sync) {
  space.write({ ...asDrop(tidyExport(leaf)), "drops/shop/root.crt": root.pem });
  await sync();
  expect(await space.plan()).toBe(2);
  await space.applySaved();
  expect(await filesWithKey(space, leaf)).toEqual([]);

  space.write(asDrop(tidyExport(renewal)));
  expect(await sync()).toMatchObject([{ reason: "rotated" }]);
  expect(await space.plan()).toBe(0);
  expect(await filesWithKey(space, leaf, renewal)).toEqual([]);
}

test("an ALB's listener keeps its ARN through a rotation", async () => {
  const aws = await startAws();
  const env = { ...aws.env, TF_VAR_subnet_ids: JSON.stringify(await aws.subnetIds()) };
  const space = await workspace("examples/aws-alb", { ...aws, env });

  await applyAndRotate(space, syncer(space, { acm: { endpoint: aws.url } }));
  const served = await aws.acm.getCertificate({ CertificateArn: space.state("aws_lb_listener").certificate_arn });
  expect(served.Certificate.trim()).toBe(renewal.pem.trim());
});

test("the ACM lookup finds a certificate with an EC key, and one that has expired, which ACM lists only if asked", async () => {
  const acm = await fakeAcm();
  onTestFinished(acm.stop);
  const arns = {
    ec: acm.put("ec", setOf(issue("ec.example.test", issuing, { key: newKey("p384") }), issuing)),
    expired: acm.put("expired", setOf(issue("old.example.test", issuing, { key: leaf.key, days: [-90, -1] }), issuing)),
  };
  const main = `provider "aws" { region = "us-east-1" }
    module "found" {
      for_each = toset(["ec", "expired"])
      source   = "../modules/aws-certificate"
      name     = each.key
    }
    output "arns" { value = { for name, found in module.found : name => found.arn } }`;
  const files = { ...AWS_PROVIDER, "main.tf": main };
  const space = await workspace("lookup", { files, env: { AWS_ENDPOINT_URL: acm.config.endpoint } });
  await space.apply();
  expect(JSON.parse(await space.terraform("output", "-json", "arns"))).toEqual(arns);
  expect(acm.calls.find(({ operation }) => operation === "ListCertificates").input.CertificateStatuses).toContain(
    "EXPIRED",
  );
});

test("a gateway gets a Key Vault id with no version, and Terraform reads no secret", async () => {
  const vault = await fakeAzureCertificates();
  onTestFinished(vault.stop);
  const api = await startAzureApi({
    certificate(name) {
      const { id, set } = vault.secrets.get(name).versions.at(-1);
      return { version: id, der: new X509Certificate(set.certificate).raw };
    },
  });
  const frontDoor = 'output "for_front_door" { value = module.shop.certificate_id }';
  const files = { ...api.files, "outputs.tf": frontDoor };
  const space = await workspace("examples/azure-gateway-by-id", { ...api, files });

  await applyAndRotate(space, syncer(space, { certificates: vault.config }, vault.env));
  expect(api.updates).toHaveLength(1);
  expect(api.updates[0].properties.sslCertificates[0].properties.keyVaultSecretId).toBe(`${api.url}/secrets/shop`);
  expect(await space.terraform("output", "-raw", "for_front_door")).toBe(`${api.url}/certificates/shop`);
  expect(vault.current("shop")).toEqual(setOf(renewal, issuing, policy, root));
});

test("a certificate map's entry gets the id that certcanon wrote to", async () => {
  const manager = await fakeGcpCertificates();
  onTestFinished(manager.stop);
  const api = await startGoogleApi(() => []);
  const space = await workspace("examples/google-certificate-manager", api);

  await applyAndRotate(space, syncer(space, { certificates: manager.config }, manager.env));
  const entry = api.maps.get("projects/demo/locations/global/certificateMaps/shop/certificateMapEntries/shop");
  expect(entry.certificates).toEqual(manager.ids("shop"));
  expect(manager.current("shop")).toEqual(setOf(renewal, issuing, policy));
});
