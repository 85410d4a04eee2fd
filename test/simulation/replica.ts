// One certcanon process, a daemon or a command, whose every call waits for its turn in the schedule.
import { StoreError } from "../../src/model/errors.ts";
import { runCommand, startDaemon, WEBHOOKS } from "./product.ts";
import { timeline } from "./runtime/time.ts";
import { HOSTS, isOnDisk, TIMEOUT_SECONDS } from "./stores.ts";

export class Replica {
  /** Calls that wait for their turn, each with `release(fault)`. */
  waiting = [];
  /** Each is `{ events, tell }`, where `events` wait to be told. One on a folder has its `secret` too. */
  watches = new Set();
  daemon;
  /** What the daemon has asked its cron schedule to call. */
  startScheduledPass;
  /** Of a command that has ended. */
  status;
  #simulation;
  #config;

  constructor(host, simulation) {
    this.host = host;
    this.#simulation = simulation;
  }

  async start() {
    const { scenario, world } = this.#simulation;
    this.daemon = await startDaemon(world.configFile, {
      shard: scenario.isSharded ? { index: HOSTS.indexOf(this.host), count: HOSTS.length } : undefined,
      onLine: (line) => this.note("lines", line),
      onResult: (result) => this.note("results", result),
    });
  }

  async run(argv) {
    this.exit(await runCommand([...argv, "-c", this.#simulation.world.configFile], (line) => this.note("lines", line)));
  }

  exit(status) {
    this.status = status;
    this.note("exits", { status });
  }

  /** `edit` takes the config that it started with, and gives another. */
  reload(edit) {
    this.#config = this.#configText(edit);
    this.takeTurn();
    this.daemon.reload();
  }

  /** All hosts have their configs at one path, so each puts its own there for its steps. */
  takeTurn() {
    this.#config ??= this.#configText();
    this.#simulation.world.putConfig(this.#config);
  }

  #configText(edit = (config) => config) {
    const { scenario, world, flaw } = this.#simulation;
    const servers = world.storesOf(this.host);
    const stores = Object.fromEntries(scenario.stores.map((store) => [store, servers[store].config]));
    if (stores.kubernetes && scenario.watchesKubernetes) stores.kubernetes = { ...stores.kubernetes, watch: true };
    const config = edit({ stores, webhooks: WEBHOOKS, ...scenario.config });
    return JSON.stringify(flaw.config?.(config) ?? config);
  }

  /** Adds to one of the history's lists. */
  note(list, entry) {
    const { history } = this.#simulation;
    history[list].push({ ...entry, by: this, step: history.steps.length });
  }

  /** No run is under way, though a retry may be due later. */
  get isAtRest() {
    return !this.waiting.length && !timeline.timers.some(({ by, isPause }) => by === this && isPause);
  }

  /** Gives the call's fault, once the schedule answers it. */
  awaitTurn(store, call) {
    const { lock } = this.#simulation.scenario.config;
    const isForLease = call.operation?.endsWith(" leases");
    const timeoutMs = 1000 * (isForLease ? lock.leaseSeconds / 3 : TIMEOUT_SECONDS);
    const deadline = isOnDisk(store) ? Infinity : timeline.elapsed + timeoutMs;
    const sentAt = this.#simulation.history.steps.length;
    const label = [store, call.operation, call.name].filter(Boolean).join(" ");
    return new Promise((answer) => {
      const release = (fault) => {
        this.waiting.splice(this.waiting.indexOf(call), 1);
        answer(fault);
      };
      this.waiting.push(Object.assign(call, { store, label, release, deadline, isForLease, sentAt, by: this }));
      // Work on the thread pool can end in any order.
      this.waiting.sort((a, b) => a.label.localeCompare(b.label));
    });
  }

  /** Gives the function by which a server adds to a stream, or ends it with null. It arrives when the schedule says. */
  receiveStream(stream) {
    const events = [];
    stream.once("close", this.#watch({ events, tell: (chunk) => stream.push(chunk) }));
    return (chunk) => events.push(chunk);
  }

  /** Takes an entry of the product's, and gives the one that this process uses. */
  storeEntry(entry, { type }) {
    const { scenario, world, flaw } = this.#simulation;
    const { name } = entry;
    const maxBytes = name === scenario.outbox?.store && scenario.outbox.maxBytes;
    if (maxBytes && !flaw.ignoresSizeLimit) entry.traits.maxBytes = maxBytes;
    const open = async (context) => {
      const adapter = await entry.open(context);
      const store = type === "file" ? this.#onDisk(name, adapter) : adapter;
      return flaw.store?.(store, name, world) ?? store;
    };
    return { ...entry, open };
  }

  /** A remote store's calls wait at its server, and those of a file store wait here. */
  #onDisk(name, adapter) {
    const inTurn = (group, prefix = "") =>
      Object.fromEntries(
        Object.entries(group).map(([key, member]) => {
          if (typeof member === "object") return [key, inTurn(member, `${prefix}${key}.`)];
          return [key, typeof member === "function" ? this.#inTurn(name, prefix + key, member) : member];
        }),
      );
    const watch = (target, listener) =>
      this.#watch({ secret: `${name}:${target.name}`, events: [], tell: () => listener.onChange() });
    // A stamp is made of the files' real times, so it is left out.
    return { ...inTurn(adapter), changes: { watch }, close: adapter.close };
  }

  #inTurn(store, operation, method) {
    return async (name, ...rest) => {
      const fault = await this.awaitTurn(store, { operation, name, write: /write|prepare|remove/.test(operation) });
      if (fault) throw new StoreError("the disk failed.");
      const result = await method(name, ...rest);
      // A file's own time is on the real clock.
      if (result?.currentWrittenAt) result.currentWrittenAt = this.#writtenAt(name);
      return result;
    };
  }

  #writtenAt(name) {
    const [, states] = [...this.#simulation.history.stored].find(([one]) => one.inPlace && one.name === name);
    const { value } = states.at(-1);
    const { time = 0 } = states[states.findLastIndex((state) => state.value !== value) + 1];
    return Math.floor(Date.now() - timeline.elapsed + time);
  }

  #watch(watch) {
    this.watches.add(watch);
    return () => this.watches.delete(watch);
  }
}
