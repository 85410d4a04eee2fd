// Simulated time. Nothing waits for real: a timer runs when the schedule fires it.
import { syncBuiltinESMExports } from "node:module";
import timerPromises from "node:timers/promises";
import { DAY, TODAY } from "../../support/pki.ts";
import { seeded } from "../random.ts";

/** Counted from today. It is later than any real time of a file, so that each has settled. */
export const START_DAY = 2;
const START = TODAY + START_DAY * DAY;
/** A timer this short is a pause within some work, such as a batch that waits to be filled. */
const LONGEST_PAUSE_MS = 100;

class Timeline {
  /** Milliseconds since the schedule began. */
  elapsed = 0;
  /** How far the time of day has been set forward or back. */
  offset = 0;
  /** Each is `{ due, by, action, isPause }`, soonest first. */
  timers = [];
  /** The replica that the current step belongs to, and with it every timer and call that starts meanwhile. */
  actor = undefined;
  jitter = seeded("jitter");

  reset(seed) {
    Object.assign(this, { elapsed: 0, offset: 0, timers: [], actor: undefined, jitter: seeded(`jitter ${seed}`) });
  }

  /** Gives the function that cancels it. */
  after(ms, action, { isPause = ms <= LONGEST_PAUSE_MS } = {}) {
    const timer = { due: this.elapsed + Math.max(ms, 0), by: this.actor, action, isPause };
    this.timers.splice(this.timers.findLastIndex(({ due }) => due <= timer.due) + 1, 0, timer);
    return () => this.cancel((other) => other === timer);
  }

  cancel(isChosen) {
    this.timers = this.timers.filter((timer) => !isChosen(timer));
  }

  postpone(isChosen, ms) {
    for (const timer of this.timers.filter(isChosen)) timer.due += ms;
    this.timers.sort((a, b) => a.due - b.due);
  }

  now = () => START + this.offset + Math.floor(this.elapsed);

  sleep(ms, signal = undefined) {
    return new Promise((wake, reject) => {
      signal?.throwIfAborted();
      function abort() {
        cancel();
        reject(signal.reason);
      }
      const end = () => wake(signal?.removeEventListener("abort", abort));
      const cancel = this.after(ms, end, { isPause: true });
      signal?.addEventListener("abort", abort);
    });
  }
}

export const timeline = new Timeline();

/** Timers, clocks and jitter are replaced for the whole process, so the product and the test servers need no seam. */
export function replaceProcessTimers() {
  globalThis.setTimeout = (action, ms = 0, ...values) => {
    const handle = { cancel: timeline.after(ms, () => action(...values)), ref: () => handle, unref: () => handle };
    return handle;
  };
  globalThis.clearTimeout = (handle) => handle?.cancel?.();
  timerPromises.setTimeout = (ms, value, { signal } = {}) => timeline.sleep(ms, signal).then(() => value);
  AbortSignal.timeout = (ms) => {
    const deadline = new AbortController();
    timeline.after(ms, () => deadline.abort(new DOMException("timed out", "TimeoutError")));
    return deadline.signal;
  };
  performance.now = () => timeline.elapsed;
  Date.now = timeline.now;
  globalThis.Date = new Proxy(Date, {
    construct: (RealDate, values) => new RealDate(...(values.length ? values : [timeline.now()])),
  });
  Math.random = () => timeline.jitter.fraction();
  syncBuiltinESMExports();
}

/**
 * Settles when every replica waits for a call or a timer. The process has no socket and no real timer, so that is when
 * its event loop runs empty, whatever file access, imports or cryptography had to finish first.
 */
export function untilIdle() {
  return new Promise((resolve) => {
    process.once("beforeExit", resolve);
    // `beforeExit` comes again only if the loop has had something to do.
    setImmediate(() => {});
  });
}
