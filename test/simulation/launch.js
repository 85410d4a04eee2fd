// Bundles the simulation, and runs its jobs in processes of their own, since it replaces timers and the network.
import { execFile } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** The cloud SDKs would cost several times as much as all the rest. The stores' own tests run them. */
const STAND_INS = {
  "@aws-sdk/client-acm": here("runtime/aws-sdk.ts"),
  "@aws-sdk/client-resource-groups-tagging-api": here("runtime/aws-sdk.ts"),
  "@aws-sdk/client-secrets-manager": here("runtime/aws-sdk.ts"),
  "@azure/keyvault-certificates": here("runtime/azure-certificates-sdk.ts"),
  "@google-cloud/certificate-manager": here("runtime/gcp-certificates-sdk.ts"),
  "@azure/keyvault-secrets": here("runtime/azure-sdk.ts"),
  "@google-cloud/secret-manager": here("runtime/gcp-sdk.ts"),
  "prom-client": here("runtime/prom-client.ts"),
};

/** The only modules of the product that are replaced. Each stand-in says why. */
const OWN_STAND_INS = {
  [here("../../src/stores/registry.ts")]: here("runtime/store-registry.ts"),
  [here("../../src/daemon/cron.ts")]: here("runtime/cron.ts"),
  [here("../../src/stores/file/thread/runner.ts")]: here("runtime/file-thread.ts"),
};

const replaceOwnModules = {
  name: "stand-ins",
  setup({ onResolve }) {
    onResolve({ filter: /(registry|cron|runner)\.ts$/ }, ({ path, resolveDir, importer }) => {
      const standIn = OWN_STAND_INS[resolve(resolveDir, path)];
      return standIn && standIn !== importer ? { path: standIn } : undefined;
    });
  },
};

/** A request for a CPU profile is passed on to the processes that do the work. */
const NODE_OPTIONS = process.execArgv.filter((option) => option.startsWith("--cpu-prof"));

/** Gives `run(job, options)`, for the jobs of main.ts, and `close()`. */
export async function buildSimulation() {
  const folder = mkdtempSync(join(tmpdir(), "certcanon-simulate-"));
  const outfile = join(folder, "main.mjs");
  symlinkSync(here("../../node_modules"), join(folder, "node_modules"));
  // The CLI reads its version from there.
  copyFileSync(here("../../package.json"), join(folder, "package.json"));
  const settings = { bundle: true, format: "esm", platform: "node", packages: "external", logLevel: "error" };
  await build({ ...settings, entryPoints: [here("main.ts")], alias: STAND_INS, plugins: [replaceOwnModules], outfile });

  // It gets none of the caller's credentials or proxies, and whatever it leaves behind is in the folder.
  const env = { TMPDIR: folder, METADATA_SERVER_DETECTION: "none" };
  return {
    async run(job, options = {}) {
      const command = [...NODE_OPTIONS, outfile, JSON.stringify({ job, ...options })];
      const running = promisify(execFile)(process.execPath, command, { env, maxBuffer: Infinity });
      const { stdout } = await running.catch(({ stderr }) => Promise.reject(new Error(stderr)));
      return JSON.parse(stdout);
    },
    close: () => rmSync(folder, { recursive: true, force: true }),
  };
}
