// Every kind of step that a schedule can take while there are faults.
import { answers, lateWrites } from "./calls.ts";
import { clockSteps } from "./clock.ts";
import { tidyUps } from "./copies.ts";
import { crashes } from "./crashes.ts";
import { outages } from "./outages.ts";
import { catchUps, deliveries } from "./outsiders.ts";
import { reloads } from "./reloads.ts";
import { rollbacks } from "./rollbacks.ts";
import { stalls, timers } from "./timers.ts";
import { passes, watchEvents, webhooks } from "./triggers.ts";

/**
 * Each is called once for a simulation, and gives:
 *
 *   weight()  how likely it is next, where answering a call weighs 1; 0 when it cannot be taken
 *   take()    takes one step
 *   isOwed()  optional: the time of faults goes on while this holds
 *   finish()  optional: does what is left when the faults are over. These run in the order of this list.
 */
export const STEPS = [
  answers,
  lateWrites,
  crashes,
  timers,
  stalls,
  clockSteps,
  deliveries,
  catchUps,
  passes,
  webhooks,
  reloads,
  outages,
  rollbacks,
  watchEvents,
  tidyUps,
];
