import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { worstOf } from "../model/endpoint-state.ts";
import { isFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { printable } from "../model/text.ts";
import type { Store } from "../stores/store.ts";
import type { Outcome, RunResult } from "../sync/result.ts";
import type { CheckedEndpoint, Event, Sink } from "./event.ts";
import { isOutage, type Problem, secretsOf, severityOf } from "./problem.ts";
import { type Contents, withLastKnown } from "./run-problems.ts";

interface SyncState {
  destinations: Outcome[];
  /** Absent while the sync is paused. */
  succeededAt?: number;
}

/** A value, and its labels. */
type Sample = [number, Record<string, string | undefined>];

const OPERATIONS = ["read", "write", "list", "peek"] as const;

export class Metrics implements Sink {
  readonly registry = new Registry();
  readonly #syncs = new Map<string, SyncState>();
  readonly #endpoints = new Map<string, CheckedEndpoint[]>();
  /** By sync: the secrets that are no longer renewed, and still expire. */
  readonly #orphans = new Map<string, Contents[]>();
  /** By check and sync, as the tracker last gave them. */
  readonly #problems = new Map<string, Problem[]>();
  /** The secrets that a run under way has restored. If it then ends in a refusal, that write undid a delivery. */
  readonly #restored = new Set<string>();
  /** By sync and secret: the last delivery that was undone. */
  readonly #undone = new Map<string, Map<string, Sample>>();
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
      "problem",
      "1 for each problem that `status` would show.",
      ["sync", "code", "severity", "outage", "secret", "address", "receiver"],
      () => [...this.#problems.values()].flat().flatMap(problemSamples),
    );
    this.#gauge(
      "sync_last_success_timestamp_seconds",
      "When all of a sync's destinations were last in order; 0 for never.",
      ["sync"],
      () =>
        samplesBySync(this.#syncs, ({ succeededAt }) => (succeededAt === undefined ? [] : [[succeededAt / 1000, {}]])),
    );
    this.#gauge(
      "destination_blocked",
      "1 while a destination is refused or failed.",
      ["sync", "secret", "outcome", "code"],
      () => samplesBySync(this.#syncs, ({ destinations }) => destinations.flatMap(blockedSamples)),
    );
    // A time and not a counter, since `increase` misses the first count of a new series.
    this.#gauge(
      "last_undo_timestamp_seconds",
      "When a refused delivery was last undone.",
      ["sync", "secret", "code"],
      () => samplesBySync(this.#undone, (bySecret) => [...bySecret.values()]),
    );
    for (const [name, end] of [
      ["not_after", "notAfter"],
      ["not_before", "notBefore"],
    ] as const) {
      const samplesOf = (all: Contents[]) =>
        all.flatMap(({ secret, stored }): Sample[] => (stored ? [[stored[end] / 1000, { secret }]] : []));
      this.#gauge(
        `certificate_${name}_timestamp_seconds`,
        `The ${end} of the stored certificate.`,
        ["sync", "secret"],
        () => [
          ...samplesBySync(this.#orphans, samplesOf),
          ...samplesBySync(this.#syncs, ({ destinations }) => samplesOf(destinations)),
        ],
      );
    }
    this.#gauge(
      "endpoint_current",
      "1 if an endpoint presents the stored leaf and chain, else 0.",
      ["sync", "address", "state"],
      () =>
        samplesBySync(this.#endpoints, (all) =>
          all.map(({ address, state }) => [Number(state === "current"), { address, state }]),
        ),
    );
    this.#gauge(
      "endpoint_not_served",
      "1 while an endpoint is not current and its grace has ended, else 0.",
      ["sync", "address"],
      () =>
        samplesBySync(this.#endpoints, (all) => all.map(({ address, isOverdue }) => [Number(isOverdue), { address }])),
    );
  }

  emit(event: Event): void {
    if (event.type === "endpoints") this.#recordEndpoints(event.sync, event.endpoints);
    if (event.type === "problems") this.#recordProblems(`${event.check} ${event.sync}`, event.problems);
    if (event.type === "orphans") this.#recordOrphans(event);
    if (event.type === "written" && event.outcome.reason === "restored") this.#restored.add(event.outcome.secret);
    if (event.type === "forgotten" || event.type === "removed") this.#undone.delete(event.sync);
    if (event.type === "finished") this.#recordUndoing(event.result);
    if (event.type === "finished") this.#recordRun(event.result);
    if (event.type === "forgotten") this.#syncs.delete(event.sync);
    if (event.type === "removed") this.#recordRemoval(event.sync);
    if (event.type === "pass") this.#lastPass.setToCurrentTime();
    if (event.type === "reloaded") this.#lastReload.set(1);
    if (event.type === "reload_failed") this.#lastReload.set(0);
    if (event.type === "warning") this.#warnings.inc({ code: event.code });
  }

  #recordUndoing({ sync, destinations }: RunResult): void {
    for (const one of this.#restored.size ? destinations : []) {
      if (!this.#restored.delete(one.secret) || one.outcome !== "refused") continue;
      const { secret, code } = one;
      const bySecret = this.#undone.get(sync) ?? new Map<string, Sample>();
      this.#undone.set(sync, bySecret.set(secret, [Date.now() / 1000, { secret, code }]));
    }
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

  #recordProblems(key: string, problems: Problem[]): void {
    if (problems.length) this.#problems.set(key, problems);
    else this.#problems.delete(key);
  }

  /** Its destinations count as orphans at once, since the search for them may not be allowed to list their store. */
  #recordRemoval(sync: string): void {
    const destinations = this.#syncs.get(sync)?.destinations;
    if (destinations) this.#orphans.set(sync, destinations);
    this.#syncs.delete(sync);
  }

  #recordOrphans({ orphans, isComplete }: Event & { type: "orphans" }): void {
    if (isComplete) this.#orphans.clear();
    for (const [sync, own] of groupBy(orphans, (one) => [one.sync])) this.#orphans.set(sync, own);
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

  /** Filled at each scrape, so that a series ends with its cause. */
  #gauge(name: string, help: string, labelNames: string[], samples: () => Sample[]): void {
    new Gauge({
      name: `certcanon_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect() {
        this.reset();
        for (const [value, labels] of samples()) {
          const given = labelNames.flatMap((label) => (labels[label] ? [[label, printable(labels[label])]] : []));
          this.set(Object.fromEntries(given), value);
        }
      },
    });
  }
}

const samplesBySync = <State>(states: Map<string, State>, samplesOf: (state: State) => Sample[]): Sample[] =>
  [...states].flatMap(([sync, state]) =>
    samplesOf(state).map(([value, labels]): Sample => [value, { sync, ...labels }]),
  );

const blockedSamples = (one: Outcome): Sample[] =>
  isFault(one) ? [[1, { secret: one.secret, outcome: one.outcome, code: one.code }]] : [];

function problemSamples(problem: Problem): Sample[] {
  const { sync, code, endpoint, receiver } = problem;
  const labels = {
    sync,
    code,
    severity: severityOf(problem),
    outage: `${isOutage(problem)}`,
    address: endpoint?.address,
    receiver,
  };
  const secrets = secretsOf(problem);
  return secrets.length ? secrets.map((secret) => [1, { ...labels, secret }]) : [[1, labels]];
}
