import { globMatcher } from "../config/globs.ts";
import type { ReceiverOptions } from "../config/notify.ts";
import { counted } from "../model/text.ts";
import type { RunResult } from "../sync/result.ts";
import { Courier } from "./courier.ts";
import { Holding } from "./holding.ts";
import { idOf, type Notice, type NoticeData } from "./notice.ts";
import { DROPPED, type ReceiverContext, type Undelivered } from "./receiver.ts";
import { openReceiver } from "./receivers/receivers.ts";

const MOST_WAITING = 100_000;
const FIRST_REST_MS = 5000;
const LONGEST_REST_MS = 60_000;
/** After an answer that only a person can change, such as a revoked token. */
const FINAL_REST_MS = 900_000;
const WARN_AGAIN_MS = 600_000;

export interface RouteContext extends ReceiverContext {
  hasOutbox: boolean;
  onTaken(route: Route, notices: Notice[]): void;
}

/** One entry of `notify`, with all that this process has yet to tell it. */
export class Route {
  /** Names the receiver in the outbox. It changes with any of its options. */
  readonly key: string;
  readonly type: string;
  /** The writes that this process answers for, oldest first. */
  readonly owed = new Map<string, Notice>();
  readonly #name: string;
  readonly #events: string[];
  readonly #isWanted: (sync: string) => boolean;
  readonly #context: RouteContext;
  readonly #holding: Holding;
  readonly #courier: Courier;
  readonly #isOneRun: boolean;
  /** The ids of every notice that is held, under way or resting. */
  readonly #pending = new Set<string>();
  /** What failed, by the function that cancels its next try. */
  readonly #resting = new Map<() => void, { notices: Notice[]; isFinal: boolean }>();
  #restMs = FIRST_REST_MS;
  #warned?: { cause: string; at: number };
  #isEnding = false;

