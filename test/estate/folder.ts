import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { parse } from "yaml";
import { scratch, writeFiles } from "../support/cli.ts";
import { pems } from "../support/pki.ts";
import { inProcess } from "../support/project.ts";
import { issuing } from "./messy.ts";

const STORES = "# Our secrets.\nstores:\n  store: { type: file, root: store, settleSeconds: 0 } # on this disk\n";

export const whole = (leaf) => pems(leaf, issuing) + leaf.keyPem;

/** A file store with these secrets. Once `init` has run, commands use the config that it printed. */
export function folderOf(files, stores = STORES) {
  const folder = scratch({ "stores.yaml": stores });
  const path = (name) => join(folder, name);
  let config = path("stores.yaml");
  const self = {
    path,
    put: (more) => writeFiles(path("store"), more),
    read: (name) => readFileSync(path(`store/${name}`)),
    run: (command, ...args) => inProcess(command, "-c", config, ...args),
    editConfig: (edit) => writeFileSync(config, edit(readFileSync(config, "utf8"))),
    /** The rows of a scan, by the secret's name. */
    async rows(...args) {
      const { secrets } = JSON.parse((await self.run("scan", "--json", ...args)).stdout);
      return Object.fromEntries(secrets.map((row) => [row.secret.replace("store:", ""), row]));
    },
    /** Saves the config in another folder, and checks that its first pass has nothing to do. */
    async init(...args) {
      const { status, stdout, stderr } = await self.run("init", ...args);
      expect(status, stdout + stderr).toBe(0);
      config = join(scratch({ "certcanon.yaml": stdout }), "certcanon.yaml");
      const pass = await self.run("sync");
      expect(pass.events("pass"), pass.stdout).toMatchObject([{ written: 0, refused: 0, failed: 0 }]);
      return { text: stdout, syncs: parse(stdout).syncs };
    },
  };
  self.put(files);
  return self;
}
