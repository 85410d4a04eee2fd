import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parseDocument } from "yaml";
import { certcanon, scratch, writeFiles } from "../../support/cli.ts";
import { OFFLINE, PREFIX, peer } from "../support/programs.ts";
import { recordFixture } from "./fixtures.ts";

const MIRROR = join(PREFIX, "plugins");
/** The installed providers are filed under Terraform's default registry, which is not OpenTofu's. */
export const REGISTRY = readdirSync(MIRROR)[0];

// Every command hashes the providers that init installed, over 1 GB for aws. Overrides name the same programs unhashed.
function providerOverrides() {
  const vendor = join(MIRROR, REGISTRY, "hashicorp");
  const onlyChild = (folder) => join(folder, readdirSync(folder)[0]);
  const lines = readdirSync(vendor).map(
    (name) => `"${REGISTRY}/hashicorp/${name}" = "${onlyChild(onlyChild(join(vendor, name)))}"`,
  );
  return `dev_overrides {\n${lines.join("\n")}\n}`;
}

/** Real Terraform in a copy of deploy/terraform, at `path`, with `files` added. `init` installs providers as a user would. */
export async function workspace(path, { files = {}, env = {}, program = "terraform", init = false } = {}) {
  const root = scratch();
  const folder = join(root, path);
  cpSync("deploy/terraform", root, {
    recursive: true,
    filter: (source) => !/\.terraform|\.tfstate|\/(drops|store)$/.test(source),
  });
  const mirror = `filesystem_mirror { path = "${MIRROR}" }`;
  writeFiles(root, { tfrc: `provider_installation {\n${init ? "" : providerOverrides()}\n${mirror}\n}\n` });
  writeFiles(folder, files);

  const settings = { TF_CLI_CONFIG_FILE: join(root, "tfrc"), TF_CLI_ARGS: "-no-color", TF_INPUT: "0", ...env };
  const attempt = (...args) => peer(program, args, { cwd: folder, env: settings });
  const assignments = Object.entries({ ...OFFLINE, ...settings }).map(([name, value]) => `${name}='${value}'`);

  async function terraform(...args) {
    const result = await attempt(...args);
    expect(result.status, result.stderr).toBe(0);
    return result.stdout;
  }

  /** The status of `plan -detailed-exitcode`: 0 for an empty plan, 2 for a diff. It saves the plan. */
  async function plan(...args) {
    const { status, stderr } = await attempt("plan", "-detailed-exitcode", "-out=saved.plan", ...args);
    expect([0, 2], stderr).toContain(status);
    return status;
  }

  /** Pipes the saved plan to `certcanon explain`. `verdicts` maps "ADDRESS ATTRIBUTE" to its verdict. */
  async function explain(fixture = undefined) {
    const input = await terraform("show", "-json", "saved.plan");
    if (fixture) recordFixture(fixture, JSON.parse(input));
    const { status, stdout, stderr } = await certcanon(["explain", "--json", "-"], { input });
    expect(stderr).toBe("");
    const { changes } = JSON.parse(stdout);
    const verdicts = Object.fromEntries(changes.map((each) => [`${each.address} ${each.attribute}`, each.verdict]));
    return { status, verdicts, advice: changes.map((each) => each.advice).join("\n") };
  }

  await terraform(init ? "init" : "get");
  return {
    folder,
    /** This Terraform as a shell command, for a script that inherits no variables. */
    command: `${assignments.join(" ")} ${program}`,
    attempt,
    terraform,
    plan,
    explain,
    apply: (...args) => terraform("apply", "-auto-approve", ...args),
    applySaved: () => terraform("apply", "saved.plan"),
    write: (more) => writeFiles(folder, more),
    read: (name) => readFileSync(join(folder, name), "utf8"),
    /** The attributes of a resource, straight from the state file. */
    state(type, module = undefined) {
      const { resources } = JSON.parse(this.read("terraform.tfstate"));
      return resources.find((each) => each.type === type && (!module || each.module === module)).instances[0]
        .attributes;
    },
  };
}

/** Runs `certcanon sync` on the workspace's shipped config, its stores given `overrides`. Gives the lines of its writes. */
export function syncer(space, overrides = {}, env = {}) {
  const config = parseDocument(space.read("certcanon.yaml"));
  for (const [store, options] of Object.entries(overrides)) {
    for (const [key, value] of Object.entries(options)) config.setIn(["stores", store, key], value);
  }
  space.write({ "certcanon.yaml": config.toString() });

  return async (...args) => {
    const result = await certcanon(["sync", "-c", join(space.folder, "certcanon.yaml"), ...args], { env });
    expect(result.status, result.stdout + result.stderr).toBe(0);
    return result.events("written");
  };
}
