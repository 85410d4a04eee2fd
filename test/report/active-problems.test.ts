import { expect, test } from "vitest";
import { ActiveProblems } from "../../src/report/active-problems.ts";
import { toLogRecord } from "../../src/report/log-record.ts";

const MINUTE = 60_000;
const refusal = { type: "refused", sync: "shop", code: "expired", secrets: ["out:shop"], message: "expired" };
const failure = { ...refusal, type: "failed", code: "store_error", message: "denied" };

/** What is logged at each step of [minute, the problems then]. */
function loggedOver(...steps) {
  const problems = new ActiveProblems();
  return steps.map(([minute, current]) =>
    problems
      .update(current, minute * MINUTE)
      .map(toLogRecord)
      .map(({ event, code }) => `${event} ${code}`),
  );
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
  const problems = new ActiveProblems();
  return steps.map((current) =>
    problems.update(current, 0).flatMap((event) => (event.type === "cleared" ? event.problem.secrets : [])),
  );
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
