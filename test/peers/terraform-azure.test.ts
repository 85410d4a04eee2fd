import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../support/cli.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { pems } from "../support/pki.ts";
import { peer } from "./support/programs.ts";
import { startAzureApi } from "./terraform/azure.ts";
import { issuing, leaf, policy, renewal, root } from "./terraform/site.ts";
import { syncer, workspace } from "./terraform/workspace.ts";

const DATA = 'azurerm_application_gateway.shop ssl_certificate["by-data"].data';
const PFX_PASSWORD = "gateway-password";

async function run(cwd, command) {
  const [program, ...args] = command.split(" ");
  const { status, stdout, stderr } = await peer(program, args, { cwd });
  expect(status, stderr).toBe(0);
  return stdout;
}

/** A JKS from the real keytool, and the PFX that a pipeline would convert it to. Both are salted anew on each call. */
async function exportKeystore(site) {
  const cwd = scratch({ "all.pem": pems(site, issuing, policy, root) + site.keyPem });
  const convert = (from, to, type, password) =>
    `keytool -importkeystore -srckeystore ${from} -srcstorepass changeit -destkeystore ${to} -deststoretype ${type} -deststorepass ${password} -destkeypass ${password} -srcalias shop`;
  await run(cwd, "openssl pkcs12 -export -in all.pem -name shop -passout pass:changeit -out all.p12");
  await run(cwd, convert("all.p12", "shop.jks", "JKS", "changeit"));
  await run(cwd, convert("shop.jks", "shop.pfx", "PKCS12", PFX_PASSWORD));
  return { jks: readFileSync(join(cwd, "shop.jks")), pfx: readFileSync(join(cwd, "shop.pfx"), "base64") };
}

/** The certificates in a PFX, as OpenSSL reads them. */
async function certificatesIn(base64, password) {
  const cwd = scratch({ "in.pfx": Buffer.from(base64, "base64") });
  const text = await run(cwd, `openssl pkcs12 -in in.pfx -nokeys -passin pass:${password}`);
  return text.match(/-----BEGIN.*?-----END CERTIFICATE-----\n/gs).join("");
}

test("a gateway is updated once for a rotation, and for a re-exported keystore only without certcanon", async () => {
  const vault = await fakeAzure();
  onTestFinished(vault.stop);
  vault.put("shop-pfx-password", PFX_PASSWORD);
  const api = await startAzureApi({
    secret(name) {
      const { id, value } = vault.secrets.get(name).versions.at(-1);
      return { version: id, value };
    },
  });
  const space = await workspace("examples/azure-application-gateway", api);
  const sync = syncer(space, { azure: vault.config }, { ...vault.env, KEYSTORE_PASSWORD: "changeit" });
  const sent = (name) => api.updates.at(-1).properties.sslCertificates.find((each) => each.name === name).properties;

  space.write({ "drops/shop/shop.jks": (await exportKeystore(leaf)).jks });
  expect(await sync()).toHaveLength(2);
  await space.apply();
  expect(await certificatesIn(sent("by-data").data, sent("by-data").password)).toBe(pems(leaf, issuing, policy, root));
  const byVaultId = sent("by-vault-id");
  expect(byVaultId.keyVaultSecretId).toBe(`${api.url}/secrets/shop-gateway`);

  const again = await exportKeystore(leaf);
  space.write({ "drops/shop/shop.jks": again.jks });
  expect(await sync()).toEqual([]);
  expect(await space.plan()).toBe(0);

  vault.put("shop-pfx", again.pfx);
  expect(await space.plan()).toBe(2);
  expect(await space.explain("azure-re-export")).toEqual({
    status: 1,
    verdicts: { [DATA]: "cosmetic" },
    advice: expect.stringContaining("re-salted PFX"),
  });

  space.write({ "drops/shop/shop.jks": (await exportKeystore(renewal)).jks });
  expect(await sync()).toMatchObject([{ reason: "rotated" }, { reason: "rotated" }]);
  expect(await space.plan()).toBe(2);
  expect(await space.explain("azure-rotation")).toEqual({
    status: 0,
    verdicts: { [DATA]: "rotation" },
    advice: expect.stringContaining("serial"),
  });
  await space.applySaved();
  expect(await space.plan()).toBe(0);
  expect(api.updates).toHaveLength(2);

  // By vault id, the rotation reaches the secret that the gateway polls and changes nothing in Terraform.
  expect(sent("by-vault-id").keyVaultSecretId).toBe(byVaultId.keyVaultSecretId);
  expect(await certificatesIn(vault.current("shop-gateway"), "")).toBe(pems(renewal, issuing, policy, root));

  // A plan leaves dynamic blocks out of its configuration, so explain must find this read by elimination.
  const deferred = `resource "terraform_data" "access" {}
    data "azurerm_key_vault_secret" "late" {
      key_vault_id = data.azurerm_key_vault.acme.id
      name         = "shop-pfx"
      depends_on   = [terraform_data.access]
    }`;
  const dynamic = `dynamic "ssl_certificate" {
      for_each = ["by-data"]
      content {
        name     = ssl_certificate.value
        data     = data.azurerm_key_vault_secret.late.value
        password = data.azurerm_key_vault_secret.pfx_password.value
      }
    }`;
  const main = space.read("main.tf").replace(/ssl_certificate \{\s+name += "by-data"[^}]+\}/, dynamic);
  space.write({ "main.tf": main, "late.tf": deferred });
  expect(await space.plan()).toBe(2);
  expect(await space.explain("azure-dynamic-block")).toEqual({
    status: 1,
    // The name of a dynamic block is known only from the value, which is sensitive.
    verdicts: { "azurerm_application_gateway.shop ssl_certificate[0].data": "deferred_read" },
    advice: expect.stringContaining("remove `depends_on = [terraform_data.access]`"),
  });
});
