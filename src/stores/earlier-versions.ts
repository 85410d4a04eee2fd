import type { Present, Store } from "./store.ts";

/** The readable versions before the current one, newest first. A store without versions gives none. */
export async function* earlierVersions({ versions }: Store, name: string): AsyncIterable<Present> {
  if (!versions) return;
  const listed = await versions.list(name);
  // One that is newer than the current version lost a race, awaits rotation or was rolled back by hand.
  const earlier = listed.slice(listed.findIndex(({ isCurrent }) => isCurrent) + 1);
  for (const { version } of earlier.filter(({ isReadable }) => isReadable)) {
    const value = await versions.read(name, version);
    if (value) yield value;
  }
}

/** The number that a version's text stands for, where versions count up from 1. Other text, such as "latest", has none. */
export const versionNumber = (version: string): number | undefined =>
  /^[1-9]\d{0,14}$/.test(version) ? Number(version) : undefined;
