// The identity and event modules. No server here enforces a policy, so these tests read what is granted.
import { expect, test } from "vitest";
import { startAws } from "./terraform/aws.ts";
import { startAzureApi, VAULT } from "./terraform/azure.ts";
import { startGoogleApi } from "./terraform/google.ts";
import { workspace } from "./terraform/workspace.ts";

const configured = (api, main) => workspace("access", { ...api, files: { ...api.files, "main.tf": main } });

/** Plans, and gives the function that lists the planned values of a module's resources whose type matches. */
async function planned(api, main) {
  const space = await configured(api, main);
  await space.plan();
  const { resource_changes } = JSON.parse(await space.terraform("show", "-json", "saved.plan"));
  return (module, type) =>
    resource_changes
      .filter((each) => each.module_address === `module.${module}` && type.test(each.type))
      .map(({ change }) => change.after);
}

test("an AWS role gets only what its inputs ask for, in the provider's partition, and events carry the token", async () => {
  const main = `provider "aws" { region = "cn-north-1" }
    module "plain" {
      source       = "../modules/aws-identity"
      sources      = ["drops/shop"]
      destinations = ["tls/*"]
    }
    module "full" {
      source              = "../modules/aws-identity"
      name                = "full"
      destinations        = ["tls/*"]
      source_buckets      = ["drops"]
      bucket_kms_key_arns = ["arn:aws-cn:kms:cn-north-1:123456789012:key/drops"]
      assume_role_arns    = ["arn:aws-cn:iam::111122223333:role/certcanon"]
      certificates        = ["shop-*", "arn:aws-cn:acm:cn-north-1:123456789012:certificate/old"]
      hold                = true
      scan                = true
    }
    module "regions" {
      source       = "../modules/aws-identity"
      name         = "regions"
      regions      = ["cn-north-1", "cn-northwest-1"]
      destinations = ["tls/shop"]
      kms_key_arns = ["arn:aws-cn:kms:*:123456789012:key/mrk-1"]
    }
    module "secret_events" {
      source  = "../modules/aws-events"
      url     = "https://certcanon.example.test/hooks/aws"
      token   = "test-token"
      sources = ["drops/shop"]
    }
    module "all_events" {
      source         = "../modules/aws-events"
      name           = "all-events"
      url            = "https://certcanon.example.test/hooks/aws"
      token          = "test-token"
      sources        = ["drops/shop"]
      source_buckets = ["drops"]
    }`;
  const space = await configured(await startAws(), main);
  await space.apply();

  const statementsOf = (module) => JSON.parse(space.state("aws_iam_role_policy", `module.${module}`).policy).Statement;
  /** Each action of a module's role, with the resources that it is allowed on. */
  function grantsOf(module) {
    const grants = {};
    for (const { Action, Resource } of statementsOf(module)) {
      for (const action of Action) grants[action] = [...(grants[action] ?? []), ...Resource].sort();
    }
    return grants;
  }
  const secret = (name) => `arn:aws-cn:secretsmanager:cn-north-1:123456789012:secret:${name}-??????`;
  expect(grantsOf("plain")).toEqual({
    "secretsmanager:GetSecretValue": [secret("drops/shop"), secret("tls/*")],
    "secretsmanager:DescribeSecret": [secret("drops/shop"), secret("tls/*")],
    "secretsmanager:PutSecretValue": [secret("tls/*")],
    "secretsmanager:UpdateSecretVersionStage": [secret("tls/*")],
    "secretsmanager:ListSecretVersionIds": [secret("tls/*")],
    "secretsmanager:CreateSecret": [secret("tls/*")],
    "secretsmanager:TagResource": [secret("tls/*")],
    "secretsmanager:BatchGetSecretValue": ["*"],
  });
  expect(grantsOf("full")).toMatchObject({
    "s3:GetObject": ["arn:aws-cn:s3:::drops", "arn:aws-cn:s3:::drops/*"],
    "kms:Decrypt": ["arn:aws-cn:kms:cn-north-1:123456789012:key/drops"],
    "sts:AssumeRole": ["arn:aws-cn:iam::111122223333:role/certcanon"],
    "secretsmanager:GetSecretValue": ["arn:aws-cn:secretsmanager:cn-north-1:123456789012:secret:*"],
    "secretsmanager:ListSecrets": ["*"],
    "secretsmanager:PutSecretValue": [secret("tls/*")],
    "acm:ListCertificates": ["*"],
  });
  const conditionOf = (sid, module = "full") => statementsOf(module).find(({ Sid }) => Sid === sid).Condition;
  const written = [secret("tls/certcanon-outbox*"), secret("tls/shop")];
  const inBothRegions = [...written, ...written.map((arn) => arn.replace("cn-north-1", "cn-northwest-1"))];
  expect(grantsOf("regions")["secretsmanager:PutSecretValue"]).toEqual(inBothRegions);
  expect(conditionOf("UseKeys", "regions").StringEquals["kms:ViaService"]).toEqual([
    "secretsmanager.cn-north-1.amazonaws.com",
    "secretsmanager.cn-northwest-1.amazonaws.com",
  ]);
  expect(conditionOf("DecryptDrops").StringLike["kms:ViaService"]).toContain("s3.*.amazonaws.com.cn");

  const everyCertificate = "arn:aws-cn:acm:*:123456789012:certificate/*";
  const imports = statementsOf("full").filter(({ Action }) => Action.includes("acm:ImportCertificate"));
  expect(imports.map(({ Resource, Condition }) => ({ Resource, Condition }))).toEqual([
    { Resource: ["arn:aws-cn:acm:cn-north-1:123456789012:certificate/old"] },
    { Resource: [everyCertificate], Condition: { StringLike: { "aws:ResourceTag/certcanon:name": ["shop-*"] } } },
    { Resource: [everyCertificate], Condition: { StringLike: { "aws:RequestTag/certcanon:name": ["shop-*"] } } },
  ]);
  expect(conditionOf("HoldByName")).toEqual({
    StringLike: { "aws:ResourceTag/certcanon:name": ["shop-*"] },
    "ForAllValues:StringEquals": { "aws:TagKeys": ["certcanon:hold"] },
  });

  const patternOf = (module) => JSON.parse(space.state("aws_cloudwatch_event_rule", `module.${module}`).event_pattern);
  const secretEvents = {
    source: ["aws.secretsmanager"],
    "detail-type": ["Secret Label Updated"],
    detail: { name: [{ wildcard: "drops/shop" }], labelUpdated: ["AWSCURRENT"] },
  };
  const bucketEvents = {
    source: ["aws.s3"],
    "detail-type": ["Object Created", "Object Deleted"],
    detail: { bucket: { name: ["drops"] } },
  };
  expect(patternOf("secret_events")).toEqual(secretEvents);
  expect(patternOf("all_events")).toEqual({ $or: [secretEvents, bucketEvents] });

  const [{ api_key }] = space.state("aws_cloudwatch_event_connection").auth_parameters;
  expect(api_key).toEqual([{ key: "Authorization", value: "Bearer test-token" }]);
  expect(space.state("aws_cloudwatch_event_target").arn).toBe(space.state("aws_cloudwatch_event_api_destination").arn);
});

