import { setImmediate as nextTurn } from "node:timers/promises";
import type { Worker } from "node:worker_threads";
import { describeUnexpected } from "../../../model/errors.ts";
import type { WatchListener, WatchTarget } from "../../store.ts";
import { Failure } from "../../transport/failure.ts";
import type { FileOptions } from "../definition.ts";
import type { Skip } from "../listing.ts";
import type { ArgumentsOf, OperationName, ResultOf, Runner } from "../operations.ts";
import { type Reply, type Request, restoreBuffers, unpackError, VERDICT } from "./messages.ts";
import { startWorker } from "./start.ts";

/** A message costs more than most requests do. This is half of the usual `concurrency`, so both threads have work. */
const BATCH_SIZE = 8;

interface Call {
  resolve(result: never): void;
  reject(error: Error): void;
}

/**
 * Works on a thread of its own, so that a slow or hung file system holds up this store and nothing else.
 */
export class ThreadRunner implements Runner {
  readonly #options: FileOptions;
  readonly #verdict = new Int32Array(new SharedArrayBuffer(4));
  readonly #calls = new Map<number, Call>();
  readonly #watches = new Map<number, { request: Request; listener: WatchListener }>();
  /** By request, for as long as the thread may ask about it. */
  readonly #skips = new Map<number, Skip>();
  readonly #skipIds = new WeakMap<Skip, number>();
  #queue: Request[] = [];
  #lastId = 0;
  #worker?: Worker;
  #state: "idle" | "busy" | "stuck" | "closed" = "idle";
  #deadline?: NodeJS.Timeout;
  #isGathering = false;

  constructor(options: FileOptions) {
    this.#options = options;
  }

  run<Name extends OperationName>(operation: Name, ...given: ArgumentsOf<Name>): Promise<ResultOf<Name>> {
    if (this.#state === "closed") return Promise.reject(new Failure("unreachable", "the store was closed."));
    // Without this, each of a thousand syncs would wait for its own deadline.
    if (this.#state === "stuck") return Promise.reject(new Failure("unreachable", this.#whyStuck()));
    const id = ++this.#lastId;
    const args: unknown[] = given;
    const skip = typeof args.at(-1) === "function" ? (args.pop() as Skip) : undefined;
    return new Promise((resolve, reject) => {
      this.#calls.set(id, { resolve, reject });
      this.#send({ type: "run", id, skipId: this.#register(id, skip), operation, args });
    });
  }

  /** Requests are handled in order, so the watch is in place before any later read. */
  watch({ name, patternDepth, skip }: WatchTarget, listener: WatchListener): () => void {
    const id = ++this.#lastId;
    const request: Request = { type: "watch", id, skipId: this.#register(id, skip), name, patternDepth };
    this.#watches.set(id, { request, listener });
    this.#send(request);
    return () => {
      if (this.#watches.delete(id)) this.#send({ type: "unwatch", id });
    };
  }

  async close(): Promise<void> {
    this.#state = "closed";
    clearTimeout(this.#deadline);
    this.#watches.clear();
    this.#failCalls(new Failure("interrupted", "the store was closed."));
    // Not awaited: a thread that is in a system call, be it for a watch, ends only when that returns.
    this.#worker?.terminate();
  }

  #register(id: number, skip?: Skip): number | undefined {
    if (!skip) return undefined;
    this.#skips.set(id, skip);
    if (!this.#skipIds.has(skip)) this.#skipIds.set(skip, id);
    return this.#skipIds.get(skip);
  }

  #send(request: Request): void {
    this.#queue.push(request);
    this.#sendWhenGathered();
  }

  /** A pass starts one sync in each turn of the event loop, so more are awaited until a turn brings none. */
  async #sendWhenGathered(): Promise<void> {
    if (this.#state !== "idle" || this.#isGathering) return;
    this.#isGathering = true;
    let gathered = 0;
    while (gathered < this.#queue.length && this.#queue.length < BATCH_SIZE) {
      gathered = this.#queue.length;
      await nextTurn();
    }
    this.#isGathering = false;
    if (this.#state === "idle" && this.#queue.length) this.#sendQueue();
  }

  #sendQueue(): void {
    this.#worker ??= this.#start();
    this.#worker.postMessage(this.#queue.splice(0));
    this.#state = "busy";
    this.#renewDeadline();
  }

  #start(): Worker {
    const worker = startWorker({ options: this.#options, verdict: this.#verdict });
    worker.on("message", (replies: Reply[]) => this.#receive(replies));
    worker.on("error", (error) => this.#noteCrash(error));
    // The deadline's timer keeps the process alive while there is work.
    worker.unref();
    return worker;
  }

  #receive(replies: Reply[]): void {
    if (this.#state === "closed") return;
    if (this.#state !== "idle") {
      this.#state = "busy";
      this.#renewDeadline();
    }
    for (const reply of replies) this.#handle(reply);
  }

  #handle(reply: Reply): void {
    switch (reply.type) {
      case "result":
        this.#takeCall(reply.id)?.resolve(restoreBuffers(reply.result) as never);
        break;
      case "error":
        this.#takeCall(reply.id)?.reject(unpackError(reply.error));
        break;
      case "ask":
        Atomics.store(this.#verdict, 0, this.#skips.get(reply.id)?.(reply.path) ? VERDICT.skip : VERDICT.keep);
        Atomics.notify(this.#verdict, 0);
        break;
      case "changed":
        this.#watches.get(reply.id)?.listener.onChange();
        break;
      case "watchFailed":
        this.#watches.get(reply.id)?.listener.onError(reply.message);
        break;
      case "unwatched":
        this.#skips.delete(reply.id);
        break;
      case "idle":
        clearTimeout(this.#deadline);
        this.#state = "idle";
        this.#sendWhenGathered();
    }
  }

  #takeCall(id: number): Call | undefined {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    this.#skips.delete(id);
    return call;
  }

  #renewDeadline(): void {
    clearTimeout(this.#deadline);
    const deadline = setTimeout(() => {
      // If it was this thread that was held up, the reply is waiting, and is handled before an immediate.
      setImmediate(() => {
        if (this.#deadline !== deadline || this.#state !== "busy") return;
        this.#state = "stuck";
        this.#failCalls(new Failure("timeout", this.#whyStuck()));
      });
    }, this.#options.timeoutSeconds * 1000);
    this.#deadline = deadline;
  }

  #whyStuck(): string {
    const { root, timeoutSeconds } = this.#options;
    return `the file system at ${root} gave no answer within ${timeoutSeconds} s; check its mount, or raise timeoutSeconds`;
  }

  /** Calls that have not been sent never will be. Watches stay in the queue. */
  #failCalls(failure: Failure): void {
    for (const { reject } of this.#calls.values()) reject(failure);
    this.#calls.clear();
    for (const { type, id } of this.#queue) {
      if (type === "run") this.#skips.delete(id);
    }
    this.#queue = this.#queue.filter(({ type }) => type !== "run");
  }

  /** The next request starts a new thread, and that sets up the watches again. */
  #noteCrash(error: unknown): void {
    if (this.#state === "closed") return;
    const cause = `the thread for ${this.#options.root} failed with ${describeUnexpected(error)}`;
    clearTimeout(this.#deadline);
    this.#failCalls(new Failure("interrupted", `${cause}.`));
    this.#worker = undefined;
    this.#state = "idle";
    this.#queue = [...this.#watches.values()].map(({ request }) => request);
    for (const { listener } of this.#watches.values()) listener.onError(`${cause}. Changes wait for the schedule.`);
  }
}
