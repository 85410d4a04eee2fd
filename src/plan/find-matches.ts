import type { Reference } from "../config/references.ts";
import { endsWithPlaceholder, firstDeepPlaceholder, fixedStart, nameMatcherOf } from "../config/template.ts";

/** How many folders {name**} goes down. It also ends a loop of symlinks. */
export const DEEPEST_MATCH = 12;

/** A store's `list`. One with folders stops at the next `/`, and keeps it on a folder's name. */
type List = (prefix: string) => Promise<string[]>;

/** The names in a store that a pattern's source matches. */
export async function findMatches(source: Reference, list: List): Promise<string[]> {
  const matches = nameMatcherOf(source);
  const mayLeadToMatch = folderFilterOf(source);
  const { hasFolders } = source.store.traits;
  const isDeep = firstDeepPlaceholder(source.name) >= 0;
  const wantsFolders = wantsFoldersOnly(source);
  const found: string[] = [];

  async function search(prefix: string, depth: number): Promise<void> {
    const entries = await list(prefix);
    // Every folder on the way would match {name**}, so it takes the first that has a file of its own.
    const hasFile = entries.some((entry) => !entry.endsWith("/"));
    if (isDeep && wantsFolders && depth > 0 && hasFile && matches(prefix.slice(0, -1))) {
      found.push(prefix.slice(0, -1));
      return;
    }
    for (const entry of entries) {
      const isFolder = entry.endsWith("/");
      const name = isFolder ? entry.slice(0, -1) : entry;
      const canBeMatch = isFolder ? hasFolders && !(isDeep && wantsFolders) : !wantsFolders;
      if (canBeMatch && matches(name)) found.push(name);
      else if (isFolder && entry !== prefix && depth < DEEPEST_MATCH && mayLeadToMatch(name))
        await search(entry, depth + 1);
    }
  }
  await search(fixedStart(source.name), 0);
  return found;
}

/** The match that a secret is or lies in, going by its name alone. */
export function matchContaining(source: Reference, name: string): string | undefined {
  const matches = nameMatcherOf(source);
  if (!source.store.traits.hasFolders) return matches(name) && name;
  const segments = name.split("/");
  const folders = segments.slice(1).map((_, index) => segments.slice(0, index + 1).join("/"));
  if (!wantsFoldersOnly(source)) return [...folders, name].find(matches);
  // Only a listing can tell which of the folders on the way {name**} stands for.
  return firstDeepPlaceholder(source.name) < 0 ? folders.find(matches) : undefined;
}

/** Without a suffix such as .pem, a pattern would take every stray file for a drop. */
const wantsFoldersOnly = ({ store, name }: Reference): boolean => store.traits.hasFolders && endsWithPlaceholder(name);

/** Tells whether a folder's path fits the start of the pattern, and leaves some of the pattern to match. */
function folderFilterOf(source: Reference): (folder: string) => boolean {
  const deepStart = firstDeepPlaceholder(source.name);
  const fixedFolders = (deepStart < 0 ? source.name : source.name.slice(0, deepStart)).split("/").slice(0, -1);
  const matchers = fixedFolders.map((name) => nameMatcherOf({ ...source, name }));
  return (folder) =>
    folder.split("/").every((segment, index) => (matchers[index] ? matchers[index](segment) : deepStart >= 0));
}
