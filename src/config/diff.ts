import type { Config } from "./config.ts";

/** The names of the syncs and patterns that differ between two configs. */
export interface SyncChanges {
  added: string[];
  changed: string[];
  removed: string[];
}

const SETTINGS_NEEDING_RESTART = ["server", "lock", "concurrency"] as const;

export function compareSyncs(before: Config, after: Config): SyncChanges {
  const settingsOf = ({ syncs }: Config) => new Map(syncs.map(({ name, settings }) => [name, settings]));
  const [earlier, later] = [settingsOf(before), settingsOf(after)];
  return {
    added: [...later.keys()].filter((name) => !earlier.has(name)),
    changed: [...later.keys()].filter((name) => earlier.has(name) && earlier.get(name) !== later.get(name)),
    removed: [...earlier.keys()].filter((name) => !later.has(name)),
  };
}

/** The settings that differ, of those that a running daemon cannot take up. */
export const changesNeedingRestart = (running: Config, after: Config): string[] =>
  SETTINGS_NEEDING_RESTART.filter((key) => JSON.stringify(running[key]) !== JSON.stringify(after[key]));
