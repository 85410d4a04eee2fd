// Folds the syncs of secrets that are alike into patterns.
import { label, type Reference } from "../config/references.ts";
import { nameMatcherOf } from "../config/template.ts";
import { groupBy } from "../model/group.ts";
import { type DestinationEntry, hasNoOtherMaterial, type SyncEntry } from "./adoption.ts";
import type { FoundSet, Location } from "./sets.ts";
import type { TargetListing } from "./targets.ts";

/** One entry of the new config, and what it keeps. */
export interface Adoption {
  entry: SyncEntry;
  sets: FoundSet[];
  /** It keeps the CAs in a secret whose leaf another sync keeps. */
  isBesideLeaf?: boolean;
}

const secretOf = ({ sets: [set] }: Adoption): Reference =>
  ((set as FoundSet).locations[0] as Location).secret.reference;

/** From the widest pattern to the narrowest: all that are alike, those of one folder, those with one first word. */
const GROUPINGS = [
  () => "",
  (name: string) => name.slice(0, name.lastIndexOf("/") + 1),
  (name: string) => name.match(/^(.*\/)?[^-_.]*/s)?.[0] ?? "",
];

/** A pattern is made only if it matches no secret but its own. */
export function foldIntoPatterns(
  adoptions: Adoption[],
  listings: TargetListing[],
  takenNames: Set<string>,
): Adoption[] {
  const patterns: Adoption[] = [];
  const single = new Set(adoptions);
  for (const groupOf of GROUPINGS) {
    const alike = groupBy([...single].filter(canBeMatch), (one) => [`${shapeOf(one)} ${groupOf(secretOf(one).name)}`]);
    for (const group of alike.values()) {
      const pattern = group.length > 1 ? patternFor(group, listings) : undefined;
      if (!pattern || takenNames.has(pattern.entry.name)) continue;
      patterns.push(pattern);
      for (const adoption of group) single.delete(adoption);
    }
  }
  return [...patterns, ...single];
}

/** Only a sync that keeps all the material of one secret, and is named after it, can be part of a pattern. */
function canBeMatch(adoption: Adoption): boolean {
  const [location, ...others] = (adoption.sets[0] as FoundSet).locations;
  return (
    !others.length && hasNoOtherMaterial(location as Location) && adoption.entry.name.endsWith(secretOf(adoption).name)
  );
}

/** All of an entry but the secret's name. */
function shapeOf(adoption: Adoption): string {
  const { name, kind, passwords, keyType, to } = adoption.entry;
  const { store, name: secret } = secretOf(adoption);
  return JSON.stringify([
    store.name,
    name.slice(0, -secret.length),
    kind,
    passwords,
    keyType,
    { ...to[0], secret: "" },
  ]);
}

function patternFor(group: Adoption[], listings: TargetListing[]): Adoption | undefined {
  const [first] = group as [Adoption];
  const { store, name: firstName } = secretOf(first);
  const names = group.map((adoption) => secretOf(adoption).name);
  const start = commonStart(names).match(/^.*[-_./]/s)?.[0] ?? "";
  const rests = names.map((name) => name.slice(start.length));
  const end = reversed(commonStart(rests.map(reversed))).match(/[-_./].*$/s)?.[0] ?? "";
  // With nothing fixed it would claim every later secret, and in a store of folders only an ending makes it match files.
  if (!end && (!start || store.traits.hasFolders)) return undefined;
  const isDeep = rests.some((rest) => rest.slice(0, rest.length - end.length).includes("/"));
  const source = { store, name: `${start}${isDeep ? "{name**}" : "{name}"}${end}` };

  const listing = listings.find((one) => one.store === store && start.startsWith(one.prefix) && !one.unlisted.length);
  const matches = nameMatcherOf(source);
  const matched = listing?.names.filter((name) => matches(name));
  if (matched?.length !== names.length || !names.every((name) => matches(name))) return undefined;

  const { entry } = first;
  const name = entry.name.slice(0, -firstName.length) + source.name.replace("{name**}", "{name}");
  const to = [{ ...(entry.to[0] as DestinationEntry), secret: label(source) }];
  const from = entry.from.map((one) => label(source) + one.slice(label(secretOf(first)).length));
  return { entry: { ...entry, name, from, to }, sets: group.flatMap(({ sets }) => sets) };
}

function commonStart([first = "", ...others]: string[]): string {
  let start = first;
  for (const text of others) {
    while (!text.startsWith(start)) start = start.slice(0, -1);
  }
  return start;
}

const reversed = (text: string): string => text.split("").reverse().join("");
