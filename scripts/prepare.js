// npm runs this before it packs a checkout or installs from one. A global install brings no build tools with it.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

const { npm_config_global, npm_config_install_links, _PACOTE_NO_PREPARE_: gitUrls } = process.env;
if (gitUrls && npm_config_global === "true" && npm_config_install_links !== "true") {
  // npm would link the global package to a temporary clone, and then delete the clone.
  const url = gitUrls.split("\n").at(-1);
  // The command is there to be pasted, so a URL with a password, or one that a shell would interpret, is left out.
  const shown = /^[\w+]+:\/\/(\w+@)?[\w.:/#~-]+$/.test(url) ? url : "URL";
  console.error(
    `npm cannot install a git URL globally in one step. Run: npm install -g "./$(npm pack --silent '${shown}')"`,
  );
  process.exit(1);
}

// Standard output belongs to `npm pack`, and its --dry-run must not reach the install.
const env = { ...process.env, npm_config_global: "false", npm_config_dry_run: "false" };
const run = (command) => execSync(command, { env, stdio: ["ignore", 2, 2] });

if (!existsSync("node_modules/esbuild")) run("npm ci --include=dev --ignore-scripts");
run("npm run --silent build");
