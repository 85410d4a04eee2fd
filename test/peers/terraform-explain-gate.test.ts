// The check of a pull request, on plans that Terraform and OpenTofu make of a config laid out as teams have it.
import { expect, test } from "vitest";
import { authority, pems } from "../support/pki.ts";
import { issuing, site } from "../support/project.ts";
import { workspace } from "./terraform/workspace.ts";

const SITES = ["shop", "blog"];
const leavesAged = (age) =>
  Object.fromEntries(SITES.map((name) => [name, site(age, { subject: `${name}.example.test` })]));
const [older, current, renewed] = [200, 100, 1].map(leavesAged);
const bundle = pems(...["A", "B", "C"].map((name) => authority(name)));

/** A state file stands in for the secret store, since its data source needs no provider. */
function secrets(leaves, cas = bundle) {
  const json = (leaf) => JSON.stringify({ crt: pems(leaf, issuing), key: leaf.keyPem, cas });
  const state = (leaf) =>
    JSON.stringify({ version: 4, serial: 1, lineage: "x", outputs: { json: { type: "string", value: json(leaf) } } });
  return Object.fromEntries(SITES.map((name) => [`${name}.secret`, state(leaves[name])]));
}

const READ = (name, more = "") => `
  backend = "local"
  config  = { path = "\${${name}}.secret" }
  ${more}`;

const main = ({ name = "bundle", extra = "" } = {}) => `
variable "release" { default = "1" }

resource "terraform_data" "role" {
  input = var.release
}

data "terraform_remote_state" "each" {
  for_each = toset(${JSON.stringify(SITES)})
  ${READ("each.key", "depends_on = [terraform_data.role]")}
}

locals {
  tls   = { for name, read in data.terraform_remote_state.each : name => jsondecode(read.outputs.json) }
  owner = terraform_data.role.output
}

resource "terraform_data" "certificate" {
  for_each = toset(${JSON.stringify(SITES)})
  input    = { crt = local.tls[each.key].crt, key = local.tls[each.key].key, role = terraform_data.role.id }
}

resource "terraform_data" "listener" {
  for_each = toset(${JSON.stringify(SITES)})
  input    = { certificate = terraform_data.certificate[each.key].id, owner = local.owner }
}

resource "terraform_data" "${name}" {
  input = local.tls["shop"].cas
}

module "outer" {
  source   = "./outer"
  for_each = toset(${JSON.stringify(SITES)})
  name     = each.key
  depends_on = [terraform_data.role]
}
${extra}
`;

const MODULES = {
  "outer/main.tf": `
variable "name" {}
data "terraform_remote_state" "own" {${READ("var.name")}
}
locals {
  secret = jsondecode(data.terraform_remote_state.own.outputs.json)
}
module "inner" {
  source = "./inner"
  tls    = local.secret
}`,
  "outer/inner/main.tf": `
variable "tls" {}
locals {
  pem = "\${var.tls.crt}\${var.tls.key}"
}
resource "terraform_data" "server" {
  input = local.pem
}`,
};

const server = (name) => `module.outer["${name}"].module.inner.terraform_data.server`;

test.each(["terraform", "tofu"])("explain passes only the real renewal among %s's plans", async (program) => {
  const space = await workspace("gate", { program, files: { "main.tf": main(), ...MODULES, ...secrets(current) } });
  await space.apply();
  async function check(files, ...args) {
    space.write({ "main.tf": main(), ...secrets(current), ...files });
    await space.plan(...args);
    const { status, verdicts, advice } = await space.explain();
    return { status, verdicts, advice, kinds: [...new Set(Object.values(verdicts))].sort() };
  }

  expect(await check(secrets(renewed))).toMatchObject({ status: 0, kinds: ["rotation"] });

  const deferred = await check({}, "-var", "release=2");
  expect(deferred).toMatchObject({ status: 1, kinds: ["deferred_read"] });
  expect(Object.keys(deferred.verdicts)).toEqual(
    expect.arrayContaining([
      'terraform_data.certificate["blog"] input.crt',
      "terraform_data.bundle input",
      `${server("shop")} input`,
    ]),
  );
  expect(deferred.advice).toContain('In module "outer", remove `depends_on');

  expect(await check(secrets(older))).toMatchObject({
    status: 1,
    verdicts: {
      'terraform_data.certificate["shop"] input.crt': "regression",
      [`${server("blog")} input`]: "regression",
    },
  });
  expect(await check(secrets(current, "<html>502</html>"))).toMatchObject({
    status: 1,
    verdicts: { "terraform_data.bundle input": "regression" },
  });

  const renamed = await check({ "main.tf": main({ name: "trust" }) });
  expect(renamed).toMatchObject({
    status: 1,
    verdicts: { "terraform_data.trust input": "recreated" },
    kinds: ["recreated"],
  });
  expect(renamed.advice).toContain("`from = terraform_data.bundle` and `to = terraform_data.trust`");
  const moved = "moved {\n  from = terraform_data.bundle\n  to = terraform_data.trust\n}";
  expect(await check({ "main.tf": main({ name: "trust", extra: moved }) })).toMatchObject({ status: 0, kinds: [] });

  expect(await check({}, `-replace=${server("shop")}`)).toMatchObject({ status: 1, kinds: ["recreated"] });
});
