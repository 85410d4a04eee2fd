// The identity modules and the chart's roles grant what the table of permissions asks for.
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { fullName, SERVICES } from "../../src/permissions/table.ts";
import { scratch } from "../support/cli.ts";
import { iamAllows } from "../support/fakes/policy.ts";
import { inProcess } from "../support/project.ts";
import { permissions, render } from "./helm/chart.ts";
import { projectOf, secretsConfig } from "./permissions/least.ts";
import { startAws } from "./terraform/aws.ts";
import { startAzureApi, VAULT } from "./terraform/azure.ts";
import { startGoogleApi } from "./terraform/google.ts";
import { workspace } from "./terraform/workspace.ts";

const COMMANDS = ["run", "status", "history", "rollback", "prune", "scan"];
const configured = (api, main) => workspace("least", { ...api, files: { ...api.files, "main.tf": main } });
const namesIn = (...types) =>
  types.flatMap((type) => Object.keys(SERVICES[type].permissions).map((key) => fullName(SERVICES[type], key)));

async function planned(api, main) {
  const space = await configured(api, main);
  await space.plan();
  const { resource_changes } = JSON.parse(await space.terraform("show", "-json", "saved.plan"));
  return (type) => resource_changes.filter((each) => type.test(each.type)).map(({ change }) => change.after);
}

/** The documents for a secret store that is used in every way, and for a certificate service. */
async function printedFor(secrets, certificates) {
  const service = {
    stores: { cloud: certificates },
    syncs: [{ name: "a", from: "drops:shop", to: [{ secret: "cloud:shop" }] }],
  };
  const configs = [secretsConfig(secrets, "tls-"), service];
  return Promise.all(configs.map(async (config) => JSON.parse(await projectOf(config).printed(...COMMANDS))));
}

test("aws-identity, in each of its regions", async () => {
  const main = `provider "aws" { region = "us-east-1" }
    module "identity" {
      source         = "../modules/aws-identity"
      regions        = ["us-east-1", "eu-west-1"]
      destinations   = ["tls-*"]
      certificates   = ["shop"]
      create_secrets = true
      hold           = true
      scan           = true
    }`;
  const space = await configured(await startAws(), main);
  await space.terraform("apply", "-auto-approve");
  const { Statement } = JSON.parse(space.state("aws_iam_role_policy", "module.identity").policy);
  const granted = { Statement: Statement.map(({ Condition, ...statement }) => statement) };
  const known = namesIn("aws", "acm");
  expect(Statement.flatMap(({ Action }) => Action).filter((action) => !known.includes(action))).toEqual([]);

  for (const region of ["us-east-1", "eu-west-1"]) {
    const documents = await printedFor({ type: "aws", region, create: { tags: { a: "b" } } }, { type: "acm", region });
    const wanted = documents.flatMap((document) => document.Statement);
    const pairs = wanted.flatMap(({ Action, Resource }) =>
      Action.flatMap((action) => Resource.map((one) => [action, one])),
    );
    const example = (resource) =>
      resource
        .replace(":*:", ":123456789012:")
        .replaceAll("?", "x")
        .replace(/(?<=.)\*/g, "x-AbCdEf");
    expect(pairs.length).toBeGreaterThan(20);
    expect(pairs.filter(([action, resource]) => !iamAllows(granted, action, example(resource)))).toEqual([]);
  }
});

test("google-identity", async () => {
  // https://cloud.google.com/secret-manager/docs/access-control
  const PREDEFINED = {
    "roles/secretmanager.secretAccessor": ["versions.access"],
    "roles/secretmanager.secretVersionAdder": ["versions.add"],
    "roles/secretmanager.viewer": ["secrets.get", "secrets.list", "versions.get", "versions.list"],
  };
  const main = `module "identity" {
    source               = "../modules/google-identity"
    project              = "demo"
    destinations         = ["tls-shop"]
    certificate_projects = ["demo"]
    in_place             = true
    hold                 = true
    prune                = true
    scan                 = true
  }`;
  const resources = await planned(await startGoogleApi(() => []), main);
  const custom = resources(/custom_role/).flatMap((role) => role.permissions);
  const predefined = resources(/iam_member/).flatMap(({ role }) => PREDEFINED[role] ?? []);
  const granted = [...custom, ...predefined.map((name) => `secretmanager.${name}`)];
  // The module grants on secrets that exist, so its users create them.
  const secrets = { type: "gcp", project: "demo", create: false };
  const documents = await printedFor(secrets, { type: "gcp-certificates", project: "demo" });
  expect(granted).toEqual(expect.arrayContaining(documents.flatMap((role) => role.includedPermissions)));
  expect(namesIn("gcp", "gcp-certificates")).toEqual(expect.arrayContaining(granted));
});

