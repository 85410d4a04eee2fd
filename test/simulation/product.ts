// Starts the real daemon and the real commands, and reaches them as a user would.
import { Writable } from "node:stream";
import { main } from "../../src/cli/program.ts";
import { loadConfig } from "../../src/config/load.ts";
import { startDaemon as startRealDaemon } from "../../src/daemon/daemon.ts";
import { toLogRecord } from "../../src/report/log-record.ts";
import { requestToDaemon } from "./runtime/network.ts";

process.env.JOB_TOKEN = "the-token-of-the-rotation-job";

/** What every simulated config has, so that a rotation job can ask for a run. */
export const WEBHOOKS = { job: { type: "token", secret: "env:JOB_TOKEN" } };

/** `onLine` gets each log line, at debug level, and `onResult` each run's result. */
export async function startDaemon(file, { shard, onLine, onResult }) {
  let port = 0;
  function emit(event) {
    const line = toLogRecord(event);
    if (line) onLine(line);
    if (event.type === "started") port = event.port;
    if (event.type === "finished") onResult(event.result);
  }
  const daemon = await startRealDaemon({ config: await loadConfig(file), log: { emit }, shard });
  const headers = { authorization: `Bearer ${process.env.JOB_TOKEN}` };
  return {
    ...daemon,
    webhook: (json) => requestToDaemon(port, { method: "POST", path: "/hooks/job?wait=true", headers }, json),
    metrics: async () => (await requestToDaemon(port, { path: "/metrics" })).body,
  };
}

/** Gives the command's exit status. What it prints to standard error arrives as a line with the event `stderr`. */
export function runCommand(argv, onLine) {
  const linesTo = (take) =>
    new Writable({
      write(chunk, _encoding, done) {
        for (const line of `${chunk}`.split("\n").filter(Boolean)) take(line);
        done();
      },
    });
  const stdout = linesTo((line) => onLine(JSON.parse(line)));
  const stderr = linesTo((msg) => onLine({ level: "error", event: "stderr", code: msg.match(/^(\w+): /)?.[1], msg }));
  return main(["node", "certcanon", ...argv], { stdout, stderr });
}
