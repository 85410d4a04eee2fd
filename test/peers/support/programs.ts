import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { run } from "../../support/cli.ts";

/** Where scripts/install-peers.sh put the programs. */
export const PREFIX = process.env.CERTCANON_PEERS ?? join(homedir(), ".cache/certcanon/peers");

/** Anything that tries to leave this machine meets a closed port. */
export const OFFLINE = {
  PATH: `${PREFIX}/bin:${process.env.PATH}`,
  CHECKPOINT_DISABLE: "1",
  HTTPS_PROXY: "http://127.0.0.1:9",
  HTTP_PROXY: "http://127.0.0.1:9",
  NO_PROXY: "127.0.0.1,localhost",
};

/** Runs an installed program to its end. */
export const peer = (program, args, options = {}) =>
  run(join(PREFIX, "bin", program), args, { ...options, env: { ...OFFLINE, ...options.env } });

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((closed) => server.close(closed));
  return port;
}

/** Starts an installed server and waits until `ready` gives true. Returns the function that stops it. */
export async function serve(program, args, ready, { cwd = undefined } = {}) {
  const child = spawn(join(PREFIX, "bin", program), args, { cwd, env: { ...process.env, ...OFFLINE } });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output = (output + chunk).slice(-4000);
    });
  }
  const exited = once(child, "exit");
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  for (let attempt = 0; attempt < 600 && child.exitCode === null; attempt++) {
    if (await ready().catch(() => false)) return stop;
    await sleep(200);
  }
  await stop();
  throw new Error(`${program} did not start:\n${output}`);
}
