// Time goes by.
import { timeline } from "../runtime/time.ts";

/** With no call to answer, the next timer fires: a batch, a pause between attempts, a poll or a retry. */
export function timers(simulation) {
  return {
    weight: () => (timeline.timers.length && !simulation.waiting.length ? 1 : 0),
    take: () => simulation.fireTimer(),
  };
}

/** No store answers for a while, so calls miss their deadlines and Leases run out. */
export function stalls(simulation) {
  const { random } = simulation;
  let left = random.pick([0, 0, 0, 1, 2]);
  return {
    weight: () => (left && simulation.waiting.length ? 0.03 : 0),
    async take() {
      left--;
      const seconds = random.pick([2, 4, 16]);
      await simulation.step({ label: `no store answers for ${seconds} s`, fault: "stall" }, () => {});
      await simulation.wait(seconds * 1000);
    },
  };
}
