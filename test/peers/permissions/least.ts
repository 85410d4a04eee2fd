// Proves a printed policy both ways: a config's work succeeds under it, and fails without any one of its grants.
import { join } from "node:path";
import { expect } from "vitest";
import { scratch, writeFiles } from "../../support/cli.ts";
import { renewals } from "../../support/daemon.ts";
import { inProcess } from "../../support/project.ts";

export const [first, second] = renewals("shop.example.test");
const FILES = { type: "file", settleSeconds: 0 };

export function projectOf(config) {
  const folder = scratch({ "drops/shop/site.pem": first.drop });
  const stores = { drops: { ...FILES, root: "drops" }, out: { ...FILES, root: "out" }, ...config.stores };
  const file = join(folder, "certcanon.yaml");
  writeFiles(folder, { "certcanon.yaml": JSON.stringify({ ...config, stores }) });
  const run = (...args) => inProcess(...args, "-c", file);
  return {
    file,
    run,
    drop: (leaf) => writeFiles(folder, { "drops/shop/site.pem": leaf.drop }),
    async printed(...commands) {
      const { status, stdout, stderr } = await run(
        "permissions",
        "--store",
        "cloud",
        ...commands.flatMap((one) => ["--for", one]),
      );
      expect(status, stderr).toBe(0);
      return stdout;
    },
    /** Throws unless the command ends with this status, and logs no failure and no warning. */
    async must(status, ...args) {
      const result = await run(...args);
      const hasTrouble = /"event":"(failed|warning)"|denied/.test(result.stdout + result.stderr);
      if (result.status !== status || hasTrouble) throw new Error(`${args}: ${result.stdout}${result.stderr}`);
    },
  };
}

/** Every way of using a secret store. Names start with `prefix`. */
export function secretsConfig(cloud, prefix) {
  const name = (rest) => `cloud:${prefix}${rest}`;
  const shared = { allowRaces: true };
  return {
    stores: { cloud },
    syncs: [
      { name: "shop", from: "drops:shop", to: [{ secret: name("shop") }] },
      { name: "fields", from: "drops:shop", to: [{ secret: name("app"), fields: { tls: "combined" }, ...shared }] },
      { name: "own", from: name("own"), to: [{ secret: name("own"), ...shared }] },
      { name: "raw-{name}", from: name("raw-{name}"), to: [{ secret: "out:{name}" }] },
    ],
    notify: [{ type: "command", run: ["true"] }],
    outbox: name("outbox"),
  };
}

/** First writes, renewals, and a bad delivery in place. `put(name, json)` is a job's write. */
export async function secretsWork(project, put) {
  await put("raw-a", first.json);
  await put("own", first.json);
  await project.must(0, "sync");
  project.drop(second);
  await put("raw-a", second.json);
  await put("own", JSON.stringify({ ...JSON.parse(second.json), certificate: second.pem.replaceAll("\n", "\r\n") }));
  await project.must(0, "sync");
  await put("own", first.json);
  await project.must(1, "sync");
  await project.must(0, "sync");
}

export const OPERATOR_WORK = {
  status: [["status"]],
  history: [
    ["history", "--only", "shop"],
    ["history", "--only", "own"],
  ],
  rollback: [
    ["rollback", "--only", "shop"],
    ["rollback", "--only", "fields"],
    ["rollback", "--only", "own"],
  ],
  scan: [["scan"]],
  prune: [["prune", "--keep", "1"]],
};

/** `attempt(grants)` does the work from the start, with just these grants. */
export async function expectLeast(grants, attempt) {
  expect(grants.length).toBeGreaterThan(0);
  await attempt(grants);
  const needless = [];
  for (const grant of grants) {
    const failure = await attempt(grants.filter((other) => other !== grant)).catch((error) => error);
    if (!failure) needless.push(grant);
    else expect(failure.message, JSON.stringify(grant)).toMatch(/denied|grant|may not/i);
  }
  expect(needless).toEqual([]);
}
