// Time goes by.
import { timeline } from "../runtime/time.ts";

const SOON_MS = 300;

/** The next timer fires: a batch, a pause between attempts, a poll or a retry. While calls wait, only one that is near. */
export function timers(simulation) {
  return {
    weight() {
      const [next] = timeline.timers;
      if (!next) return 0;
      return !simulation.waiting.length || next.due - timeline.elapsed <= SOON_MS ? 1 : 0;
    },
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
