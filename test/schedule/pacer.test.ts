import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pacer } from "../../src/schedule/pacer.ts";

/** Has `count` callers wait at once, and gives their numbers as the turns of the event loop let them through. */
async function turnsOf(pacer, count) {
  const turns = [];
  let current = null;
  const waits = Array.from({ length: count }, async (_, number) => {
    await pacer.wait();
    if (!current) {
      current = [];
      turns.push(current);
      process.nextTick(() => {
        current = null;
      });
    }
    current.push(number);
  });
  await Promise.all(waits);
  return turns;
}

test.each([
  [1, [[0], [1], [2], [3], [4]]],
  [2, [[0, 1], [2, 3], [4]]],
  [Infinity, [[0, 1, 2, 3, 4]]],
])("with %s places in a turn, callers go through in order", async (perTurn, turns) => {
  expect(await turnsOf(new Pacer(perTurn), 5)).toEqual(turns);
});

test("a place that a past turn left free lets nobody through at once", async () => {
  const pacer = new Pacer(Infinity);
  await pacer.wait();
  const order = [];
  setImmediate(() => order.push("a signal"));
  await pacer.wait();
  expect(order).toEqual(["a signal"]);
});

test("what holds back is waited for by callers that were already in line", async () => {
  let urgent = Promise.resolve();
  let endUrgent = () => {};
  const pacer = new Pacer(1, () => urgent);
  const through = [];
  const waits = [0, 1, 2].map((number) => pacer.wait().then(() => through.push(number)));
  await Promise.resolve();
  urgent = new Promise((resolve) => {
    endUrgent = resolve;
  });
  for (let turn = 0; turn < 5; turn++) await nextTurn();
  expect(through).toEqual([0]);

  endUrgent();
  await Promise.all(waits);
  expect(through).toEqual([0, 1, 2]);
});
