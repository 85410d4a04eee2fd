import { at } from "../history.ts";

export const PRUNING = {
  // On AWS a prune only takes labels off, and a secret that lost its current one would fail as no whole value.
  "`keepVersions` spares the newest versions": ({ removals }) =>
    removals.filter(({ depth, destination }) => depth < destination.entry.keepVersions).map(at),
};
