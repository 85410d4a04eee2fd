import { isOnDisk, TIMEOUT_SECONDS } from "../stores.ts";

const MOST_RELOADS = 2;

/** Each changes a config without changing what is to be stored. */
const EDITS = {
  "is as it was": (config) => config,
  "changes its syncs": (config) => ({
    ...config,
    syncs: config.syncs.map((sync) => ({ ...sync, warnBefore: "1d" })),
  }),
  "changes its stores": (config) => {
    const changed = ([name, store]) => [
      name,
      isOnDisk(name) ? store : { ...store, timeoutSeconds: TIMEOUT_SECONDS + 0.001 },
    ];
    return { ...config, stores: Object.fromEntries(Object.entries(config.stores).map(changed)) };
  },
};

/** A replica reads its config again. That is likeliest while one of its writes is under way. */
export function reloads(simulation) {
  const { random, replicas } = simulation;
  let left = random.pick([0, 0, 0, MOST_RELOADS]);
  const writers = () => replicas.filter(({ waiting }) => waiting.some(({ write }) => write));
  return {
    weight() {
      if (!left) return 0;
      return writers().length ? 0.2 : 0.01;
    },
    take() {
      left--;
      const replica = random.pick(writers().length ? writers() : replicas);
      const [words, edit] = random.pick(Object.entries(EDITS));
      const label = `reloads a config that ${words}`;
      return simulation.step({ label, by: replica }, () => replica.reload(edit));
    },
  };
}
