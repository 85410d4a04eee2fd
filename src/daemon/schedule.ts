import { type ScheduledTask, schedule } from "node-cron";

/** node-cron would print its own notes between our JSON lines. */
const SILENT = { info() {}, warn() {}, error() {}, debug() {} };

/** Calls an action at the times of a cron expression, which can be replaced. */
export class Schedule {
  readonly #action: () => void;
  #cron?: string;
  #task?: ScheduledTask;

  constructor(action: () => void) {
    this.#action = () => void action();
  }

  set(cron: string): void {
    if (cron === this.#cron) return;
    this.stop();
    this.#cron = cron;
    this.#task = schedule(cron, this.#action, { logger: SILENT });
    this.#task.on("execution:missed", this.#action);
  }

  stop(): void {
    this.#task?.destroy();
  }
}
