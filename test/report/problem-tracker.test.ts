import { expect, test } from "vitest";
import { toLogRecord } from "../../src/report/log-record.ts";
import { ProblemTracker } from "../../src/report/problem-tracker.ts";

const MINUTE = 60_000;
const refusal = { type: "refused", sync: "shop", code: "expired", secrets: ["out:shop"], message: "expired" };
const failure = { ...refusal, type: "failed", code: "store_error", message: "denied" };

/** A tracker, and `check`, which gives the log lines for a check that finds `problems` at that minute. */
function tracking() {
  let time = 0;
  const events = [];
  const tracker = new ProblemTracker({ now: () => time, monotonic: () => time }, (event) => events.push(event));
  function take(minute, event) {
    time = minute * MINUTE;
    tracker.emit(event);
    return events.splice(0).flatMap((one) => toLogRecord(one) ?? []);
  }
  const check = (minute, problems) => take(minute, { type: "checked", check: "orphans", sync: "shop", problems });
  return { tracker, take, check };
}

/** What is logged at each step of [minute, the problems then]. */
function loggedOver(...steps) {
  const { check } = tracking();
  return steps.map((step) => check(...step).map(({ event, code }) => `${event} ${code}`));
}

test("a problem is logged when it starts, hourly, when its cause changes, and when it clears", () => {
  const changed = { ...refusal, message: "another one expired" };
  expect(loggedOver([0, [refusal]], [59, [refusal]], [61, [refusal]], [62, [changed]], [63, []], [64, []])).toEqual([
    ["refused expired"],
    [],
    ["refused expired"],
    ["refused expired"],
    ["cleared expired"],
    [],
  ]);
});

test("a refusal is not called cleared while the store cannot be read", () => {
  expect(loggedOver([0, [refusal]], [1, [failure]], [2, [refusal]])).toEqual([
    ["refused expired"],
    ["failed store_error"],
    ["cleared store_error"],
  ]);
});

/** The secrets that are called cleared at each step. */
function clearedOver(...steps) {
  const { check } = tracking();
  return steps.map((found) => check(0, found).flatMap(({ event, secrets }) => (event === "cleared" ? secrets : [])));
}

test("a destination is called cleared only when it leaves a refusal, whichever others join or leave", () => {
  const steps = [["b"], ["a", "b", "c"], ["b", "c"], ["b"]].map((secrets) => [{ ...refusal, secrets }]);
  expect(clearedOver(...steps, [])).toEqual([[], [], ["a"], ["c"], ["b"]]);
});

test("a refusal that another one covers is not called cleared, and is logged when it shows again", () => {
  const other = { ...refusal, code: "unstorable" };
  expect(loggedOver([0, [refusal]], [1, [other]], [2, [refusal]], [3, []])).toEqual([
    ["refused expired"],
    ["refused unstorable"],
    ["refused expired"],
    ["cleared expired", "cleared unstorable"],
  ]);
});

test("a warning that is only worded anew is not called cleared", () => {
  const warning = (message) => [{ type: "warning", sync: "shop", code: "no_namespace", message }];
  expect(loggedOver([0, warning("one")], [1, warning("two")], [2, []])).toEqual([
    ["warning no_namespace"],
    ["warning no_namespace"],
    ["cleared no_namespace"],
  ]);
});

test("one check does not clear the problems of another, and a forgotten sync loses those of its runs", () => {
  const { tracker, take, check } = tracking();
  const outcome = { secret: "out:shop", outcome: "refused", code: "malformed", message: "damaged" };
  take(0, { type: "finished", result: { sync: "shop", destinations: [outcome], warnings: [] } });
  check(1, [{ type: "warning", sync: "shop", code: "orphaned", secrets: ["out:old"], message: "no source" }]);
  expect(tracker.current()).toMatchObject([
    { code: "malformed", secrets: ["out:shop"], since: 0 },
    { code: "orphaned", since: MINUTE },
  ]);
  expect(take(2, { type: "forgotten", sync: "shop" })).toMatchObject([{ event: "cleared", code: "malformed" }]);
  expect(tracker.current()).toMatchObject([{ code: "orphaned" }]);
});

test("a failure at one destination does not keep another's problem from clearing", () => {
  const elsewhere = { ...failure, secrets: ["aws:shop"] };
  expect(loggedOver([0, [refusal, elsewhere]], [1, [elsewhere]])[1]).toEqual(["cleared expired"]);
});

test("a certificate goes on to expire while its store is down, and that is not logged as cleared", () => {
  const { take } = tracking();
  const stored = { subject: "CN=shop", sha256: "a", notBefore: 0, notAfter: 100 * MINUTE };
  const logged = (minute, outcome) => {
    const result = { sync: "shop", destinations: [{ secret: "out:shop", ...outcome }], warnings: [] };
    return take(minute, { type: "finished", result }).map(({ event, code }) => `${event} ${code}`);
  };
  const down = { outcome: "failed", code: "store_error", message: "denied" };
  expect(logged(0, { outcome: "unchanged", version: "1", stored })).toEqual([]);
  expect(logged(90, down)).toEqual(["failed store_error", "warning expiring"]);
  expect(logged(101, down)).toEqual(["warning expired"]);
});