test("a Google account gets roles on each secret, in its own project and region", async () => {
  const main = `provider "google" { project = "demo" }
    module "plain" {
      source                      = "../modules/google-identity"
      project                     = "demo"
      sources                     = ["drop"]
      destinations                = ["shop"]
      kubernetes_service_accounts = ["tls/certcanon"]
    }
    module "spread" {
      source                      = "../modules/google-identity"
      project                     = "demo"
      location                    = "europe-west4"
      sources                     = ["projects/ca/secrets/drop"]
      destinations                = ["shop", "projects/web/locations/us-east1/secrets/blog"]
      list_projects               = ["ca"]
      kubernetes_service_accounts = ["tls/certcanon"]
      in_place                    = false
      hold                        = false
      workload_pool               = "cluster.s3ns.svc.id.goog"
    }
    module "full" {
      source               = "../modules/google-identity"
      project              = "demo"
      sources              = ["drop"]
      destinations         = ["shop", "projects/web/locations/us-east1/secrets/blog"]
      certificate_projects = ["edge"]
      prune                = true
      hold                 = true
      scan                 = true
    }
    module "events" {
      source               = "../modules/google-events"
      project              = "demo"
      url                  = "https://certcanon.example.test/hooks/gcp"
      service_agent_domain = "s3ns-system.iam.gserviceaccount.com"
    }`;
  const resources = await planned(await startGoogleApi(() => []), main);
  const grantsOf = (module) =>
    resources(module, /(secret|project)_iam_member/)
      .map(({ project, location, secret_id, role }) => [project, location, secret_id, role].filter(Boolean).join(" "))
      .sort();
  const membersOf = (module, type) => resources(module, type).map(({ member }) => member);

  // The name of a custom role is not known before the apply.
  expect(grantsOf("plain")).toEqual([
    "demo drop roles/secretmanager.secretAccessor",
    "demo shop",
    "demo shop roles/secretmanager.secretAccessor",
    "demo shop roles/secretmanager.secretVersionAdder",
  ]);
  expect(grantsOf("spread")).toEqual([
    "ca drop roles/secretmanager.secretAccessor",
    "ca roles/secretmanager.viewer",
    "demo europe-west4 shop",
    "demo europe-west4 shop roles/secretmanager.secretAccessor",
    "demo europe-west4 shop roles/secretmanager.secretVersionAdder",
    "web us-east1 blog",
    "web us-east1 blog roles/secretmanager.secretAccessor",
    "web us-east1 blog roles/secretmanager.secretVersionAdder",
  ]);
  const named = (...names) => names.map((name) => `secretmanager.${name}`);
  const marks = named("secrets.get", "secrets.update", "versions.get", "versions.list");
  expect(resources("plain", /custom_role/)).toMatchObject([{ permissions: marks }]);
  expect(resources("spread", /custom_role/)).toMatchObject(Array(2).fill({ permissions: named("secrets.get") }));

  const upkeep = [...marks, ...named("versions.destroy")].sort();
  expect(resources("full", /custom_role/)).toMatchObject([
    { project: "edge", permissions: expect.arrayContaining(["certificatemanager.certs.update"]) },
    { project: "demo", permissions: upkeep },
    { project: "web", permissions: upkeep },
  ]);
  const ofCustomRoles = grantsOf("full").filter((grant) => !grant.includes("roles/"));
  expect(ofCustomRoles).toEqual(["demo shop", "edge", "web us-east1 blog"]);
  expect(grantsOf("full")).toContain("demo roles/secretmanager.secretAccessor");

  expect(membersOf("plain", /account_iam/)).toEqual(["serviceAccount:demo.svc.id.goog[tls/certcanon]"]);
  expect(membersOf("spread", /account_iam/)).toEqual(["serviceAccount:cluster.s3ns.svc.id.goog[tls/certcanon]"]);
  expect(membersOf("events", /iam_member/)).toEqual([
    "serviceAccount:service-123@gcp-sa-secretmanager.s3ns-system.iam.gserviceaccount.com",
    "serviceAccount:service-123@gcp-sa-pubsub.s3ns-system.iam.gserviceaccount.com",
  ]);
});

