// The flaws are in sabotage.ts.
import { afterAll, expect, test } from "vitest";
import { buildSimulation } from "./launch.js";

const simulation = await buildSimulation();
afterAll(simulation.close);
const { result: catches } = await simulation.run("sabotage");

test.each(catches)("the simulation catches $flaw", ({ seed, withoutFlaw }) => {
  expect(seed, "the first seed that breaks the flaw's invariant").toBeTypeOf("number");
  expect(withoutFlaw, `what seed ${seed} breaks without the flaw`).toEqual([]);
});
