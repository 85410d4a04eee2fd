// What destinations contain.
import { at, publicationsOf, wasRaced } from "../history.ts";
import { partsOf } from "../scenarios/destinations.ts";
import { sourceOf } from "../scenarios/source.ts";
import { labelOf } from "../stores.ts";

const isSameText = (part, other) => part.text === other.text;

/** Key Vault does not give a chain back, so only that of our own imports is known. */
const replacesUnknownChain = ({ destination, replaced }) => destination.store === "keyvault" && !replaced.by;

export const VALUES = {
  "every published value is whole, canonical and matches its key": (history) =>
    publicationsOf(history)
      .filter(({ parts }) => !parts.every(history.scenario.isCanonical))
      .map(at),

  "one pass without faults stores the newest good material": (history) => {
    const { scenario, settled } = history;
    const isNewest = (part, one) =>
      scenario.isCanonical(part) && scenario.includes(part, sourceOf(scenario, one).markFor());
    return scenario.destinations
      .filter((one) => !partsOf(one, settled.get(one)).every((part) => isNewest(part, one)))
      .map(labelOf);
  },

  "a further pass writes nothing": ({ steps, idleFrom }) =>
    steps
      .slice(idleFrom)
      // What the outbox still owes, or waits for, may take longer.
      .filter(({ write, store, name }) => write && store !== "receiver" && !name?.includes("outbox"))
      .map(({ step, label }) => `step ${step}, ${label}`),

  "no value is published twice in a row": (history) => {
    const { isSame = isSameText } = history.scenario;
    return publicationsOf(history)
      .filter(({ parts, replaced }) => parts.every((part, index) => isSame(part, replaced.parts[index])))
      .filter((one) => !wasRaced(history, one) && !replacesUnknownChain(one))
      .map(at);
  },

  "a neighbour's field stays": (history) =>
    publicationsOf(history)
      .filter((one) => dropsNeighbour(one) && !wasRaced(history, one))
      .map(at),
};

export function dropsNeighbour({ destination, value, replaced }) {
  if (!destination.fields || !replaced.value) return false;
  return JSON.parse(value).neighbour !== JSON.parse(replaced.value).neighbour;
}
