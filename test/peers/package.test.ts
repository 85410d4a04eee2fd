import { cpSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { run, scratch } from "../support/cli.ts";
import { fakeAws } from "../support/fakes/aws.ts";
import { fakeAzure } from "../support/fakes/azure.ts";
import { fakeGcp } from "../support/fakes/gcp.ts";
import { MAJORS, usingNode } from "./node-versions.ts";

const fixture = (name) => readFileSync(join("test/fixtures/forms", name));

// The variables of the `npm run` that started the tests would point npm back at this checkout.
const OUTSIDE = { npm_config_local_prefix: undefined, npm_config_prefer_offline: "true" };

async function succeed(program, args, cwd, env = {}) {
  const { status, stdout, stderr } = await run(program, args, { cwd, env: { ...OUTSIDE, ...env } });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

/** A new repository with the checkout's files as they are now, committed or not, and no build or dependency. */
async function freshRepository() {
  const folder = scratch();
  const paths = await succeed("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], ".");
  for (const path of paths.split("\0").filter(existsSync)) cpSync(path, join(folder, path));
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.test", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "--message=Copy"]])
    await succeed("git", args, folder);
  return folder;
}

function expectNoTestsOrKeys(installed) {
  const files = readdirSync(installed, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name).slice(installed.length + 1))
    .filter((path) => !path.startsWith("node_modules/"));
  const SHIPPED =
    /^(LICENSE|README\.md|CHANGELOG\.md|package\.json|dist\/(.+\.js|THIRD-PARTY-LICENSES\.txt)|config\/(certcanon\.schema\.json|schemas\/.+\.json|examples\/.+\.yaml))$/;
  expect(files).toContain("dist/main.js");
  expect(files.filter((path) => !SHIPPED.test(path) || path.includes(".test."))).toEqual([]);
  const containsKey = (path) => /PRIVATE KEY-----\s+[\w+/]{40}/.test(readFileSync(join(installed, path), "utf8"));
  expect(files.filter(containsKey)).toEqual([]);
}

/** A version range would take a later SDK that needs a later Node, so an install must bring the locked versions. */
function expectLockedDependencies(installed) {
  const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
  const locked = Object.entries(packages).filter(([path, { dev }]) => path && !dev);
  const versionAt = (path) => JSON.parse(readFileSync(join(installed, path, "package.json"), "utf8")).version;
  expect(locked.map(([path]) => [path, versionAt(path)])).toEqual(locked.map(([path, { version }]) => [path, version]));

  const bytesOnDisk = readdirSync(installed, { recursive: true })
    .map((path) => statSync(join(installed, path)).blocks * 512)
    .reduce((sum, bytes) => sum + bytes);
  expect(bytesOnDisk).toBeLessThan(160e6);
}

/** A PFX goes to every cloud, so that the libraries that are loaded on demand must be there too. */
async function expectToSync(bin) {
  const clouds = { aws: await fakeAws(), gcp: await fakeGcp(), azure: await fakeAzure() };
  for (const { stop } of Object.values(clouds)) onTestFinished(() => stop());
  const stores = Object.fromEntries(Object.entries(clouds).map(([name, { config }]) => [name, config]));
  const to = Object.keys(clouds).map((name) => ({ secret: `${name}:shop`, format: "fullchain" }));
  const config = {
    stores: { ...stores, drops: { type: "file", root: "drops", settleSeconds: 0 } },
    syncs: [{ name: "shop", from: "drops:shop.p12", passwords: "env:PASSWORD", to }],
  };
  const folder = scratch({ "certcanon.yaml": JSON.stringify(config), "drops/shop.p12": fixture("pkcs12/rc2-40.p12") });

  for (const major of MAJORS) {
    for (const cloud of Object.values(clouds)) cloud.reset();
    await succeed(bin, ["sync", "-c", "certcanon.yaml"], folder, { ...(await usingNode(major)), PASSWORD: "secret" });
    for (const cloud of Object.values(clouds)) {
      expect(cloud.versions("shop")).toEqual([`${fixture("rsa.crt")}${fixture("issuing.crt")}`]);
    }
  }
}

async function expectTarballToWork(tarball) {
  const prefix = scratch();
  await succeed("npm", ["install", "--global", `--prefix=${prefix}`, tarball], prefix);
  expectNoTestsOrKeys(join(prefix, "lib/node_modules/certcanon"));
  expectLockedDependencies(join(prefix, "lib/node_modules/certcanon"));
  await expectToSync(join(prefix, "bin/certcanon"));
}

test("every locked dependency runs on the oldest Node that `engines` names", async () => {
  const { engines } = JSON.parse(readFileSync("package.json", "utf8"));
  const rejecting = async (version) => {
    const selector = `.prod:attr(engines, [node]):not(:semver(${version}, :attr(engines, [node])))`;
    const found = await succeed("npm", ["query", "--package-lock-only", selector], ".");
    return JSON.parse(found).map(({ name }) => name);
  };
  expect(await rejecting(`${engines.node.replace(">=", "")}.0`)).toEqual([]);
  expect(await rejecting("16.0.0")).toContain("@aws-sdk/client-secrets-manager");
});

test("a checkout packs, installs globally and syncs", async () => {
  const repository = await freshRepository();
  const tarball = await succeed("npm", ["pack", "--silent"], repository);
  await expectTarballToWork(join(repository, tarball.trim()));
});

test("a git URL installs into a project and syncs", async () => {
  const project = scratch({ "package.json": "{}" });
  await succeed("npm", ["install", `git+file://${await freshRepository()}`], project);
  expectNoTestsOrKeys(join(project, "node_modules/certcanon"));
  expectLockedDependencies(join(project, "node_modules/certcanon"));
  await expectToSync(join(project, "node_modules/.bin/certcanon"));
});

// In one step, npm runs two installs in the same global folder at once, and they remove each other's files.
test("a global install from git fails with the command that works", async () => {
  const folder = scratch();
  const url = `git+file://${await freshRepository()}`;
  const { status, stderr } = await run("npm", ["install", "--global", `--prefix=${folder}`, url], {
    cwd: folder,
    env: OUTSIDE,
  });
  expect(status).not.toBe(0);
  const [, pack] = stderr.match(/Run: npm install -g "\.\/\$\((.+)\)"/);
  const tarball = await succeed("sh", ["-c", pack], folder);
  await expectTarballToWork(join(folder, tarball.trim()));
});
