// Patterns that match each other's output would make new copies of a key on every pass.
import { label, type Reference, secretKey } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { listed } from "../model/text.ts";
import { matchContaining } from "./find-matches.ts";
import { expand, patternSource } from "./patterns.ts";

/** Follows a match's output through the config's patterns. Says why it must not be written if it comes back to one. */
export function whyFeedingBack(match: Sync, entries: Sync[], way: string[] = []): string | undefined {
  const { pattern } = match;
  if (pattern === undefined) return undefined;
  if (way.includes(pattern)) {
    const names = listed(way.slice(way.indexOf(pattern)).map((name) => `"${name}"`));
    return (
      `patterns ${names} match each other's output, such as ${label(match.from[0] as Reference)}, and would copy it ` +
      "without end. Write to another folder or prefix, or `exclude` the output."
    );
  }
  for (const next of matchesOfOutput(match, entries)) {
    const reason = whyFeedingBack(next, entries, [...way, pattern]);
    if (reason) return reason;
  }
  return undefined;
}

function matchesOfOutput({ from, to, pattern: own }: Sync, entries: Sync[]): Sync[] {
  return entries.flatMap((entry) => {
    const source = entry.name === own ? undefined : patternSource(entry);
    const outputs = to.filter(({ secret }) => secret.store.backend === source?.store.backend);
    if (!source || !outputs.length) return [];
    const names = outputs
      .filter(({ secret }) => !from.some((input) => secretKey(input) === secretKey(secret)))
      .flatMap(({ secret }) => matchContaining(source, secret.name) ?? []);
    return expand(entry, names);
  });
}
