import { createTask, type ScheduledTask } from "node-cron";

/** A timer does not notice that the time of day was changed, so the next run is worked out again this often. */
const LONGEST_WAIT_MS = 60_000;

/**
 * Calls an action at the times of a cron expression, which can be replaced. node-cron only works out those times: its
 * own timer stalls when the clock steps back, and makes up for every skipped run when it steps forward.
 */
export class Schedule {
  readonly #action: () => void;
  #task?: ScheduledTask;
  #cron?: string;
  #timer?: NodeJS.Timeout;

  constructor(action: () => void) {
    this.#action = action;
  }

  set(cron: string): void {
    if (cron === this.#cron) return;
    this.stop();
    this.#cron = cron;
    this.#task = createTask(cron, () => {});
    this.#waitFor(this.#nextRun());
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#task?.destroy();
  }

  #nextRun(): number {
    return this.#task?.getNextRuns(1)[0]?.getTime() ?? Infinity;
  }

  #waitFor(due: number): void {
    this.#timer = setTimeout(
      () => {
        const isDue = Date.now() >= due;
        this.#waitFor(isDue ? this.#nextRun() : Math.min(due, this.#nextRun()));
        if (isDue) this.#action();
      },
      Math.min(Math.max(due - Date.now(), 0), LONGEST_WAIT_MS),
    );
  }
}
