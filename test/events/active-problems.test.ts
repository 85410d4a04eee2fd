import { expect, test } from "vitest";
import { ActiveProblems } from "../../src/events/active-problems.ts";
import { toLogRecord } from "../../src/events/log-record.ts";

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
