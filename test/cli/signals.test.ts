import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { MAIN, scratch } from "../support/cli.ts";
import { startDaemon } from "../support/daemon.ts";
import { combined, project, site } from "../support/project.ts";

test("SIGTERM ends a sync after its writes in flight, which it counts, and the next pass does the rest", async () => {
  const drop = combined(site());
  const drops = Object.fromEntries(Array.from({ length: 200 }, (_, number) => [`drops/${number}/site.pem`, drop]));
  const fleet = project({ name: "site-{name}", from: ["drops:{name}"], to: [{ secret: "store:{name}" }] }, drops);
  const child = spawn(process.execPath, [MAIN, "sync", "-c", fleet.config]);
  const lines = [];
  createInterface(child.stdout)
    .on("line", (line) => lines.push(JSON.parse(line)))
    .once("line", () => child.kill("SIGTERM"));
  const [status] = await once(child, "close");

  const written = lines.filter(({ event }) => event === "written").length;
  expect(lines.at(-1)).toMatchObject({ event: "stopped", msg: expect.stringContaining(`after ${written} of 200`) });
  expect(status).toBe(1);
  expect((await fleet.run("sync")).events("pass")).toMatchObject([{ written: 200 - written, unchanged: written }]);
});

test("SIGHUP does not end a daemon that is still loading its code", async () => {
  // A loader hook sends the signal when the daemon first imports node-cron, which is before `run` begins.
  const hook = `export function resolve(specifier, context, next) {
    if (specifier === "node-cron") process.kill(process.pid, "SIGHUP");
    return next(specifier, context);
  }`;
  const preload = 'import { register } from "node:module"; register("./hook.mjs", import.meta.url);';
  const folder = scratch({ "hook.mjs": hook, "preload.mjs": preload, "drops/shop/site.pem": combined(site()) });
  const daemon = await startDaemon({}, { folder, env: { NODE_OPTIONS: `--import ${folder}/preload.mjs` } });
  expect(daemon.events("written")).toHaveLength(1);
});
