// Reloads the built daemon 1,000 times, each time with another store, sync and destination, and fails if it holds more
// at the end than after 100. It reads /proc, so it needs Linux.
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { rootCertificates } from "node:tls";
import { fileURLToPath } from "node:url";

const MAIN = fileURLToPath(new URL("../dist/main.js", import.meta.url));
const WARM_UP = 100;
const RELOADS = 1000;
const DEADLINE_MS = 900_000;
/** The heap's allowance is for compiled code, and for the hour's record of each destination's writes. */
const MOST_GROWTH = { descriptors: 0, inotifyWatches: 0, threads: 0, heapKiB: 2048 };
/** Runs in the daemon. It waits, so that the stores of the last config have been closed. */
const PROBE = `process.on("SIGUSR2", () => setTimeout(() => {
  gc();
  console.log(JSON.stringify({ event: "memory", ...process.memoryUsage() }));
}, 1000));`;

const folder = mkdtempSync(join(tmpdir(), "certcanon-soak-"));
const configFile = join(folder, "certcanon.yaml");

function configure(round) {
  const drops = `drops/${round}`;
  mkdirSync(join(folder, drops), { recursive: true });
  writeFileSync(join(folder, drops, "ca.pem"), rootCertificates[0]);
  const config = {
    schedule: "0 0 29 2 *",
    server: { port: 0 },
    stores: {
      [`drops${round}`]: { type: "file", root: drops, settleSeconds: 0 },
      out: { type: "file", root: "out" },
    },
    syncs: [{ name: `ca${round}`, kind: "bundle", from: `drops${round}:ca.pem`, to: [{ secret: `out:${round}.pem` }] }],
  };
  writeFileSync(`${configFile}.new`, JSON.stringify(config));
  renameSync(`${configFile}.new`, configFile);
}

configure(0);
const flags = ["--expose-gc", "--import", `data:text/javascript,${encodeURIComponent(PROBE)}`];
const daemon = spawn(process.execPath, [...flags, MAIN, "run", "-c", configFile], {
  stdio: ["ignore", "pipe", "inherit"],
  timeout: DEADLINE_MS,
});
const closed = once(daemon, "close");
const lines = on(createInterface(daemon.stdout), "line", { close: ["close"] });

async function logged(event) {
  for (;;) {
    const { done, value } = await lines.next();
    if (done) throw new Error(`The daemon ended before it logged ${event}.`);
    const line = JSON.parse(value[0]);
    if (line.level === "error") throw new Error(line.msg);
    if (line.event === event) return line;
  }
}

async function measure() {
  daemon.kill("SIGUSR2");
  const { heapUsed, rss } = await logged("memory");
  const proc = `/proc/${daemon.pid}`;
  const descriptors = readdirSync(`${proc}/fdinfo`).map((fd) => readFileSync(`${proc}/fdinfo/${fd}`, "utf8"));
  return {
    descriptors: descriptors.length,
    inotifyWatches: descriptors.flatMap((text) => text.match(/^inotify /gm) ?? []).length,
    threads: readdirSync(`${proc}/task`).length,
    heapKiB: Math.round(heapUsed / 1024),
    rssKiB: Math.round(rss / 1024),
  };
}

try {
  await logged("pass");
  const after = {};
  for (let round = 1; round <= RELOADS; round++) {
    configure(round);
    daemon.kill("SIGHUP");
    await logged("written");
    if (round === WARM_UP || round === RELOADS) after[round] = await measure();
  }
  console.table(after);
  for (const [name, most] of Object.entries(MOST_GROWTH)) {
    const growth = after[RELOADS][name] - after[WARM_UP][name];
    if (growth <= most) continue;
    console.error(`${name} grew by ${growth}, and may grow by ${most}.`);
    process.exitCode = 1;
  }
} finally {
  daemon.kill();
  await closed;
  rmSync(folder, { recursive: true });
}
