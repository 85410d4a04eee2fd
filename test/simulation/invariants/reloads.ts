// A reload may come at any moment. The invariants on values and split sets say that it tears and loses nothing.
import { hostsOf, publicationsOf, resultAfter, survivorsOf } from "../history.ts";

const changesOf = ({ lines }) => lines.filter(({ event, changed }) => event === "reloaded" && changed.length);

/** One shard may have them all. Another invariant says that each sync has a shard. */
const hasSyncs = (history, host) =>
  !history.scenario.isSharded || history.scenario.config.syncs.some(({ name }) => hostsOf(history, name).has(host));

export const RELOADS = {
  "a reload changes no sync between two writes of one run": (history) =>
    changesOf(history)
      .filter(({ by, step }) => {
        const writes = publicationsOf(history).filter((one) => one.by === by && !one.isLate);
        const before = writes.findLast((one) => one.step < step);
        const after = writes.find((one) => one.step > step);
        const result = before && resultAfter(history, before);
        return after && result && result === resultAfter(history, after);
      })
      .map(({ step }) => `step ${step}`),

  "a sync that a reload changed runs without waiting for a pass": (history) => {
    const { lines, scenario, faultlessFrom } = history;
    // While a store is listed again, any other pass may take the sync along.
    const isListed = scenario.hasNamespaces || scenario.config.syncs[0].name.includes("{");
    const passes = lines.filter(({ event, trigger }) => event === "pass" && (isListed || trigger === "reload"));
    return changesOf(history)
      .filter(({ by }) => survivorsOf(history).includes(by))
      .filter(({ by }) => hasSyncs(history, by.host))
      .filter(
        ({ by, step }) => !passes.some((pass) => pass.by === by && pass.step > step && pass.step <= faultlessFrom),
      )
      .map(({ step }) => `step ${step}`);
  },
};
