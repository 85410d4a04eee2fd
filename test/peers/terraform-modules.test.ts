import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { jsonFormat, pems } from "../support/pki.ts";
import { peer } from "./support/programs.ts";
import { startAzureApi, VAULT } from "./terraform/azure.ts";
import { issuing, leaf } from "./terraform/site.ts";
import { workspace } from "./terraform/workspace.ts";

// Other tests apply the examples, and the modules that work only when called: a root may have no ephemeral output.
const folders = readdirSync("deploy/terraform/modules")
  .filter((name) => !/internal|keyless/.test(name))
  .map((name) => `modules/${name}`);

test("everything is formatted", async () => {
  expect(await peer("terraform", ["fmt", "-check", "-recursive", "deploy/terraform"])).toMatchObject({
    status: 0,
    stdout: "",
  });
});

test.each(folders)("%s is valid", async (folder) => {
  const space = await workspace(folder);
  const { diagnostics } = JSON.parse((await space.attempt("validate", "-json")).stdout);
  expect(diagnostics.filter(({ summary }) => !summary.includes("development overrides"))).toEqual([]);
});

test("a reader gives the parts of a json secret, and says so when a secret has none", async () => {
  let value = jsonFormat(leaf, issuing);
  const api = await startAzureApi({ secret: () => ({ version: "0".repeat(32), value }) });
  const main = `${VAULT}
    module "shop" {
      source       = "../modules/azure-reader"
      key_vault_id = data.azurerm_key_vault.acme.id
      secret       = "shop"
    }
    output "shop" {
      value     = module.shop
      sensitive = true
    }`;
  const space = await workspace("reader", { ...api, files: { ...api.files, "main.tf": main } });
  await space.apply();
  expect(JSON.parse(await space.terraform("output", "-json", "shop"))).toEqual({
    certificate: leaf.pem,
    chain: issuing.pem,
    fullchain: pems(leaf, issuing),
    private_key: leaf.keyPem,
    value,
    fields: null,
    suffix: createHash("sha256").update(value).digest("hex").slice(0, 12),
  });

  value = leaf.keyPem;
  const { stderr } = await space.attempt("plan");
  expect(stderr).toContain("The secret shop is not in certcanon's json format");
  expect(stderr).not.toContain("PRIVATE KEY");
});
