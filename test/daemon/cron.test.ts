import { expect, onTestFinished, test, vi } from "vitest";
import { Schedule } from "../../src/daemon/cron.ts";

const MINUTE = 60_000;

/** A schedule of every five minutes, started at 12:01. `runsIn` lets minutes go by, and counts their runs. */
function started() {
  vi.useFakeTimers({ now: Date.parse("2030-01-15T12:01:00Z") });
  const action = vi.fn();
  const schedule = new Schedule(action);
  schedule.set("*/5 * * * *");
  onTestFinished(() => {
    schedule.stop();
    vi.useRealTimers();
  });
  async function runsIn(minutes) {
    action.mockClear();
    await vi.advanceTimersByTimeAsync(minutes * MINUTE);
    return action.mock.calls.length;
  }
  return { schedule, runsIn, stepClock: (minutes) => vi.setSystemTime(Date.now() + minutes * MINUTE) };
}

test("it runs at each time of the expression, until that is replaced or stopped", async () => {
  const { schedule, runsIn } = started();
  expect([await runsIn(3.9), await runsIn(0.1), await runsIn(60)]).toEqual([0, 1, 12]);
  schedule.set("*/10 * * * * *");
  expect(await runsIn(1)).toBe(6);
  schedule.stop();
  expect(await runsIn(10)).toBe(0);
});

test("it keeps its pace after the clock steps back an hour", async () => {
  const { runsIn, stepClock } = started();
  stepClock(-60);
  expect(await runsIn(15)).toBe(3);
});

test("it makes up for 30 skipped days with one run", async () => {
  const { runsIn, stepClock } = started();
  stepClock(30 * 24 * 60);
  expect([await runsIn(1), await runsIn(15)]).toEqual([1, 3]);
});
