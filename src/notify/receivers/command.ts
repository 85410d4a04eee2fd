import { spawn } from "node:child_process";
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

export function command({ run }: OptionsOf<"command">, { clock, emit, folder }: ReceiverContext): Receiver {
  const openedAt = clock.now();
  const ranFor = new Set<string>();

  async function deliver(notices: Notice[], signal: AbortSignal): Promise<void> {
    const [{ data }] = notices as [Notice];
    const { sync = "", event } = data;
    // An earlier process wrote part of the sync. This one wrote the rest, and has run the program for the whole.
    if (event === "written" && ranFor.has(sync) && notices.every(({ at }) => at < openedAt)) return;

    const passedOn = Object.fromEntries(PASSED_ON.map((name) => [name, process.env[name]]));
    const env = { ...passedOn, CERTCANON_SYNC: sync, CERTCANON_EVENT: event };
    const { failure, output } = await execute(run, { cwd: folder, env, signal, clock });
    const printed = output ? ` It printed: ${output}` : "";
    if (failure) throw new Undelivered(`${run[0]} ${failure}.${printed}`, { isFinal: true });
    if (event === "written") ranFor.add(sync);
    const message = `ran ${run[0]}.${printed}`;
    emit({ type: "notified", receiver: "command", sync: data.sync, message, output: output || undefined });
  }
  return { takes: "sync", needsWholeSync: true, deliver };
}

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
      child.stdout?.destroy();
      child.stderr?.destroy();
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
