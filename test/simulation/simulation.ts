// The state of one schedule, and the things that can be done in it. Each is one step of its history.
import { OBSERVERS } from "./observers.ts";
import { Replica } from "./replica.ts";
import { timeline, untilIdle } from "./runtime/time.ts";
import { sourcesOf } from "./scenarios/source.ts";
import { HOSTS, labelOf } from "./stores.ts";

/** A schedule that goes on for longer is a product that never comes to rest. */
const MOST_STEPS = 3000;
/** Longer than the pause between two first imports and the longest pause before a retry, together. */
const QUIET_MS = 700_000;

export class NeverAtRest extends Error {}

export class Simulation {
  replicas = [];
  /** The processes of commands that an operator has run. */
  commands = [];
  /** Writes that were given up for lost, and can still land. */
  lateCalls = [];

  constructor({ world, scenario, random, flaw = {} }) {
    Object.assign(this, { world, scenario, random, flaw });
    for (const [store, server] of Object.entries(world.servers)) {
      server.before = (call) => timeline.actor.awaitTurn(store, call);
    }
    /** Every entry of its lists has its `step`, counted from 1, and is `by` a replica or else by an outsider. */
    this.history = {
      scenario,
      steps: [],
      lines: [],
      results: [],
      replies: [],
      /** Each change of a source as one host sees it. */
      changes: [],
      /** Each state of a Lease. */
      leases: [],
      /** Each certificate that came to be in ACM, with its `arn`. */
      certificates: [],
      /** Each step after which a `destination` lacked more versions, with the `depth` of the newest that it lacked. */
      removals: [],
      /** Each state of the outbox, with its `text`. */
      outboxes: [],
      /** Each notification that the receiver took, with its `id` and `data`. */
      notices: [],
      /** The `status` of each command that has ended. */
      exits: [],
      commands: this.commands,
      /** For each destination in place, every `{ value, version }` that its mark has named. */
      accepted: new Map(scenario.destinations.filter(({ inPlace }) => inPlace).map((one) => [one, []])),
      /** For each destination, every `{ value, version }` that it has had. */
      stored: new Map(scenario.destinations.map((one) => [one, [{ ...world.stateOf(one), step: 0 }]])),
    };
    for (const observe of OBSERVERS) observe(this.history, world, { step: 0 });
  }

  get waiting() {
    return [...this.replicas, ...this.commands].flatMap(({ waiting }) => waiting);
  }

  get dueWatches() {
    return this.replicas.flatMap((by) =>
      [...by.watches].filter(({ events }) => events.length).map((watch) => ({ by, watch })),
    );
  }

  /** Only one thing happens in a step, so whatever a destination then contains is that step's doing. */
  async step(details, act) {
    const step = { ...details, step: this.history.steps.length + 1, time: timeline.elapsed };
    if (this.history.steps.push(step) > MOST_STEPS) throw new NeverAtRest();
    timeline.actor = step.by;
    step.by?.takeTurn();
    // What it starts may wait for later steps. Should that fail, the unhandled rejection ends the process.
    act();
    await untilIdle();
    if (step.write) {
      for (const observe of OBSERVERS) observe(this.history, this.world, step);
    }
    const isBusy = this.lateCalls.length > 0 || this.history.exits.length < this.commands.length;
    step.isAtRest = !isBusy && this.replicas.every(({ isAtRest }) => isAtRest);
  }

  /** Starts a process, which begins with a pass. One that ran on the host before is gone, with its calls and timers. */
  start(host, details = { label: "starts" }) {
    const index = HOSTS.indexOf(host);
    const earlier = this.replicas[index];
    timeline.cancel(({ by }) => by === earlier);
    const replica = new Replica(host, this);
    this.replicas[index] = replica;
    return this.step({ ...details, by: replica }, () => replica.start());
  }

