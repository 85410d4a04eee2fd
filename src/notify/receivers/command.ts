import { spawn } from "node:child_process";
import type { Readable } from "node:stream";
import type { OptionsOf } from "../../config/notify.ts";
import { describeFileError } from "../../model/errors.ts";
import { printable } from "../../model/text.ts";
import type { Clock } from "../../system/clock.ts";
import type { Notice } from "../notice.ts";
import { type Receiver, type ReceiverContext, Undelivered } from "../receiver.ts";

/** All that a program gets of our environment. Any other variable could be a credential. */
const PASSED_ON = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "XDG_RUNTIME_DIR"];
const MOST_OUTPUT = 2000;
/** A server that the program started may keep its output open for good. */
const LAST_OUTPUT_MS = 200;

export const command = ({ run }: OptionsOf<"command">, { clock, emit, folder }: ReceiverContext): Receiver => ({
  takes: "sync",
  async deliver(notices, signal) {
    const { sync, event } = (notices[0] as Notice).data;
    const passedOn = Object.fromEntries(PASSED_ON.map((name) => [name, process.env[name]]));
    const env = { ...passedOn, CERTCANON_SYNC: sync, CERTCANON_EVENT: event };
    const { failure, output } = await execute(run, { cwd: folder, env, signal, clock });
    if (failure) throw new Undelivered(`${run[0]} ${failure}.`, { isRejected: true, output });
    const message = `ran ${run[0]}.${output ? ` It printed: ${output}` : ""}`;
    emit({ type: "notified", receiver: "command", sync, message, output: output || undefined });
  },
});

interface Execution {
  cwd: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
  clock: Clock;
}

/** Gives the end of what the program printed, as one line. */
function execute([program = "", ...args]: string[], { cwd, env, signal, clock }: Execution) {
  // Detached, it leads a process group, through which its children can be ended too.
  const child = spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  let failure: string | undefined;
  let cancelWait = () => {};

  function killGroup(): void {
    failure = "did not end in time, and was killed with its children";
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // It has just ended, or runs as another user.
    }
  }
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding("utf8").on("data", (chunk) => {
      output = (output + chunk).slice(-MOST_OUTPUT);
    });
  }

  return new Promise<{ failure?: string; output: string }>((resolve) => {
    function finish(): void {
      cancelWait();
      stopWatching();
      letGoOf(child.stdout);
      letGoOf(child.stderr);
      resolve({ failure, output: printable(output.trim()).slice(-MOST_OUTPUT) });
    }
    function finishSoon(): void {
      cancelWait();
      cancelWait = clock.after(LAST_OUTPUT_MS, finish);
    }
    function onAbort(): void {
      killGroup();
      finishSoon();
    }
    function stopWatching(): void {
      signal.removeEventListener("abort", onAbort);
      process.off("exit", killGroup);
    }
    signal.addEventListener("abort", onAbort);
    process.on("exit", killGroup);
    child.on("error", (error) => {
      failure = `cannot be started: ${describeFileError(error)}`;
      finish();
    });
    child.on("exit", (status, killedBy) => {
      if (status !== 0) failure ??= killedBy ? `was ended by ${killedBy}` : `exited with status ${status}`;
      stopWatching();
      finishSoon();
    });
    child.on("close", finish);
  });
}

/** A server that the program started would die of a broken pipe. `cat` reads the pipe for as long as the server lives. */
function letGoOf(output: Readable | null): void {
  if (!output || output.destroyed) return;
  if (!output.readableEnded) {
    spawn("cat", { cwd: "/", env: { PATH: process.env.PATH }, detached: true, stdio: [output, "ignore", "ignore"] })
      // An image with no `cat` has no shell to start a server in the background either.
      .on("error", () => {})
      .unref();
  }
  output.destroy();
}
