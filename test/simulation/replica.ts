// One certcanon process, assembled from the daemon's own parts, whose every call waits for its turn.
import { setImmediate as nextTurn } from "node:timers/promises";
import { buildConfig } from "../../src/config/config.ts";
import { configSchema } from "../../src/config/schema.ts";
import { webhookHandler } from "../../src/daemon/http/webhooks.ts";
import { Reporter } from "../../src/daemon/reporter.ts";
import { StoreError } from "../../src/model/errors.ts";
import { openStore } from "../../src/stores/open.ts";
import { Fleet } from "../../src/sync/schedule/catalog.ts";
import { runPass, startRuns } from "../../src/sync/schedule/pass.ts";
import { SyncQueue } from "../../src/sync/schedule/queue.ts";
import { Memo } from "../../src/sync/schedule/result-cache.ts";
import { Writes } from "../../src/sync/write/shutdown-gate.ts";
import { IMPATIENT } from "../support/fakes/control.ts";

/** What a store does that makes calls, one at a time. */
const OPERATIONS = ["read", "write", "list", "readDrop", "peek", "isSuperseded"];

export class Replica {
  /** Calls that wait for their turn, each with `release(fault)`. */
  waiting = [];
  passes = new Set();
  #isDead = false;
  #operations = 0;
  #wake = () => {};
  #used = new Set();
  #host;
  #history;
  #daemon;

  /** `sabotage(store, options)` gives the store to use in place of the real adapter. */
  static async start(host, sync, history, sabotage = (store) => store) {
    const raw = configSchema.parse({ stores: host.storeOptions, syncs: [sync] });
    const config = await buildConfig(raw, "/", (_path, message) => {
      throw new Error(message);
    });
    return new Replica(host, config, history, sabotage);
  }

  constructor(host, config, history, sabotage) {
    this.name = host.name;
    this.#host = host;
    this.#history = history;
    for (const [store, server] of Object.entries(host.servers)) server.before = (call) => this.#turn(store, call);

    const open = async ({ name, options }) => {
      this.#used.add(name);
      if (!host.adapters.has(name)) host.adapters.set(name, openStore(options, IMPATIENT));
      const store = sabotage(await this.#counted(() => host.adapters.get(name)), options);
      return host.metrics.measure(this.#gated(store, name), name);
    };
    const reporter = new Reporter((line) => this.#note("lines", line), host.metrics);
    const onWritten = ({ sync }, outcome, options) => reporter.written(sync.name, outcome, options);
    const engine = { open, onWritten, sleep: IMPATIENT.sleep, writes: new Writes(), memo: new Memo() };
    const queue = new SyncQueue(engine, config.concurrency, (_planned, result, request) => {
      reporter.finished(result, request);
      this.#note("results", result);
    });
    this.#daemon = { fleet: new Fleet(config.syncs, open), queue, reporter };
  }

  /** Starts a pass, for the schedule or for a webhook that waits. */
  trigger(cause) {
    const pass = (cause === "webhook" ? this.#webhook() : this.#routinePass()).finally(() => this.passes.delete(pass));
    this.passes.add(pass);
  }

  /** Waits until it can do nothing more without the answer to a call. */
  async untilStill() {
    do {
      while (this.#operations > this.waiting.length) await new Promise((wake) => (this.#wake = wake));
      await nextTurn();
    } while (this.#operations > this.waiting.length || (this.passes.size && !this.waiting.length));
  }

  /** From here on, nothing that it does reaches a store or the history. */
  async crash() {
    this.#isDead = true;
    for (const call of [...this.waiting]) call.release("deny");
    await Promise.all(this.passes);
    await this.#host.disconnect([...this.#used]);
  }

  async #routinePass() {
    const { fleet, queue, reporter } = this.#daemon;
    await Promise.all(fleet.refresh());
    for (const result of fleet.unresolved) reporter.finished(result, { trigger: "schedule" });
    reporter.passed(await runPass(queue, fleet.planned, { trigger: "schedule" }), performance.now(), "schedule");
  }

  /** The daemon's reconciler runs on real timers and file events, so the schedule takes its place. */
  async #webhook() {
    const { fleet, queue } = this.#daemon;
    const reconciler = {
      get planned() {
        return fleet.planned;
      },
      get unresolved() {
        return fleet.unresolved;
      },
      relist: () => Promise.all(fleet.refresh()),
      async runUntilShown(syncs) {
        const runs = startRuns(queue, syncs, { trigger: "webhook", urgent: true });
        return { results: await Promise.all(runs.values()), isShown: true };
      },
    };
    const handle = webhookHandler({ type: "token" }, reconciler);
    this.#note("replies", await handle({ body: Buffer.alloc(0), query: () => "true" }));
  }

  #note(kind, entry) {
    if (!this.#isDead) this.#history[kind].push({ ...entry, by: this, step: this.#history.steps.length });
  }

  /** A remote store waits at its server, before each request. The file store waits before each operation. */
  #gated(store, type) {
    const gate = (operation) => (name, argument) =>
      this.#counted(async () => {
        const fault = type === "file" && (await this.#turn(type, { operation, name, write: operation === "write" }));
        if (fault) throw new StoreError("the disk failed.");
        return store[operation](name, argument);
      });
    return { ...store, ...Object.fromEntries(OPERATIONS.filter((one) => store[one]).map((one) => [one, gate(one)])) };
  }

  async #counted(operation) {
    this.#operations++;
    try {
      return await operation();
    } finally {
      this.#operations--;
      this.#wake();
    }
  }

  #turn(store, call) {
    if (this.#isDead) return "deny";
    return new Promise((answer) => {
      const release = (fault) => {
        this.waiting.splice(this.waiting.indexOf(call), 1);
        answer(fault);
      };
      const label = [this.name, store, call.operation, call.name].filter(Boolean).join(" ");
      this.waiting.push(Object.assign(call, { store, label, release, by: this }));
      // Sockets deliver in any order.
      this.waiting.sort((a, b) => a.label.localeCompare(b.label));
      this.#wake();
    });
  }
}
