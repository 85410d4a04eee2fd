// The keyless readers: no key is saved, and no rotation parts a certificate from its key.
import { expect, onTestFinished, test } from "vitest";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { jsonFormat, pems } from "../support/pki.ts";
import { startAws } from "./terraform/aws.ts";
import { startAzureApi, VAULT } from "./terraform/azure.ts";
import { startGoogleApi } from "./terraform/google.ts";
import { consumerOf, filesWithKey } from "./terraform/key-search.ts";
import { asDrop, issuing, leaf, messyExport, policy, renewal, tidyExport } from "./terraform/site.ts";
import { syncer, workspace } from "./terraform/workspace.ts";

const OUT_OF_STEP = /contains\s+another\s+certificate/;

test("a Google certificate gets the pair that was planned, and is replaced once for a rotation", async () => {
  const gcp = await fakeGcp();
  onTestFinished(gcp.stop);
  const api = await startGoogleApi(gcp.versions);
  const space = await workspace("examples/google-write-only", api);
  const sync = syncer(space, { gcp: { endpoint: gcp.config.endpoint } }, gcp.env);
  const uploadOf = (site) => ({ certificate: pems(site, issuing, policy), privateKey: site.keyPem });

  space.write(asDrop(tidyExport(leaf)));
  await sync();
  expect(await space.plan()).toBe(2);

  // A rotation comes between plan and apply, and has reached only the secret with the key.
  space.write(asDrop(messyExport(renewal)));
  await sync("--only", "shop");
  await space.applySaved();
  expect(api.uploads).toMatchObject([uploadOf(leaf)]);
  expect(await filesWithKey(space, leaf, renewal)).toEqual([]);

  const halfway = await space.attempt("plan", "-out=saved.plan");
  expect(halfway.status).toBe(1);
  expect(halfway.stderr).toMatch(OUT_OF_STEP);
  expect(await filesWithKey(space, leaf, renewal)).toEqual([]);

  expect(await sync()).toMatchObject([{ sync: "shop-public", reason: "rotated" }]);
  expect(await space.plan()).toBe(2);
  expect(await space.applySaved()).toMatch(/1 added, 0 changed, 1 destroyed/);
  expect(api.uploads).toMatchObject([uploadOf(leaf), uploadOf(renewal)]);
  expect(await filesWithKey(space, leaf, renewal)).toEqual([]);
  expect(await space.plan()).toBe(0);
});

test("a move from the plain reader takes the key out of the state, but not out of its backup or that plan", async () => {
  const gcp = await fakeGcp();
  onTestFinished(gcp.stop);
  gcp.put("shop-tls", jsonFormat(leaf, issuing));
  gcp.put("shop-public", pems(leaf, issuing));
  const space = await workspace("examples/google-regional", await startGoogleApi(gcp.versions));
  await space.apply();

  space.write({ "main.tf": space.read("../google-write-only/main.tf") });
  await space.terraform("get");
  await space.plan();
  await space.applySaved();
  const files = await filesWithKey(space, leaf);
  expect(files).not.toContain("terraform.tfstate");
  expect(files).toContain("terraform.tfstate.backup");
  expect(files).toContain("saved.plan/tfstate-prev");
});

test("on AWS, an apply after a rotation sends the pair that was planned", async () => {
  const aws = await startAws();
  await aws.create("tls/shop", jsonFormat(leaf, issuing));
  await aws.create("tls/shop-public", pems(leaf, issuing));
  const main = `provider "aws" { region = "us-east-1" }
    module "shop" {
      source        = "../modules/aws-keyless-reader"
      public_secret = "tls/shop-public"
      secret        = "tls/shop"
    }
    ${consumerOf("module.shop")}`;
  const space = await workspace("reader", { ...aws, files: { ...aws.files, "main.tf": main } });
  expect(await space.plan()).toBe(2);

  await aws.put("tls/shop", jsonFormat(renewal, issuing));
  await aws.put("tls/shop-public", pems(renewal, issuing));
  await space.applySaved();
  expect(space.read("sent.crt")).toBe(leaf.pem);
  expect(space.read("sent.key")).toBe(leaf.keyPem);
  expect(await filesWithKey(space, leaf, renewal)).toEqual([]);
});

test("on Azure, an apply after a rotation stops, and the next one sends the new pair", async () => {
  let site = leaf;
  const api = await startAzureApi({
    secret: (name) => ({
      version: "0".repeat(32),
      value: name === "shop" ? jsonFormat(site, issuing) : pems(site, issuing),
    }),
  });
  const main = `${VAULT}
    module "shop" {
      source        = "../modules/azure-keyless-reader"
      key_vault_id  = data.azurerm_key_vault.acme.id
      public_secret = "shop-public"
      secret        = "shop"
    }
    ${consumerOf("module.shop")}
    module "public_half" {
      source        = "../modules/azure-keyless-reader"
      key_vault_id  = data.azurerm_key_vault.acme.id
      public_secret = "shop-public"
    }
    output "chain" { value = module.public_half.chain }`;
  const space = await workspace("reader", { ...api, files: { ...api.files, "main.tf": main } });
  expect(await space.plan()).toBe(2);

  site = renewal;
  const late = await space.attempt("apply", "saved.plan");
  expect(late.status).toBe(1);
  expect(late.stderr).toMatch(OUT_OF_STEP);
  expect(() => space.read("sent.key")).toThrow("ENOENT");

  await space.apply();
  expect(space.read("sent.crt")).toBe(renewal.pem);
  expect(space.read("sent.key")).toBe(renewal.keyPem);
  expect(await space.terraform("output", "-raw", "chain")).toBe(issuing.pem);
  expect(await filesWithKey(space, leaf, renewal)).toEqual([]);
});
