import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { eventually } from "../support/daemon.ts";
import { drops, estate, first, shell } from "./estate.ts";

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

test("its output is bounded, and logged as text", async () => {
  const { lines } = await estate({ notify: [shell("yes | head -c 3000000; printf '\\033[2Jdone'")] }).pass();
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
  const site = estate({ notify: [shell("trap '' TERM; sleep 600 & echo $! > pid; wait", { timeoutSeconds: 0.5 })] });
  expect((await site.pass()).warnings[0].msg).toContain("did not end in time");
  await eventually(() => expect(isRunning(site.read("pid"))).toBe(false));
});

test("a server that it starts lives on, and is not waited for", async () => {
  const site = estate({ notify: [shell("sleep 600 & echo $! > pid")] });
  const { warnings } = await site.pass();
  const wasRunning = isRunning(site.read("pid"));
  process.kill(Number(site.read("pid")));
  expect(warnings).toEqual([]);
  expect(wasRunning).toBe(true);
});

test("SIGTERM ends a pass that waits for it, and its children too, and the next pass runs it again", async () => {
  const script = "if [ -e pid ]; then touch again; else sleep 600 & echo $! > pid; wait; fi";
  const site = estate({ notify: [shell(script, { timeoutSeconds: 600 })] });
  const { child, ended } = site.start();
  await eventually(() => expect(site.read("pid")).toMatch(/\d\n/));
  child.kill("SIGTERM");
  await ended;
  await eventually(() => expect(isRunning(site.read("pid"))).toBe(false));
  await site.pass();
  expect(site.read("again")).toBe("");
});

test("a server that it starts can go on printing after certcanon has ended", async () => {
  const server = "until [ -e go ]; do sleep 0.05; done; yes | head -c 200000 && echo b >&2 && touch alive";
  const site = estate({ notify: [shell(`(${server}) &`)] });
  await site.start().ended;
  site.write({ go: "" });
  await eventually(() => expect(site.read("alive")).toBe(""));
});

test("one that hangs costs a pass two deadlines, however many syncs there are", async () => {
  const site = estate({ notify: [shell("echo x >> runs; exec sleep 600", { timeoutSeconds: 0.3 })] }, drops(30));
  await site.pass();
  site.remove("runs");
  await site.pass();
  expect(site.runs().length).toBeLessThanOrEqual(2);
  expect(site.owed()).toHaveLength(30);
});

test("one that hangs for one sync still runs for the others", async () => {
  const script = 'if [ "$CERTCANON_SYNC" = site-0 ]; then exec sleep 600; fi; echo x >> runs';
  const site = estate({ notify: [shell(script, { timeoutSeconds: 1 })] }, drops(5));
  await site.pass();
  expect(site.runs()).toHaveLength(4);
});
