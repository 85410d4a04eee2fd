import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { scratch } from "../../support/cli.ts";
import { peer } from "../support/programs.ts";

/** Each run of base64 or hex in `bytes`, decoded from every offset at which a value could start. */
function* decodings(bytes) {
  const text = bytes.toString("latin1").replace(/\\+[rn]|\s/g, "");
  for (const [run] of text.matchAll(/[A-Za-z0-9+/_-]{60,}/g)) {
    for (const offset of [0, 1, 2, 3]) yield Buffer.from(run.slice(offset), "base64");
  }
  for (const [run] of text.matchAll(/[0-9a-f]{60,}/gi)) {
    for (const offset of [0, 1]) yield Buffer.from(run.slice(offset), "hex");
  }
}

function holds(bytes, needle, depth = 3) {
  if (bytes.includes(needle)) return true;
  return depth > 0 && [...decodings(bytes)].some((decoded) => holds(decoded, needle, depth - 1));
}

/** The state, its backup and each entry of the saved plan, which is a zip. */
async function savedFiles(folder) {
  const plan = scratch();
  const unzip = await peer("python", ["-m", "zipfile", "-e", join(folder, "saved.plan"), plan]);
  expect(unzip.status, unzip.stderr).toBe(0);
  const states = readdirSync(folder).filter((name) => name.includes(".tfstate"));
  const entries = readdirSync(plan, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return [
    ...states.map((name) => ({ name, path: join(folder, name) })),
    ...entries.map(({ name, parentPath }) => ({ name: `saved.plan/${name}`, path: join(parentPath, name) })),
  ];
}

/** The files that Terraform saved with the key of one of `sites` in them: its private number, whatever wraps it. */
export async function filesWithKey({ folder }, ...sites) {
  const needles = sites.map(({ key }) => Buffer.from(key.export({ format: "jwk" }).d, "base64url"));
  const files = await savedFiles(folder);
  return files
    .filter(({ path }) => needles.some((needle) => holds(readFileSync(path), needle)))
    .map(({ name }) => name)
    .sort();
}

/** A resource that writes an ephemeral key to `sent.key`, and the planned certificate to `sent.crt`. */
export const consumerOf = (module) => `
  resource "terraform_data" "consumer" {
    triggers_replace = ${module}.key_version
    input            = ${module}.certificate
    provisioner "local-exec" {
      command     = "printf %s \\"$KEY\\" > sent.key; printf %s \\"$CRT\\" > sent.crt"
      environment = { KEY = ${module}.private_key, CRT = self.input }
    }
  }`;
