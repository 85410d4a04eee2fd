// One certcanon process, whose every call waits for its turn in the schedule.
import { StoreError } from "../../src/model/errors.ts";
import { startDaemon } from "./product.ts";
import { simulatedClock, timeline } from "./runtime/time.ts";
import { HOSTS, isOnDisk, isWatched, TIMEOUT_SECONDS } from "./world.ts";

const DISK_WRITES = ["write", "remove", "retain", "writeHold"];

export class Replica {
  /** Calls that wait for their turn, each with `release(fault)`. */
  waiting = [];
  /** Each is `{ store, target, listener, hasEvent }`. */
  watches = new Set();
  daemon;
  #simulation;

  constructor(host, simulation) {
    this.host = host;
    this.#simulation = simulation;
  }

  /** The config that it starts with, as its file would hold it. */
  get config() {
    const { scenario, world } = this.#simulation;
    const servers = world.storesOf(this.host);
    const stores = Object.fromEntries(scenario.stores.map((store) => [store, servers[store].config]));
    return { stores, ...scenario.config };
  }

  async start() {
    const { scenario, world, random, flaw } = this.#simulation;
    const clock = simulatedClock(random);
    const { post } = world.servers.receiver;
    this.daemon = await startDaemon(this.config, {
      clock: flaw.clock?.(clock) ?? clock,
      shard: scenario.isSharded ? { index: HOSTS.indexOf(this.host), count: HOSTS.length } : undefined,
      post: flaw.post?.(post) ?? post,
      outboxBytes: scenario.outbox?.maxBytes,
      openStore: (entry, context) => this.#openStore(entry, context),
      onLine: (line) => this.note("lines", line),
      onResult: (result) => this.note("results", result),
      flaw,
    });
    this.daemon.runAll("start");
  }

  /** Adds to one of the history's lists. */
  note(list, entry) {
    const { history } = this.#simulation;
    history[list].push({ ...entry, by: this, step: history.steps.length });
  }

  /** No run is under way, though a retry may be due later. */
  get isAtRest() {
    if (this.daemon?.isWaitingForOutbox()) return false;
    return !this.waiting.length && !timeline.timers.some(({ by, isSleep }) => by === this && isSleep);
  }

  /** Gives the call's fault, once the schedule answers it. */
  awaitTurn(store, call) {
    const { lock } = this.#simulation.scenario.config;
    const isForLease = call.operation?.endsWith(" leases");
    const timeoutMs = 1000 * (isForLease ? lock.leaseSeconds / 3 : TIMEOUT_SECONDS);
    const deadline = isOnDisk(store) ? Infinity : timeline.elapsed + timeoutMs;
    const label = [store, call.operation, call.name].filter(Boolean).join(" ");
    return new Promise((answer) => {
      const release = (fault) => {
        this.waiting.splice(this.waiting.indexOf(call), 1);
        answer(fault);
      };
      this.waiting.push(Object.assign(call, { store, label, release, deadline, isForLease, by: this }));
      // Work on the thread pool can end in any order.
      this.waiting.sort((a, b) => a.label.localeCompare(b.label));
    });
  }

  /** A remote store's calls wait at its server. Those of a file store wait here, and it starts no threads. */
  async #openStore(entry, context) {
    const { name } = entry;
    const adapter = await entry.open({ ...context, isDaemon: !isOnDisk(name) });
    const store = { ...adapter };
    if (isOnDisk(name)) {
      const inTurn = (group, operations = Object.keys(group)) =>
        Object.fromEntries(operations.map((operation) => [operation, this.#inTurn(name, operation, group)]));
      Object.assign(store, inTurn(adapter, ["read", "write", "list"]));
      store.files = { ...adapter.files, ...inTurn(adapter.files, ["readDrop"]) };
      store.versions = inTurn(adapter.versions);
      store.marks = { ...adapter.marks, ...inTurn(adapter.marks, ["readHold", "writeHold"]) };
      // A stamp compares file times with the real clock.
      store.changes = { ...adapter.changes, stamp: undefined };
    }
    if (isWatched(name)) {
      store.changes = { ...store.changes, watch: (target, listener) => this.#watch({ store: name, target, listener }) };
    }
    return this.#simulation.flaw.store?.(store, name, this.#simulation.world) ?? store;
  }

  #inTurn(store, operation, adapter) {
    return async (name, ...rest) => {
      const fault = await this.awaitTurn(store, { operation, name, write: DISK_WRITES.includes(operation) });
      if (fault) throw new StoreError("the disk failed.");
      return adapter[operation](name, ...rest);
    };
  }

  #watch(watch) {
    this.watches.add(watch);
    return () => this.watches.delete(watch);
  }
}
