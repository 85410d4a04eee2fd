import { timeline } from "../runtime/time.ts";

const HOUR_MS = 3_600_000;

/** The time of day is set back to before the replicas started. No notification may depend on it going forward. */
export function clockSteps(simulation) {
  const { random, scenario } = simulation;
  // In place, the wait for a half-done delivery is rightly measured on that clock.
  const isSuited = scenario.outbox && !scenario.destinations.some(({ inPlace }) => inPlace);
  let left = isSuited ? random.pick([0, 0, 1]) : 0;
  return {
    weight: () => (left ? 0.02 : 0),
    take() {
      left--;
      return simulation.step({ label: "the clock is set back an hour", fault: "clock" }, () => {
        timeline.offset -= HOUR_MS;
      });
    },
  };
}