test("an Azure identity may leave marks, but import or read the whole vault only if asked", async () => {
  const identity = (name, inputs) => `
    module "${name}" {
      source              = "../modules/azure-identity"
      resource_group_name = "web"
      location            = "westeurope"
      key_vault_id        = data.azurerm_key_vault.acme.id
      destinations        = ["shop"]
      ${inputs.join("\n")}
    }`;
  const cluster = 'issuer = "https://aks.example.test", namespace = "tls", service_account = "certcanon"';
  const main = [
    VAULT,
    identity("plain", [`workload_identity = { ${cluster} }`]),
    identity("unmarked", ["in_place = false", "hold = false"]),
    identity("pruning", ["prune = true", "in_place = false", "hold = false", 'certificates = ["*"]']),
    identity("full", [
      `workload_identity = { ${cluster}, audience = "api://AzureADTokenExchangeUSGov" }`,
      'certificates = ["blog"]',
      "hold = true",
      "scan = true",
    ]),
  ].join("");
  const resources = await planned(await startAzureApi({}), main);
  const actionsOf = (module) =>
    resources(module, /role_definition/)
      .flatMap(({ permissions }) => permissions[0].data_actions)
      .map((action) => action.replace("Microsoft.KeyVault/vaults/", ""))
      .sort();
  const scopesOf = (module) =>
    resources(module, /role_assignment/)
      .map(({ scope, role_definition_name = "custom" }) => `${scope.split("/vaults/")[1]}: ${role_definition_name}`)
      .sort();

  const writer = ["secrets/getSecret/action", "secrets/readMetadata/action", "secrets/setSecret/action"];
  const importer = ["certificates/import/action", "certificates/read"];
  expect(actionsOf("plain")).toEqual([...writer, "secrets/update/action"]);
  expect(actionsOf("unmarked")).toEqual(writer);
  expect(scopesOf("plain")).toEqual(["acme/secrets/shop: custom"]);
  expect(actionsOf("pruning")).toEqual([...importer, ...writer, "secrets/update/action"]);
  expect(scopesOf("pruning")).toEqual(["acme/secrets/shop: custom", "acme: custom"]);
  expect(actionsOf("full")).toEqual([...importer, "certificates/update/action", ...writer, "secrets/update/action"]);
  expect(scopesOf("full")).toEqual([
    "acme/certificates/blog: custom",
    "acme/secrets/shop: custom",
    "acme: Key Vault Reader",
    "acme: Key Vault Secrets User",
  ]);
  expect(resources("plain", /federated/)[0].audience).toEqual(["api://AzureADTokenExchange"]);
  expect(resources("full", /federated/)[0].audience).toEqual(["api://AzureADTokenExchangeUSGov"]);
});
