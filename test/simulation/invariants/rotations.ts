// While a root is replaced, every client trusts every server.
import { at, publicationsOf, stateAt, wasRaced } from "../history.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { LEAVES } from "../scenarios/rotations.ts";
import { labelOf } from "../stores.ts";
import { goesBack } from "./going-back.ts";

/** Each copy of the bundle that does not cover a stored leaf after this step, in words. */
function gapsAt(history, step) {
  const textsOf = (one) => partsOf(one, stateAt(history, one, step).value).map(({ text }) => text);
  const { destinations } = history.scenario;
  return destinations.flatMap((holder) => {
    const leaf = LEAVES.find(({ pem }) => textsOf(holder).some((text) => text.includes(pem)));
    const copies = leaf ? destinations.filter(({ sync }) => sync === "trust") : [];
    return copies
      .filter((copy) => !textsOf(copy)[0].includes(leaf.root.pem))
      .map((copy) => `${labelOf(copy)} does not cover ${labelOf(holder)}`);
  });
}

/** Each write that left a stored leaf without cover, with the `gap` that it opened. */
export function gapsOf(history) {
  if (!history.scenario.isRotation) return [];
  return publicationsOf(history).flatMap((one) => {
    const before = gapsAt(history, one.step - 1);
    const gap = gapsAt(history, one.step).find((other) => !before.includes(other));
    return gap ? { ...one, gap } : [];
  });
}

export const ROTATIONS = {
  "no copy of a bundle stops covering a stored leaf": (history) =>
    gapsOf(history)
      .filter((one) => !(wasRaced(history, one) && goesBack(history, one)))
      .map((one) => `${at(one)}: ${one.gap}`),
};