test("azure-identity", async () => {
  const main = `${VAULT}
    module "identity" {
      source              = "../modules/azure-identity"
      resource_group_name = "web"
      location            = "westeurope"
      key_vault_id        = data.azurerm_key_vault.acme.id
      certificates        = ["shop"]
      in_place            = true
      hold                = true
      prune               = true
    }`;
  const resources = await planned(await startAzureApi({}), main);
  const granted = resources(/role_definition/).flatMap((role) => role.permissions[0].data_actions);
  const url = "https://acme.vault.example.test";
  const documents = await printedFor({ type: "azure", url }, { type: "azure-certificates", url });
  expect(granted.sort()).toEqual(documents.flatMap((role) => role.DataActions).sort());
});

const k8s = (options) => ({ type: "kubernetes", ...options });
const fanOut = (options) => ({
  stores: { cloud: k8s(options), aws: { type: "aws" } },
  syncs: [{ name: "ca", kind: "bundle", from: "aws:ca", to: [{ secret: "cloud:*/ca#ca.crt" }] }],
});
const everyUse = (options, prefix) => {
  const { outbox, ...config } = secretsConfig(k8s(options), prefix);
  return { ...config, stores: { ...config.stores, drops: { type: "aws" }, out: { type: "aws", region: "eu-west-1" } } };
};

test.each(
  [
    ["its own namespace, with a lock", { ...everyUse({}, ""), lock: "kubernetes" }],
    ["a watched namespace", everyUse({ namespace: "web", watch: true }, "")],
    ["a list of namespaces", everyUse({ namespace: ["web", "api"] }, "web/")],
    ["copies in listed namespaces", fanOut({ namespace: ["web", "api"], kind: "configmap" })],
    ["copies in chosen namespaces", fanOut({ namespace: "*", namespaceSelector: "team=web" })],
  ].flatMap(([title, config]) => [
    [title, "cronjob", config],
    [title, "deployment", config],
  ]),
)("the chart's roles for %s, as a %s", async (_, mode, config) => {
  const { all, configText } = await render({ mode, config });
  const linesOf = (roles) =>
    roles.flatMap(({ kind, metadata, rules }) =>
      permissions(rules).map((line) => `${kind === "Role" ? (metadata.namespace ?? "pki") : "cluster"} ${line}`),
    );
  const granted = linesOf([...all("Role"), ...all("ClusterRole")]);
  const file = `${scratch({ "c.yaml": configText })}/c.yaml`;
  const { stdout } = await inProcess("permissions", "-c", file, "--for", mode === "cronjob" ? "sync" : "run");
  const documents = stdout.split(/^(?=# \S+: (?!\S+, to ))/m).filter((section) => /^# .*: Kubernetes/.test(section));
  const wanted = linesOf(documents.flatMap((text) => parseAllDocuments(text).map((document) => document.toJS())));

  const wider = (line) => [line, line.replace(/\S+$/, "*")].flatMap((one) => [one, one.replace(/^\S+/, "cluster")]);
  expect(wanted.length).toBeGreaterThan(2);
  expect(wanted.filter((line) => !wider(line).some((one) => granted.includes(one)))).toEqual([]);
  // Beyond that, the chart only lets a store be listed, which reads many objects in one call.
  const extra = granted.filter((line) => !wider(line).some((one) => wanted.includes(one)));
  expect(extra.filter((line) => !/^\S+ (list|watch) (secrets|configmaps) /.test(line))).toEqual([]);
});