  /** An operator starts a command, whose calls then take turns with those of the replicas. */
  async runCommand(...argv) {
    const command = new Replica("operator", this);
    this.commands.push(Object.assign(command, { argv, startedAt: this.history.steps.length + 1 }));
    await this.step({ label: `runs ${argv.join(" ")}`, by: command }, () => command.run(argv));
    return command;
  }

  /** It never ends by itself, and its status is "killed". */
  kill(command) {
    return this.step({ label: "is killed", by: command, fault: "crash" }, () => {
      timeline.cancel(({ by }) => by === command);
      command.waiting.length = 0;
      command.exit("killed");
    });
  }

  askForPass(replica) {
    return this.step({ label: "the schedule asks for a pass", by: replica }, () => replica.startScheduledPass());
  }

  /** A rotation job's request, whose reply goes into the history with what had been delivered before it. */
  askByWebhook(replica, json) {
    const { scenario, history } = this;
    const request = { json, delivered: scenario.source.markFor(replica.host), askedAt: history.steps.length + 1 };
    const label = `a webhook asks for a run${json.sourceVersion ? " of the source's current version" : ""}`;
    return this.step({ label, by: replica, isWebhook: true }, async () => {
      replica.note("replies", { ...(await replica.daemon.webhook(json)), ...request });
    });
  }

  async answer(call, fault = undefined) {
    const { label, by, store, name, operation, write, isForLease, deadline, sentAt } = call;
    if (fault === "late") this.lateCalls.push(call);
    const isByNumber = Boolean(call.version) || /\/versions\/\d+$/.test(call.input?.name);
    const isLate = timeline.elapsed >= deadline;
    const earlierTimers = new Set(operation?.startsWith("watch ") ? timeline.timers : []);
    await this.step({ label, by, store, name, operation, write, isForLease, isByNumber, fault, isLate, sentAt }, () =>
      call.release(fault),
    );
    if (!operation?.startsWith("watch ") || fault || isLate) return;
    for (const timer of timeline.timers) timer.isForWatch ||= !earlierTimers.has(timer) && !timer.isPause;
  }

  reportChange({ by, watch }) {
    return this.step({ label: "a watch reports a change", by }, () => watch.tell(watch.events.shift()));
  }

  landLateCall() {
    const { label, by, land, store, name, operation, sentAt } = this.lateCalls.shift();
    return this.step({ label: `${label} lands`, by, store, name, operation, sentAt, write: true, isLate: true }, land);
  }

  /** Lets time go by, and fires the timers that fall due. */
  async wait(ms) {
    const end = timeline.elapsed + ms;
    while (timeline.timers[0]?.due <= end) await this.fireTimer();
    timeline.elapsed = end;
  }

  /** For a good while, answers each call at once and truly. */
  async runQuietly(ms = QUIET_MS) {
    const end = timeline.elapsed + ms;
    for (;;) {
      // Renewing each watch twice a minute would take most of a schedule's steps.
      timeline.postpone(({ isForWatch, due }) => isForWatch && due <= end, ms);
      const [call] = this.waiting;
      if (call) await this.answer(call);
      else if (this.dueWatches.length) await this.reportChange(this.dueWatches[0]);
      else if (timeline.timers[0]?.due <= end) await this.fireTimer();
      else break;
    }
    timeline.elapsed = end;
  }

  fireTimer() {
    const { due, by, action } = timeline.timers.shift();
    timeline.elapsed = due;
    return this.step({ label: "timer", by, isTimer: true }, action);
  }

  /** Something that is not certcanon changes a store. */
  outsider({ label, act, isFix = false }) {
    return this.step({ label, write: true, isFix }, () => {
      act();
      const changes = sourcesOf(this.scenario).flatMap((source) => source.takeChanges());
      for (const { secret, host } of changes) this.#noteChange(secret, host);
    });
  }

  #noteChange(secret, host) {
    const replica = this.replicas[HOSTS.indexOf(host)];
    replica?.note("changes", secret);
    for (const watch of replica?.watches ?? []) {
      // Changes to a folder that come close together are one event.
      if (watch.secret === labelOf(secret)) watch.events = ["changed"];
    }
  }
}
