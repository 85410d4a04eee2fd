import { expect, onTestFinished, test } from "vitest";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { pems } from "../support/pki.ts";
import { startGoogleApi } from "./terraform/google.ts";
import { filesWithKey } from "./terraform/key-search.ts";
import { asDrop, issuing, leaf, messyExport, policy, renewal, tidyExport } from "./terraform/site.ts";
import { syncer, workspace } from "./terraform/workspace.ts";

const CERTIFICATE = "google_compute_region_ssl_certificate.shop";
const both = (verdict) => ({ [`${CERTIFICATE} certificate`]: verdict, [`${CERTIFICATE} private_key`]: verdict });

/** Something else in the configuration, which `-var release=2` gives a pending change. */
const PROJECT = {
  "project.tf": `variable "release" { default = 1 }
    module "project" {
      source  = "./project"
      release = var.release
    }`,
  "project/main.tf": `variable "release" {}
    resource "terraform_data" "api" { input = var.release }`,
};

async function applied(files = {}) {
  const gcp = await fakeGcp();
  onTestFinished(gcp.stop);
  const api = await startGoogleApi(gcp.versions);
  const space = await workspace("examples/google-regional", {
    files: { ...api.files, ...asDrop(tidyExport(leaf)), ...files },
  });
  const sync = syncer(space, { gcp: { endpoint: gcp.config.endpoint } }, gcp.env);
  await sync();
  await space.apply();
  return { gcp, space, sync, served: () => [...api.certificates.values()].map(({ certificate }) => certificate) };
}

test("a regional certificate is replaced once for a rotation, and for a re-export only without certcanon", async () => {
  const { gcp, space, sync, served } = await applied();
  expect(served()).toEqual([pems(leaf, issuing, policy)]);

  space.write(asDrop(messyExport(leaf)));
  expect(await sync()).toEqual([]);
  expect(gcp.versions("shop-tls")).toHaveLength(1);
  expect(await space.plan()).toBe(0);

  gcp.put("shop-tls", JSON.stringify(messyExport(leaf)));
  expect(await space.plan()).toBe(2);
  expect(await space.explain("google-re-export")).toMatchObject({ status: 1, verdicts: both("cosmetic") });

  space.write(asDrop(messyExport(renewal)));
  expect(await sync()).toMatchObject([{ reason: "rotated" }]);
  expect(await space.plan()).toBe(2);
  expect(await space.explain("google-rotation")).toMatchObject({ status: 0, verdicts: both("rotation") });
  await space.applySaved();
  expect(served()).toEqual([pems(renewal, issuing, policy)]);
  expect(await space.plan()).toBe(0);

  // This reader keeps the key, which shows that the search in the keyless tests can find one.
  expect(await filesWithKey(space, leaf, renewal)).toEqual([
    "saved.plan/tfplan",
    "saved.plan/tfstate",
    "saved.plan/tfstate-prev",
    "terraform.tfstate",
    "terraform.tfstate.backup",
  ]);
});

test("a pending change elsewhere leaves the certificate alone, and the reader will not be deferred", async () => {
  const { space } = await applied(PROJECT);
  const shipped = space.read("main.tf");
  const withDependsOn = (block) => ({ "main.tf": shipped.replace(block, `${block}\ndepends_on = [module.project]`) });

  space.write(withDependsOn('resource "google_compute_region_ssl_certificate" "shop" {'));
  expect(await space.terraform("plan", "-var=release=2", "-out=saved.plan")).toMatch(/0 to add, 1 to change, 0 to/);
  expect(await space.explain()).toMatchObject({ status: 0, advice: "" });

  // Given straight to a data source, this reference would defer it. Through the module's variable it does not.
  const named = 'resource "terraform_data" "secret" { input = "shop-tls" }';
  space.write({ "main.tf": shipped.replace('"shop-tls"', "terraform_data.secret.input") + named });
  expect(await space.terraform("plan")).toMatch(/1 to add, 0 to change, 0 to destroy/);

  space.write(withDependsOn('module "shop" {'));
  const { status, stderr } = await space.attempt("plan", "-var=release=2");
  expect(status).toBe(1);
  expect(stderr).toContain("Read deferred: remove depends_on from the module call");
});

test("with depends_on on a data source, stable bytes are replaced all the same, and explain names the line", async () => {
  const trap = `provider "google" {
      project = "demo"
      region  = "us-central1"
    }
    data "google_secret_manager_secret_version" "shop" {
      secret     = "shop-tls"
      depends_on = [module.project]
    }
    locals {
      shop = jsondecode(data.google_secret_manager_secret_version.shop.secret_data)
    }
    resource "random_id" "shop" {
      byte_length = 4
      keepers     = { certificate = sha256(local.shop.certificate) }
    }
    resource "google_compute_region_ssl_certificate" "shop" {
      name        = "shop-\${random_id.shop.hex}"
      certificate = "\${local.shop.certificate}\${local.shop.chain}"
      private_key = jsondecode(data.google_secret_manager_secret_version.shop.secret_data).private_key
    }`;
  const { space } = await applied({ ...PROJECT, "main.tf": trap });
  expect(await space.plan()).toBe(0);

  expect(await space.plan("-var=release=2")).toBe(2);
  expect(await space.explain("google-depends-on")).toEqual({
    status: 1,
    verdicts: { ...both("deferred_read"), "random_id.shop keepers.certificate": "deferred_read" },
    advice: expect.stringContaining('"shop", remove `depends_on = [module.project]`'),
  });

  space.write({ "main.tf": trap.replace("depends_on = [module.project]", "") });
  expect(await space.terraform("plan", "-var=release=2")).toMatch(/0 to add, 1 to change, 0 to destroy/);
});

test("a write-only key is unknown to explain, and the certificate beside it is still judged", async () => {
  const writeOnly = `resource "google_compute_region_ssl_certificate" "shop" {
      private_key            = null
      private_key_wo         = module.shop.private_key
      private_key_wo_version = module.shop.suffix
    }`;
  const { space, sync } = await applied({ "key_override.tf": writeOnly });
  space.write(asDrop(tidyExport(renewal)));
  await sync();
  expect(await space.plan()).toBe(2);
  const { status, verdicts } = await space.explain("google-write-only");
  expect(status).toBe(0);
  expect(verdicts).toEqual({
    [`${CERTIFICATE} certificate`]: "rotation",
    [`${CERTIFICATE} private_key_wo_version`]: "unknown",
  });
});
