import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { LogOutput } from "../../src/report/log-output.ts";
import { toLogRecord } from "../../src/report/log-record.ts";
import { MAIN } from "../support/cli.ts";
import { eventually, startDaemon } from "../support/daemon.ts";
import { combined, project, site } from "../support/project.ts";

async function toFullDisk(...args) {
  const full = openSync("/dev/full", "w");
  onTestFinished(() => closeSync(full));
  const child = spawn(process.execPath, [MAIN, ...args], { stdio: ["ignore", full, "pipe"] });
  const [stderr, [status]] = await Promise.all([text(child.stderr), once(child, "close")]);
  return { stderr, status };
}

test.runIf(process.platform === "linux")("a log on a full disk does not tear a split set", async () => {
  const leaf = site();
  const to = ["certificate", "private_key"].map((format) => ({ secret: `store:${format}`, format }));
  const shop = project({ to }).drop(combined(leaf));
  const { stderr, status } = await toFullDisk("sync", "-c", shop.config);
  expect(shop.read("store/private_key")).toBe(leaf.keyPem);
  expect(stderr).toMatch(/^log_dropped: .* lost 3 log lines/);
  expect(status).toBe(0);
});

test.runIf(process.platform === "linux")("a result that cannot be printed is a failure", async () => {
  const { stderr, status } = await toFullDisk("normalize", project().drop(combined(site())).path("drops/shop"));
  expect(stderr).toContain("the disk is full");
  expect(status).toBe(1);
});

test("a daemon whose log nobody reads goes on serving, and stops on SIGTERM", async () => {
  const syncs = Array.from({ length: 200 }, (_, index) => ({
    name: `${"long-name-".repeat(300)}${index}`,
    from: "drops:missing",
    to: [{ secret: `out:${index}` }],
  }));
  const daemon = await startDaemon({ syncs }, { ready: false });
  daemon.child.stdout.pause();
  await eventually(async () => expect((await fetch(`${daemon.url}/readyz`)).status).toBe(200));
  expect(daemon.events("pass"), "the pipe was never full").toEqual([]);
  daemon.child.kill("SIGTERM");
  const [status] = await once(daemon.child, "exit");
  daemon.child.stdout.destroy();
  expect(status).toBe(0);
});

test("the buffer is bounded, and the reader is told what it lost once it reads again", async () => {
  const taken = [];
  let resume = () => {};
  const stuck = new Promise((resolve) => (resume = resolve));
  const stream = new Writable({ write: (chunk, _, done) => stuck.then(() => done(void taken.push(chunk))) });
  const output = new LogOutput(stream, (dropped) => output.write(`dropped ${dropped}\n`));
  const line = `${"x".repeat(1023)}\n`;
  for (let count = 0; count < 5000; count++) output.write(line);
  resume();
  expect(await output.drain()).toBe(0);
  expect(Buffer.concat(taken).toString()).toBe(`${line.repeat(4096)}dropped 904\n`);
});

test("the summary of a prune's dry run does not say that versions were destroyed", () => {
  const counts = { destroyed: 2, disabled: 0, unlabelled: 0, passedOver: 1, failed: 0 };
  expect(toLogRecord({ type: "prune", counts }).msg).toMatch(/^2 destroyed, /);
  expect(toLogRecord({ type: "prune", counts, dryRun: true }).msg).toMatch(/^2 would be destroyed, /);
});
