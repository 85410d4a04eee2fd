import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Worker } from "node:worker_threads";
import { describeUnexpected } from "../../../model/errors.ts";
import type { WatchListener, WatchTarget } from "../../store.ts";
import { Failure } from "../../transport/failure.ts";
import type { FileOptions } from "../definition.ts";
import type { Skip } from "../listing.ts";
import type { ArgumentsOf, OperationName, ResultOf, Runner } from "../operations.ts";
import { type Reply, type Request, RUNNING, restoreBuffers, unpackError, VERDICT } from "./messages.ts";
import { startWorker } from "./start.ts";

/** A message costs more than most requests do. This is half of the usual `concurrency`, so both threads have work. */
const BATCH_SIZE = 8;

/** Each thread that hangs keeps its memory until its call returns. */
const MOST_HUNG_THREADS = 4;
const ENDING_MS = 2000;

interface Thread {
  worker: Worker;
  verdict: Int32Array;
  running: Int32Array;
}

interface Call {
  request: Request;
  /** The file or folder that it is about. */
  name: unknown;
  resolve(result: never): void;
  reject(error: Error): void;
}

const newCell = () => new Int32Array(new SharedArrayBuffer(4));

/**
 * Works on a thread of its own, so that a hung file system delays no other store. When a call hangs, it alone fails, and
 * a new thread takes over the rest. If that happens too often, every call fails until one of the hung calls returns.
 */
export class ThreadRunner implements Runner {
  readonly #options: FileOptions;
  readonly #calls = new Map<number, Call>();
  readonly #watches = new Map<number, { request: Request; listener: WatchListener }>();
  /** By request, for as long as the thread may ask about it. */
  readonly #skips = new Map<number, Skip>();
  readonly #skipIds = new WeakMap<Skip, number>();
  #queue: Request[] = [];
  #lastId = 0;
  #thread?: Thread;
  /** The threads that were given up, each with the name that it hangs on. */
  readonly #hung = new Map<Thread, unknown>();
  #state: "idle" | "busy" | "closed" = "idle";
  #deadline?: NodeJS.Timeout;
  #isGathering = false;

  constructor(options: FileOptions) {
    this.#options = options;
  }

  run<Name extends OperationName>(operation: Name, ...given: ArgumentsOf<Name>): Promise<ResultOf<Name>> {
    if (this.#state === "closed") return Promise.reject(new Failure("unreachable", "the store was closed."));
    // Without this, each of a thousand syncs would wait for its own deadline.
    const args: unknown[] = given;
    const [name] = args;
    if (this.#isStuck() || [...this.#hung.values()].includes(name)) {
      return Promise.reject(new Failure("unreachable", this.#whyStuck()));
    }
    const id = ++this.#lastId;
    const skip = typeof args.at(-1) === "function" ? (args.pop() as Skip) : undefined;
    return new Promise((resolve, reject) => {
      const request: Request = { type: "run", id, skipId: this.#register(id, skip), operation, args };
      this.#calls.set(id, { request, name, resolve, reject });
      this.#send(request);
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
    if (!this.#thread) return;
    // A thread that is in a system call, be it for a watch, ends only when that returns. An idle one is waited for,
    // since the exit past a hung thread (see start.ts) crashes one that is still ending.
    const isIdle = Atomics.load(this.#thread.running, 0) === RUNNING.nothing;
    const ending = this.#thread.worker.terminate();
    if (isIdle) await Promise.race([ending, sleep(ENDING_MS, undefined, { ref: false })]);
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
    if (this.#state !== "idle" || this.#isGathering || this.#isStuck()) return;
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
    this.#thread ??= this.#start();
    this.#thread.worker.postMessage(this.#queue.splice(0));
    this.#state = "busy";
    this.#renewDeadline();
  }

  #start(): Thread {
    const cells = { verdict: newCell(), running: newCell() };
    const worker = startWorker({ options: this.#options, ...cells });
    const thread = { worker, ...cells };
    worker.on("message", (replies: Reply[]) => this.#receive(thread, replies));
    worker.on("error", (error) => this.#noteCrash(thread, error));
    worker.on("exit", () => {
      if (this.#hung.delete(thread)) this.#sendWhenGathered();
    });
    // The deadline's timer keeps the process alive while there is work.
    worker.unref();
    return thread;
  }

  #receive(thread: Thread, replies: Reply[]): void {
    if (this.#state === "closed" || thread !== this.#thread) return;
    if (this.#state === "busy") this.#renewDeadline();
    for (const reply of replies) this.#handle(thread, reply);
  }

  #handle({ verdict }: Thread, reply: Reply): void {
    switch (reply.type) {
      case "result":
        this.#takeCall(reply.id)?.resolve(restoreBuffers(reply.result) as never);
        break;
      case "error":
        this.#takeCall(reply.id)?.reject(unpackError(reply.error));
        break;
      case "ask":
        Atomics.store(verdict, 0, this.#skips.get(reply.id)?.(reply.path) ? VERDICT.skip : VERDICT.keep);
        Atomics.notify(verdict, 0);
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
      // If it was this thread that was delayed, the reply is waiting, and is handled before an immediate.
      setImmediate(() => {
        if (this.#deadline !== deadline || this.#state !== "busy" || !this.#thread) return;
        const id = Atomics.load(this.#thread.running, 0);
        if (id === RUNNING.starting) this.#renewDeadline();
        else this.#giveUp(this.#thread, id);
      });
    }, this.#options.timeoutSeconds * 1000);
    this.#deadline = deadline;
  }

  #giveUp(thread: Thread, id: number): void {
    const name = this.#calls.get(id)?.name;
    this.#hung.set(thread, name);
    // It may hang outside any request, in the work of a watch.
    Atomics.store(thread.running, 0, RUNNING.givenUp);
    // It ends once its system call returns, and so makes none of the calls that it was sent.
    thread.worker.terminate();
    for (const [otherId, call] of this.#calls) {
      if (call.name === name || this.#isStuck())
        this.#takeCall(otherId)?.reject(new Failure("timeout", this.#whyStuck()));
    }
    this.#startOver();
    this.#sendWhenGathered();
  }

  /** The next thread sets up the watches again, and makes the calls that have no reply yet. */
  #startOver(): void {
    clearTimeout(this.#deadline);
    this.#thread = undefined;
    this.#state = "idle";
    this.#queue = [...this.#watches.values(), ...this.#calls.values()].map(({ request }) => request);
  }

  #isStuck(): boolean {
    return this.#hung.size >= MOST_HUNG_THREADS;
  }

  #whyStuck(): string {
    const { root, timeoutSeconds } = this.#options;
    return `the file system at ${root} gave no answer within ${timeoutSeconds} s; check its mount, or raise timeoutSeconds`;
  }

  #failCalls(failure: Failure): void {
    for (const id of this.#calls.keys()) this.#takeCall(id)?.reject(failure);
  }

  #noteCrash(thread: Thread, error: unknown): void {
    if (this.#state === "closed" || thread !== this.#thread) return;
    const cause = `the thread for ${this.#options.root} failed with ${describeUnexpected(error)}`;
    this.#failCalls(new Failure("interrupted", `${cause}.`));
    this.#startOver();
    for (const { listener } of this.#watches.values()) listener.onError(`${cause}. Changes wait for the schedule.`);
  }
}
