import { setTimeout as sleep } from "node:timers/promises";

/** Time and chance. They are passed in so that the simulation can run the real code on a clock of its own. */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Milliseconds on a count that never jumps, for measuring how long something took. */
  monotonic(): number;
  sleep(ms: number): Promise<void>;
  /** Runs `action` once after `ms`, and gives the function that cancels it. */
  after(ms: number, action: () => void): () => void;
  /** From 0 up to 1, for spreading out retries. */
  random(): number;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sleep: (ms) => sleep(ms),
  after(ms, action) {
    const timer = setTimeout(action, ms);
    return () => clearTimeout(timer);
  },
  random: () => Math.random(),
};

/** Whether `work` ended within `ms`. The work goes on either way. */
export function endsWithin(clock: Clock, ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => resolve(false));
    work.then(() => resolve(true), reject).finally(cancel);
  });
}
