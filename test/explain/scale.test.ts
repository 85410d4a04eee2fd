// Work is counted in looks at the plan, so that no clock decides.
import { expect, test } from "vitest";
import { explainPlan } from "../../src/explain/explain.ts";
import { parsePlan } from "../../src/explain/plan/plan.ts";
import { DEFERRED_SHAPES } from "./large-plans.ts";

async function looksAt(plan, attributes) {
  let looks = 0;
  const watched = (node) => {
    if (typeof node !== "object" || !node) return node;
    for (const key of Object.keys(node)) node[key] = watched(node[key]);
    return new Proxy(node, {
      get(target, key) {
        looks++;
        return target[key];
      },
    });
  };
  const { changes } = await explainPlan(watched(parsePlan(Buffer.from(JSON.stringify(plan)), "plan.json")));
  expect(changes.filter(({ verdict }) => verdict === "deferred_read")).toHaveLength(attributes);
  return looks + changes.flatMap(({ details }) => details).length;
}

test.each(Object.entries(DEFERRED_SHAPES))("deferred attributes take linear work: %s", async (_, planOf) => {
  expect(await looksAt(planOf(200), 200)).toBeLessThan(4.2 * (await looksAt(planOf(50), 50)));
});