  constructor(options: ReceiverOptions, index: number, context: RouteContext) {
    const receiver = openReceiver(options, context);
    this.type = options.type;
    this.key = `${options.type}-${idOf(options).slice(0, 8)}`;
    this.#name = `notify[${index}] (${options.type})`;
    this.#events = options.events;
    this.#isWanted = options.syncs ? globMatcher(options.syncs) : () => true;
    this.#context = context;
    this.#isOneRun = receiver.takes === "pass";
    this.#holding = new Holding(receiver);
    this.#courier = new Courier({
      clock: context.clock,
      receiver,
      timeoutMs: options.timeoutSeconds * 1000,
      onTaken: (notices) => this.#noteTaken(notices),
      onFailed: (notices, error) => this.#noteFailed(notices, error),
    });
  }

  wants({ event, sync }: Pick<NoticeData, "event" | "sync">): boolean {
    const isOfInterest = this.#events.includes(event === "summary" ? "written" : event);
    return isOfInterest && (sync === undefined || this.#isWanted(sync));
  }

  get isIdle(): boolean {
    return !this.#pending.size;
  }

  /** Takes on a write. */
  owe(notice: Notice): void {
    if (this.#pending.size >= MOST_WAITING) {
      this.#warnRarely("too many notifications are waiting, so new ones are dropped. Check the receiver.");
      return;
    }
    this.owed.set(notice.id, notice);
    this.offer(notice);
  }

  /** Sends a notice that is remembered elsewhere, unless it is on its way already. */
  offer(notice: Notice): void {
    if (this.#pending.has(notice.id)) return;
    this.#pending.add(notice.id);
    if (isOfWrite(notice)) this.#holding.hold(notice);
    else this.#send([notice]);
  }

  /** An offered notice no longer needs sending. */
  withdraw(id: string): void {
    if (!this.owed.has(id)) this.#pending.delete(id);
  }

  noteWriting(sync: string): void {
    this.#holding.noteWriting(sync);
  }

  runEnded(result: RunResult): void {
    if (this.wants({ event: "written", sync: result.sync })) this.#send(this.#holding.runEnded(result));
  }

  forget(sync: string): void {
    this.#holding.forget(sync);
  }

  passEnded(isOfPass: (trigger: unknown) => boolean): void {
    const notices = this.#holding.passEnded(isOfPass, this.#context.clock.now());
    // The run that this pass starts also serves the earlier passes whose run never started.
    this.#send(this.#isOneRun && notices.length ? [...this.#endRests({ withFinal: true }), ...notices] : notices);
  }

  async drain(patienceMs: number): Promise<void> {
    this.#isEnding = true;
    const resting = this.#endRests({ withFinal: false });
    this.#send([...resting, ...this.#holding.passEnded(() => true, this.#context.clock.now())]);
    await this.#courier.drain(patienceMs);
  }

  /** Ends every call and timer, and says what is left. */
  stop(): void {
    this.#isEnding = true;
    this.#endRests({ withFinal: false });
    this.#courier.stop();
    if (!this.#pending.size) return;
    const left = `${counted(this.#pending.size, "notification")} undelivered at exit`;
    const cause = this.#holding.count ? "It waits until every destination of a sync is written" : "Check the receiver";
    const fate = this.#context.hasOutbox
      ? "The next pass tries again"
      : "With an `outbox`, the next pass would send them";
    this.#warn(`${left}. ${cause}. ${fate}.`);
  }

  #send(notices: Notice[]): void {
    if (notices.length) this.#courier.add(notices.filter(({ id }) => this.#pending.has(id)));
  }

  #noteTaken(notices: Notice[]): void {
    this.#restMs = FIRST_REST_MS;
    this.#warned = undefined;
    this.#drop(notices);
    this.#context.onTaken(this, notices);
  }

  #drop(notices: Notice[]): void {
    for (const { id } of notices) {
      this.owed.delete(id);
      this.#pending.delete(id);
    }
  }

  #noteFailed(notices: Notice[], { isFinal, message, retryAfterMs }: Undelivered): void {
    const [first] = notices as [Notice];
    const cause = `the notification "${first.data.event}" was not delivered: ${message}`;
    const isDropped = isFinal && !this.#context.hasOutbox && isOfWrite(first);
    if (isFinal) this.#warn(isDropped ? `${cause} ${DROPPED}` : cause, first.data.sync);
    else this.#warnRarely(cause, first.data.sync, describeWait(retryAfterMs));

    if (isDropped) this.#drop(notices);
    else if (!this.#isEnding) this.#rest(notices, isFinal);
    if (!isFinal) this.#restMs = Math.min(2 * this.#restMs, LONGEST_REST_MS);
  }

  #rest(notices: Notice[], isFinal: boolean): void {
    const cancel = this.#context.clock.after(isFinal ? FINAL_REST_MS : this.#restMs, () => {
      this.#resting.delete(cancel);
      this.#send(notices);
    });
    this.#resting.set(cancel, { notices, isFinal });
  }

  /** Cancels every next try, and gives the notices that are worth one now. */
  #endRests({ withFinal }: { withFinal: boolean }): Notice[] {
    const rests = [...this.#resting.values()].filter(({ isFinal }) => withFinal || !isFinal);
    for (const cancel of this.#resting.keys()) cancel();
    this.#resting.clear();
    return rests.flatMap(({ notices }) => notices);
  }

  /** `detail` may differ each time, and makes no new cause. */
  #warnRarely(cause: string, sync?: string, detail = ""): void {
    const at = this.#context.clock.monotonic();
    if (this.#warned?.cause === cause && at - this.#warned.at < WARN_AGAIN_MS) return;
    this.#warned = { cause, at };
    this.#warn(cause + detail, sync);
  }

  #warn(cause: string, sync?: string): void {
    this.#context.emit({ type: "warning", code: "notify_failed", message: `${this.#name}: ${cause}`, sync });
  }
}

const describeWait = (ms = 0): string =>
  ms > 0 ? ` It asked for a wait of ${counted(Math.ceil(ms / 1000), "second")}.` : "";

const isOfWrite = ({ data }: Notice): boolean => data.event === "written" || data.event === "summary";
