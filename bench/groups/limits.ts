// Input past a limit must be refused within 5 s and 250 MB.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join, resolve } from "node:path";
import { makeDrops, put, scratch } from "../fleet.ts";
import { MAIN, withDaemon } from "../processes.ts";
import { ms, report } from "../report.ts";

const MIB = 2 ** 20;
const CONFIGS = {
  "1 MB of [": "[".repeat(1e6),
  "50 MB": "#".repeat(5e7),
  "a million empty lists": `[${"[],".repeat(1e6)}]`,
};
const SIGNED = "webhook-id: 1\r\nwebhook-timestamp: 1\r\nwebhook-signature: v1,AA\r\n";
const post = (hook, headers = "") =>
  Buffer.from(
    `POST /hooks/${hook} HTTP/1.1\r\nHost: x\r\n${headers}Content-Length: ${MIB}\r\n\r\n${" ".repeat(MIB - 1)}`,
  );

function judge(input, time, kib) {
  const mb = (kib * 1024) / 1e6;
  report(`refusing ${input}`, `${ms(time)}, ${mb.toFixed(0)} MB`, "under 5 s and 250 MB", time < 5000 && mb < 250);
}

export async function run() {
  for (const [name, text] of Object.entries(CONFIGS)) {
    put(scratch, "limits/large.yaml", text);
    const args = [
      "--require",
      resolve("bench/report-usage.cjs"),
      MAIN,
      "validate",
      "-c",
      join(scratch, "limits/large.yaml"),
    ];
    const startedAt = performance.now();
    const { status, stderr } = spawnSync(process.execPath, args, { encoding: "utf8", env: {} });
    if (status !== 2) throw new Error(`a config of ${name} was not refused: ${stderr}`);
    judge(`a config of ${name}`, performance.now() - startedAt, stderr.match(/^peak (\d+)$/m)[1]);
  }
  await slowClients("500 unfinished bodies of 1 MiB with no token", 500, post("job"));
  await slowClients("500 such bodies with a wrong signature", 500, post("signed", SIGNED));
  await slowClients(
    "3,000 connections with unfinished headers",
    3000,
    `GET /healthz HTTP/1.1\r\nX: ${"x".repeat(15_000)}`,
  );
}

/** Each client sends its text and then waits. The time is the longest that any of them stayed connected. */
function slowClients(input, count, text) {
  const folder = join(scratch, "limits");
  const config = JSON.parse(readFileSync(makeDrops(folder, 1), "utf8"));
  config.webhooks.signed = { type: "standard", secret: "env:KEY" };
  put(folder, "signed.yaml", JSON.stringify(config));
  const measure = async ({ pid, url, next, webhook }) => {
    await next("pass", "start");
    const connected = () =>
      new Promise((closed) => {
        let openedAt = performance.now();
        const socket = connect(new URL(url).port, "127.0.0.1", () => {
          openedAt = performance.now();
          socket.write(text);
        });
        socket.on("error", () => {}).on("close", () => closed(performance.now() - openedAt));
        socket.resume();
      });
    const times = await Promise.all(Array.from({ length: count }, connected));
    if ((await webhook())[0].outcome !== "unchanged") throw new Error("the daemon no longer works");
    judge(input, Math.max(...times), readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/)[1]);
  };
  return withDaemon(join(folder, "signed.yaml"), measure, { KEY: `whsec_${btoa("k".repeat(32))}` });
}
