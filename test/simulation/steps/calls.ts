// A store answers a call, truly or with a fault.
import { canBeStale, isOnDisk } from "../stores.ts";

const READ_FAULTS = ["stale", "stale", "stale", "stale", "throttle", "down", "deny"];
const WRITE_FAULTS = ["lose", "lose", "lose", "late", "throttle", "down", "deny"];
const MOST_LATENCY_MS = 40;

/** Most races need one call to be slow while the other replica does a whole run. */
export function answers(simulation) {
  const { random, history } = simulation;
  const faultFor = faults(random);
  const slowRate = random.pick([0, 0.15, 0.3]);
  /** For each call, the step before which it is not answered unless there is nothing else to do. */
  const slowUntil = new WeakMap();

  function promptCalls() {
    const now = history.steps.length;
    for (const call of simulation.waiting) {
      if (!slowUntil.has(call)) slowUntil.set(call, random.chance(slowRate) ? now + random.between(5, 30) : 0);
    }
    return simulation.waiting.filter((call) => slowUntil.get(call) <= now);
  }

  return {
    weight() {
      if (promptCalls().length) return 1;
      return simulation.waiting.length ? 0.1 : 0;
    },
    async take() {
      await simulation.wait(random.between(0, MOST_LATENCY_MS));
      const prompt = promptCalls();
      const call = random.pick(prompt.length ? prompt : simulation.waiting);
      await simulation.answer(call, faultFor(call));
    },
  };
}

/** Gives the function that chooses a call's fault. Now and then a fault lasts for several calls to its store. */
function faults(random) {
  const rate = random.pick([0, 0, 0.05, 0.15, 0.3]);
  const spells = new Map();
  return (call) => {
    const { store, write } = call;
    if (!spells.get(store)?.calls && random.chance(write ? 1.5 * rate : rate)) {
      const fault = random.pick(write ? WRITE_FAULTS : READ_FAULTS);
      spells.set(store, { fault, writesOnly: write, calls: random.chance(0.15) ? random.between(2, 8) : 1 });
    }
    const spell = spells.get(store);
    if (!spell?.calls || (spell.writesOnly && !write)) return undefined;
    spell.calls--;
    return canMeet(call, spell.fault) ? spell.fault : undefined;
  };
}

function canMeet({ store, write, operation, name }, fault) {
  // The least role cannot list the versions of a source, so Key Vault's denial is no fault there.
  if (store === "azure" && operation === "ListSecretVersions" && /^in-/.test(name) && fault === "deny") return false;
  if (isOnDisk(store)) return fault === "deny";
  return fault !== "stale" || (canBeStale(store) && !write);
}

/** A write whose connection was cut reaches the store after all. */
export function lateWrites(simulation) {
  return {
    weight: () => (simulation.lateCalls.length ? 0.1 : 0),
    take: () => simulation.landLateCall(),
    async finish() {
      while (simulation.lateCalls.length) await simulation.landLateCall();
    },
  };
}
