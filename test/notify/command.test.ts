import { readFileSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually } from "../support/daemon.ts";
import { estate, first } from "./estate.ts";

const shell = (script, options = {}) => [{ type: "command", run: ["sh", "-c", script], ...options }];
const SPLIT = {
  name: "shop",
  from: "drops:shop",
  to: [{ secret: "out:a" }, { secret: "out:blocked/b" }],
};

function isRunning(pid) {
  try {
    return !/^\d+ \(.*\) Z/.test(readFileSync(`/proc/${Number(pid)}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test("it runs in the config's folder with its arguments as they are, and none of our variables", async () => {
  const script = "fs.writeFileSync('seen', JSON.stringify({ args: process.argv.slice(1), env: process.env }))";
  const run = [process.execPath, "-e", script, "{name}", "$CERTCANON_SYNC; *"];
  const site = estate({ notify: [{ type: "command", run }] }, { "drops/$(a b)/site.pem": first.drop });
  await site.pass();
  const { args, env } = JSON.parse(site.read("seen"));
  expect(args).toEqual(["{name}", "$CERTCANON_SYNC; *"]);
  expect(env).toMatchObject({ CERTCANON_SYNC: "$(a b)", CERTCANON_EVENT: "written", PATH: process.env.PATH });
  expect(Object.keys(env).join()).not.toMatch(/AWS|TOKEN|KEY|KUBE/);
});

test("it runs once for a sync, and only when every destination is written, in this pass or a later one", async () => {
  const site = estate({ notify: shell("cat out/a out/blocked/b >> runs"), syncs: [SPLIT], outbox: "out:outbox" });
  site.write({ "out/blocked": "a file where a folder is needed" });
  const { written, warnings } = await site.pass();
  expect(written).toBe(1);
  expect(warnings[0].msg).toContain("until every destination");
  await site.pass();
  expect(site.read("runs")).toBeUndefined();

  rmSync(join(realpathSync(site.folder), "out/blocked"));
  await site.pass();
  await site.pass();
  expect(site.read("runs")).toBe(first.json + first.json);
});

test("its output is bounded, and logged as text", async () => {
  const { lines } = await estate({ notify: shell("yes | head -c 3000000; printf '\\033[2Jdone'") }).pass();
  const { output } = lines.find(({ event }) => event === "notified");
  expect(output).toHaveLength(2000);
  expect(output).toMatch(/\\u\{1b\}\[2Jdone$/);
});

test.each([
  [["sh", "-c", "echo x >> runs; echo no such unit >&2; exit 5"], "sh exited with status 5. It printed: no such unit"],
  [["./missing"], "./missing cannot be started: there is no such file"],
])("%j is a warning, and fails no sync", async (run, message) => {
  const site = estate({ notify: [{ type: "command", run }] });
  const { written, warnings } = await site.pass();
  expect(written).toBe(1);
  expect(warnings).toMatchObject([{ sync: "shop", msg: expect.stringContaining(message) }]);
});

test("at its deadline its children end with it", async () => {
  const site = estate({ notify: shell("trap '' TERM; sleep 600 & echo $! > pid; wait", { timeoutSeconds: 1 }) });
  expect((await site.pass()).warnings[0].msg).toContain("did not end in time");
  await eventually(() => expect(isRunning(site.read("pid"))).toBe(false));
});

test("a server that it starts lives on, and is not waited for", async () => {
  const site = estate({ notify: shell("sleep 600 & echo $! > pid") });
  const { warnings } = await site.pass();
  const wasRunning = isRunning(site.read("pid"));
  process.kill(Number(site.read("pid")));
  expect(warnings).toEqual([]);
  expect(wasRunning).toBe(true);
});

test("SIGTERM ends a pass that waits for it, and its children too, and the next pass runs it again", async () => {
  const script = "if [ -e pid ]; then touch again; else sleep 600 & echo $! > pid; wait; fi";
  const site = estate({ notify: shell(script, { timeoutSeconds: 600 }), outbox: "out:outbox" });
  const { child, ended } = site.start();
  await eventually(() => expect(site.read("pid")).toMatch(/\d\n/));
  child.kill("SIGTERM");
  await ended;
  await eventually(() => expect(isRunning(site.read("pid"))).toBe(false));
  await site.pass();
  expect(site.read("again")).toBe("");
});
