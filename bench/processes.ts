import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export const MAIN = resolve(process.env.CERTCANON_MAIN ?? "dist/main.js");
/** Nothing is inherited, so no SDK can find real credentials. */
const env = {
  HOOK_TOKEN: "bench",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
  AWS_EC2_METADATA_DISABLED: "true",
};

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];

/** Runs Node to its end, and gives its wall time, peak memory and output. */
export async function node(...args) {
  const startedAt = performance.now();
  const child = spawn(process.execPath, ["--require", resolve("bench/report-usage.cjs"), ...args], { env });
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  if (status !== 0) throw new Error(`${args.join(" ")} failed:\n${stdout.slice(-2000)}${stderr}`);
  return { ms: performance.now() - startedAt, mb: (stderr.match(/^peak (\d+)$/m)[1] * 1024) / 1e6, stdout };
}

/** Runs the bare loop over the drops beside a config. */
export const bare = (config, ...args) => node("bench/bare.js", dirname(config), ...args);

export async function idleSync(config, count) {
  const run = await node(MAIN, "sync", "-c", config);
  if (JSON.parse(run.stdout).unchanged !== count) throw new Error(`the pass was not idle: ${run.stdout}`);
  return run;
}

/** Runs the contenders in turns, so that they meet the same noise. Gives each one's median time and highest peak. */
export async function sideBySide(rounds, ...contenders) {
  const runs = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, contender] of contenders.entries()) runs[index].push(await contender());
  }
  return runs.map((own) => ({ ms: median(own.map(({ ms }) => ms)), mb: Math.max(...own.map(({ mb }) => mb)) }));
}

/** Gives `work` a running daemon. */
export async function withDaemon(config, work, moreEnv = {}) {
  const child = spawn(process.execPath, [MAIN, "run", "-c", config], {
    env: { ...env, ...moreEnv },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const lines = on(createInterface(child.stdout), "line");
  async function next(event, trigger = undefined) {
    for (;;) {
      const line = JSON.parse((await lines.next()).value[0]);
      if (line.event === event && (!trigger || line.trigger === trigger)) return line;
    }
  }
  try {
    const url = `http://127.0.0.1:${(await next("started")).port}`;
    async function webhook(body = {}) {
      const request = { method: "POST", headers: { authorization: "Bearer bench" }, body: JSON.stringify(body) };
      return (await (await fetch(`${url}/hooks/job?wait=true`, request)).json()).destinations;
    }
    const residentMb = async () =>
      (await (await fetch(`${url}/metrics`)).text()).match(/^process_resident_memory_bytes (\d+)/m)[1] / 1e6;
    return await work({ pid: child.pid, url, next, webhook, residentMb });
  } finally {
    child.kill();
    await once(child, "close");
  }
}
