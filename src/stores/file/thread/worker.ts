// The program of a file store's thread. It makes every file call itself, so none of them takes one of libuv's threads.
import { fsyncSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import type { WatchListener } from "../../store.ts";
import type { Skip } from "../listing.ts";
import { type ArgumentsOf, isReadOnly, localRunner, type OperationName } from "../operations.ts";
import { packError, type Reply, type Request, RUNNING, restoreBuffers, type ThreadData, VERDICT } from "./messages.ts";

/** On a slow file system replies go out as they come, which also shows that the thread is not stuck. */
const LONGEST_DELAY_MS = 5;
const MOST_VERDICTS = 100_000;

const { options, verdict, running } = workerData as ThreadData;
const runner = localRunner(options, fsyncSync);
const watches = new Map<number, () => void>();
const verdicts = new Map<string, boolean>();

const send = (...replies: Reply[]) => parentPort?.postMessage(replies);

class RemoteListener implements WatchListener {
  readonly #id: number;

  constructor(id: number) {
    this.#id = id;
  }

  onChange(): void {
    send({ type: "changed", id: this.#id });
  }

  onError(message: string): void {
    send({ type: "watchFailed", id: this.#id, message });
  }
}

Atomics.store(running, 0, RUNNING.nothing);

parentPort?.on("message", async (requests: Request[]) => {
  const replies: Reply[] = [];
  let sentAt = performance.now();
  for (const request of requests) {
    Atomics.store(running, 0, request.id);
    const reply = await handle(request);
    Atomics.store(running, 0, RUNNING.nothing);
    if (reply) replies.push(reply);
    // If a later request hangs, those with no reply are run again, which a write must not be.
    const mayWait = request.type !== "run" || isReadOnly(request.operation);
    if (mayWait && performance.now() - sentAt < LONGEST_DELAY_MS) continue;
    send(...replies.splice(0));
    sentAt = performance.now();
  }
  send(...replies, { type: "idle" });
});

async function handle(request: Request): Promise<Reply | undefined> {
  const { id } = request;
  if (request.type === "unwatch") {
    watches.get(id)?.();
    watches.delete(id);
    return { type: "unwatched", id };
  }
  const skip = request.skipId === undefined ? undefined : remoteSkip(id, request.skipId);
  if (request.type === "watch") {
    const { name, patternDepth } = request;
    watches.set(id, runner.watch({ name, patternDepth, skip }, new RemoteListener(id)));
    return undefined;
  }
  try {
    const args = request.args.map(restoreBuffers);
    if (skip) args.push(skip);
    return { type: "result", id, result: await runner.run(request.operation, ...(args as ArgumentsOf<OperationName>)) };
  } catch (error) {
    return { type: "error", id, error: packError(error) };
  }
}

/** Asks the main thread once about each path, and waits for the answer. */
function remoteSkip(id: number, skipId: number): Skip {
  return (path) => {
    const key = `${skipId}/${path}`;
    const known = verdicts.get(key);
    if (known !== undefined) return known;

    Atomics.store(verdict, 0, VERDICT.pending);
    send({ type: "ask", id, path });
    // A notice for the previous question can come late, so a wake-up alone is no answer.
    while (Atomics.load(verdict, 0) === VERDICT.pending) Atomics.wait(verdict, 0, VERDICT.pending);
    const isSkipped = Atomics.load(verdict, 0) === VERDICT.skip;
    if (verdicts.size >= MOST_VERDICTS) verdicts.clear();
    verdicts.set(key, isSkipped);
    return isSkipped;
  };
}
