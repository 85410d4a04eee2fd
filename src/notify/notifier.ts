import type { Config } from "../config/config.ts";
import type { ReceiverOptions } from "../config/notify.ts";
import type { Sync } from "../config/sync.ts";
import { counted } from "../model/text.ts";
import type { ChangeEvent, Event, Sink } from "../report/event.ts";
import type { Connection } from "../sync/connect.ts";
import type { Write } from "../sync/decide/decision.ts";
import type { RunOptions } from "../sync/engine.ts";
import type { RunResult } from "../sync/result.ts";
import type { Clock } from "../system/clock.ts";
import { Ending, PATIENCE_MS } from "./ending.ts";
import { type Notice, writeNotice } from "./notice.ts";
import { GRACE_MS } from "./outbox/ledger.ts";
import { Outbox } from "./outbox/outbox.ts";
import type { ReceiverContext } from "./receiver.ts";
import { noticeEventOf, Reminders } from "./reminders.ts";
import { Route } from "./route.ts";
import { Timer } from "./timer.ts";

/** What is undelivered at exit is not lost then, so there is little reason to wait. */
const PATIENCE_WITH_OUTBOX_MS = 2000;

/** Hands each receiver of the `notify` list the events that it asks for. */
export class Notifier implements Sink {
  readonly #routes: Route[];
  readonly #reminders: Reminders;
  readonly #outbox?: Outbox;
  readonly #clock: Clock;
  readonly #isDaemon: boolean;
  readonly #ending: Ending;
  readonly #lookTimer: Timer;
  /** The syncs whose runs have begun to write. */
  readonly #writing = new Set<string>();
  /** The triggers of the passes whose end has not been dealt with yet. */
  #endedPasses?: Set<unknown>;
  #afterPass: Promise<void> = Promise.resolve();
  #isStopped = false;

  constructor(receivers: ReceiverOptions[], config: Config, connection: Connection, context: ReceiverContext) {
    const { outbox: reference } = config;
    const { clock, emit } = context;
    const onTaken = (route: Route, notices: Notice[]) => {
      this.#reminders.noteTaken(route, notices);
      this.#outbox?.noteTaken(route, notices);
    };
    const routeContext = { ...context, hasOutbox: reference !== undefined, onTaken };
    const routes = receivers.map((options, index) => new Route(options, index, routeContext));
    const reminders = new Reminders(routes);
    const isDaemon = Boolean(connection.isDaemon);
    this.#routes = routes;
    this.#reminders = reminders;
    this.#outbox =
      reference && new Outbox({ config, reference, engine: connection, routes, reminders, emit, isDaemon });
    this.#clock = clock;
    this.#isDaemon = isDaemon;
    this.#ending = new Ending(clock, () => this.#stop());
    this.#lookTimer = new Timer(clock, () => this.#passEnded(undefined));
  }

  async beforeWrite(sync: Sync, writes: Write[], options: RunOptions): Promise<void> {
    const routes = this.#routesForWrites(sync.name);
    this.#writing.add(sync.name);
    for (const route of routes) route.noteWriting(sync.name);
    if (routes.length) await this.#outbox?.record(sync, writes, options, routes);
  }

  emit(event: Event): void {
    this.#ending.note(event);
    if (event.type === "written" && this.#writing.has(event.sync)) this.#noteWritten(event);
    if (event.type === "finished") this.#noteResult(event.result, event.writes);
    if (event.type === "pass" && !event.dryRun) this.#passEnded(event.trigger);
    if (event.type === "removed" || event.type === "forgotten") {
      for (const route of this.#routes) route.forget(event.sync);
    }
    // Unlike the other problems, `not_served` is found between passes.
    if (event.type === "warning" && noticeEventOf(event)) {
      this.#reminders.noteProblem(event, this.#clock.now());
      this.#passEnded(undefined);
    }
    if (event.type === "cleared" && noticeEventOf(event.problem)) this.#reminders.noteCleared(event.problem);
  }

  async drain(): Promise<void> {
    this.#lookTimer.close();
    const patienceMs = this.#outbox ? PATIENCE_WITH_OUTBOX_MS : PATIENCE_MS;
    const deliver = () => Promise.all(this.#routes.map((route) => route.drain(patienceMs)));
    await this.#ending.waitFor(this.#afterPass.then(deliver));
    await this.#outbox?.close();
  }

  #stop(): void {
    this.#isStopped = true;
    for (const route of this.#routes) route.stop();
  }

  #routesForWrites(sync: string): Route[] {
    return this.#routes.filter((route) => route.wants({ event: "written", sync }));
  }

  #noteWritten(write: ChangeEvent): void {
    const routes = this.#routesForWrites(write.sync);
    if (!routes.length) return;
    const notice = writeNotice(write, this.#clock.now());
    for (const route of routes) route.owe(notice);
    this.#outbox?.noteWritten(write, routes);
  }

  #noteResult(result: RunResult, writes: ChangeEvent[]): void {
    // A run that began before a reload of the config told its first writes to the notifier before this one.
    if (!this.#writing.delete(result.sync)) for (const write of writes) this.#noteWritten(write);
    this.#outbox?.noteResult(result);
    this.#reminders.noteResult(result, this.#clock.now());
    for (const route of this.#routes) route.runEnded(result);
  }

  /** Passes that end while the outbox is being read share the next look at it. */
  #passEnded(trigger: string | undefined): void {
    if (this.#endedPasses) {
      this.#endedPasses.add(trigger);
      return;
    }
    const triggers = new Set<unknown>([trigger]);
    this.#endedPasses = triggers;
    this.#afterPass = this.#afterPass.then(async () => {
      this.#endedPasses = undefined;
      if (!this.#isStopped) await this.#finishPasses(triggers);
    });
  }

  async #finishPasses(triggers: Set<unknown>): Promise<void> {
    const hasMemory = (await this.#outbox?.look()) || this.#isDaemon;
    // Without a memory every pass would tell of the same problems. A rollback's are for whoever ran it.
    if (hasMemory && !triggers.has("rollback")) this.#remind();
    for (const route of this.#routes) route.passEnded((trigger) => triggers.has(trigger));
    this.#outbox?.passEnded();
    if (this.#outbox?.needsAnotherLook) this.#lookTimer.within(GRACE_MS);
  }

  #remind(): void {
    const outbox = this.#outbox;
    const room = this.#isDaemon ? undefined : outbox?.roomForTold;
    const untold = this.#reminders.remind(outbox?.told ?? {}, this.#clock.now(), room);
    if (!outbox) this.#reminders.noteStored({});
    if (untold)
      outbox?.warn(`it has no room to remember ${counted(untold, "more problem")}, so only the log has them.`);
  }
}
