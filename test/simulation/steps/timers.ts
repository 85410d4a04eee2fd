// Time goes by.
import { timeline } from "../runtime/time.ts";

const SOON_MS = 300;
/** Keeps a schedule from idling through hours of token renewals. */
const LONGEST_IDLE_MS = 120_000;

/** The next timer fires: a batch, a pause between attempts, a poll or a retry. While calls wait, only one that is near. */
export function timers(simulation) {
  return {
    weight() {
      const [next] = timeline.timers;
      const reach = simulation.waiting.length ? SOON_MS : LONGEST_IDLE_MS;
      return next && next.due - timeline.elapsed <= reach ? 1 : 0;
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
