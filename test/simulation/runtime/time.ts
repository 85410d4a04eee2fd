// Simulated time. Nothing waits for real: a timer runs when the schedule fires it.
import { syncBuiltinESMExports } from "node:module";
import timerPromises from "node:timers/promises";
import { DAY, TODAY } from "../../support/pki.ts";

const START = TODAY + DAY / 2;

class Timeline {
  /** Milliseconds since the schedule began. */
  elapsed = 0;
  /** Each is `{ due, by, action, isSleep }`, soonest first. */
  timers = [];
  /** The replica that the current step belongs to, and with it every timer and call that starts meanwhile. */
  actor = undefined;

  reset() {
    Object.assign(this, { elapsed: 0, timers: [], actor: undefined });
  }

  /** Gives the function that cancels it. */
  after(ms, action, { isSleep = false } = {}) {
    const timer = { due: this.elapsed + Math.max(ms, 0), by: this.actor, action, isSleep };
    this.timers.splice(this.timers.findLastIndex(({ due }) => due <= timer.due) + 1, 0, timer);
    return () => this.cancel((other) => other === timer);
  }

  cancel(isChosen) {
    this.timers = this.timers.filter((timer) => !isChosen(timer));
  }

  now = () => START + Math.floor(this.elapsed);
  sleep = (ms) => new Promise((wake) => this.after(ms, wake, { isSleep: true }));
}

export const timeline = new Timeline();

/** The product's `Clock`. */
export const simulatedClock = (random) => ({
  now: timeline.now,
  monotonic: () => timeline.elapsed,
  sleep: timeline.sleep,
  after: (ms, action) => timeline.after(ms, action),
  random: random.fraction,
});

/** The adapters take deadlines, quotas and jitter from the process and not from a `Clock`, so those are replaced too. */
export function replaceProcessTimers() {
  globalThis.setTimeout = (action, ms = 0, ...values) => {
    const handle = { cancel: timeline.after(ms, () => action(...values)), ref: () => handle, unref: () => handle };
    return handle;
  };
  globalThis.clearTimeout = (handle) => handle?.cancel?.();
  timerPromises.setTimeout = (ms, value) => timeline.sleep(ms).then(() => value);
  AbortSignal.timeout = (ms) => {
    const deadline = new AbortController();
    timeline.after(ms, () => deadline.abort(new DOMException("timed out", "TimeoutError")));
    return deadline.signal;
  };
  performance.now = () => timeline.elapsed;
  Math.random = () => 0.5;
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
