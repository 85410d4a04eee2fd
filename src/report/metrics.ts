import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { worstOf } from "../model/endpoint-state.ts";
import { isFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { printable } from "../model/text.ts";
import type { Store } from "../stores/store.ts";
import type { Outcome, RunResult } from "../sync/result.ts";
import type { CheckedEndpoint, Event, Sink } from "./event.ts";
import { withLastKnown } from "./run-events.ts";

interface SyncState {
  destinations: Outcome[];
  /** Absent where no success is expected: the sync is paused or gone. */
  succeededAt?: number;
}

const OPERATIONS = ["read", "write", "list", "peek"] as const;

export class Metrics implements Sink {
  readonly registry = new Registry();
  readonly #syncs = new Map<string, SyncState>();
  readonly #endpoints = new Map<string, CheckedEndpoint[]>();
  readonly #outcomes = this.#counter("outcomes_total", "Destinations decided, by how they ended.", ["outcome", "code"]);
  readonly #calls = this.#counter("store_calls_total", "Operations on a store.", ["store", "operation", "result"]);
  readonly #webhooks = this.#counter("webhooks_total", "Webhook requests, by status.", ["webhook", "status"]);
  readonly #warnings = this.#counter("warnings_total", "Warnings logged.", ["code"]);
  readonly #latency = new Histogram({
    name: "certcanon_store_call_duration_seconds",
    help: "How long an operation on a store took, retries and waits included.",
    labelNames: ["store", "operation"],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30],
    registers: [this.registry],
  });
  readonly #lastPass = new Gauge({
    name: "certcanon_last_pass_timestamp_seconds",
    help: "When a pass last ended.",
    registers: [this.registry],
  });
  readonly #lastReload = new Gauge({
    name: "certcanon_last_reload_successful",
    help: "0 while the config was refused at the last reload and an older one is in force, else 1.",
    registers: [this.registry],
  });

  constructor() {
    this.#lastReload.set(1);
    collectDefaultMetrics({ register: this.registry });
    this.#gauge(
      "sync_last_success_timestamp_seconds",
      "When all of a sync's destinations were last in order; 0 for never.",
      ["sync"],
      this.#syncs,
      ({ succeededAt }) => (succeededAt === undefined ? [] : [[succeededAt / 1000]]),
    );
    this.#gauge(
      "destination_blocked",
      "1 while a destination is refused or failed.",
      ["sync", "secret", "outcome", "code"],
      this.#syncs,
      ({ destinations }) =>
        destinations.flatMap((one) => (isFault(one) ? [[1, one.secret, one.outcome, one.code]] : [])),
    );
    for (const [name, end] of [
      ["not_after", "notAfter"],
      ["not_before", "notBefore"],
    ] as const) {
      this.#gauge(
        `certificate_${name}_timestamp_seconds`,
        `The ${end} of the stored certificate.`,
        ["sync", "secret"],
        this.#syncs,
        ({ destinations }) =>
          destinations.flatMap(({ secret, stored }) => (stored ? [[stored[end] / 1000, secret]] : [])),
      );
    }
    this.#gauge(
      "endpoint_current",
      "1 if an endpoint presents the stored leaf and chain, else 0.",
      ["sync", "address", "state"],
      this.#endpoints,
      (endpoints) => endpoints.map(({ address, state }) => [Number(state === "current"), address, state]),
    );
    this.#gauge(
      "endpoint_not_served",
      "1 while an endpoint is not current and its grace has ended, else 0.",
      ["sync", "address"],
      this.#endpoints,
      (endpoints) => endpoints.map(({ address, isOverdue }) => [Number(isOverdue), address]),
    );
  }

  emit(event: Event): void {
    if (event.type === "endpoints") this.#recordEndpoints(event.sync, event.endpoints);
    if (event.type === "finished") this.#recordRun(event.result);
    if (event.type === "forgotten") this.#syncs.delete(event.sync);
    if (event.type === "removed") this.#retire(event.sync);
    if (event.type === "pass") this.#lastPass.setToCurrentTime();
    if (event.type === "reloaded") this.#lastReload.set(1);
    if (event.type === "reload_failed") this.#lastReload.set(0);
    if (event.type === "warning" || event.type === "expiring") this.#warnings.inc({ code: event.code });
  }

  #recordRun({ sync, destinations }: RunResult): void {
    for (const one of destinations) this.#outcomes.inc({ outcome: one.outcome, code: isFault(one) ? one.code : "" });
    if (!destinations.some(isFault)) {
      const isPaused = destinations.some(({ outcome }) => outcome === "paused");
      this.#syncs.set(sync, { destinations, succeededAt: isPaused ? undefined : Date.now() });
      return;
    }
    const earlier = this.#syncs.get(sync);
    this.#syncs.set(sync, {
      destinations: withLastKnown(destinations, earlier?.destinations),
      succeededAt: earlier?.succeededAt ?? 0,
    });
  }

  /** Endpoints that differ only in their server name share a series, which shows the worst of them. */
  #recordEndpoints(sync: string, endpoints: CheckedEndpoint[]): void {
    const merged = [...groupBy(endpoints, ({ address }) => [address]).values()].map((alike) => ({
      ...worstOf(alike),
      isOverdue: alike.some(({ isOverdue }) => isOverdue),
    }));
    if (merged.length) this.#endpoints.set(sync, merged);
    else this.#endpoints.delete(sync);
  }

  /** What a sync that is gone has published still expires, so those series stay. */
  #retire(sync: string): void {
    const published = this.#syncs.get(sync)?.destinations.filter(({ stored }) => stored) ?? [];
    const destinations = published.map(({ secret, stored }): Outcome => ({ secret, stored, outcome: "paused" }));
    if (destinations.length) this.#syncs.set(sync, { destinations });
    else this.#syncs.delete(sync);
  }

  recordWebhook(webhook: string, status: number): void {
    this.#webhooks.inc({ webhook, status });
  }

  /** Ends the series of a store that the config no longer has. */
  forgetStore(store: string): void {
    for (const operation of OPERATIONS) {
      this.#latency.remove({ store, operation });
      for (const result of ["ok", "error"]) this.#calls.remove({ store, operation, result });
    }
  }

  /** The same store, with its operations counted and timed. */
  measure(store: Store, name: string): Store {
    const { files, changes } = store;
    return {
      ...store,
      read: this.#timed(name, "read", store.read),
      write: this.#timed(name, "write", store.write),
      list: this.#timed(name, "list", store.list),
      files: files && { ...files, readDrop: this.#timed(name, "read", files.readDrop) },
      changes: changes?.peek ? { ...changes, peek: this.#timed(name, "peek", changes.peek) } : changes,
    };
  }

  #timed<Args extends unknown[], Result>(
    store: string,
    operation: (typeof OPERATIONS)[number],
    call: (...args: Args) => Promise<Result>,
  ): (...args: Args) => Promise<Result> {
    return async (...args) => {
      const stop = this.#latency.startTimer({ store, operation });
      let result = "error";
      try {
        const value = await call(...args);
        result = "ok";
        return value;
      } finally {
        stop();
        this.#calls.inc({ store, operation, result });
      }
    };
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `certcanon_${name}`, help, labelNames, registers: [this.registry] });
  }

  /** Filled at each scrape, so that a series ends with its cause. A sample is its value, then its labels after `sync`. */
  #gauge<State>(
    name: string,
    help: string,
    labelNames: string[],
    syncs: Map<string, State>,
    samplesOf: (state: State) => [number, ...string[]][],
  ): void {
    new Gauge({
      name: `certcanon_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        this.reset();
        for (const [sync, state] of syncs) {
          for (const [value, ...labels] of samplesOf(state))
            this.labels(...[sync, ...labels].map(printable)).set(value);
        }
      },
    });
  }
}
