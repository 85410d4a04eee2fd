// Stands in for src/daemon/cron.ts. The seed decides when a scheduled pass comes.
import { timeline } from "./time.ts";

export class Schedule {
  constructor(action) {
    timeline.actor.startScheduledPass = action;
  }

  set() {}
  stop() {}
}
