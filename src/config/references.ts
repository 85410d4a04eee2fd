import { posix } from "node:path";
import type { StoreEntry } from "../stores/registry.ts";

export interface Reference {
  store: StoreEntry;
  name: string;
  field?: string;
}

/** Where a password or token is kept. */
export type SecretReference = Reference | { env: string };

export const isStored = (reference: SecretReference): reference is Reference => "store" in reference;

export function splitReference(text: string): { store: string; name: string; field?: string } | undefined {
  const [, store, name, field] = text.match(/^([^:#]+):([^#]+)(?:#(.+))?$/) ?? [];
  return store && name ? { store: store.trim(), name: name.trim(), field } : undefined;
}

/** `./shop/` and `shop` are one folder, and `.` is the root. */
export const tidyName = ({ traits }: StoreEntry, name: string): string =>
  traits.hasFolders ? posix.normalize(name).replace(/^\.?\/?$|\/$/, "") : name;

/** A reference as the config spells it. */
export function label(reference: SecretReference): string {
  if (!isStored(reference)) return `env:${reference.env}`;
  return reference.field === undefined ? secretLabel(reference) : `${secretLabel(reference)}#${reference.field}`;
}

/** The same without its field. */
export const secretLabel = ({ store, name }: Reference): string => `${store.name}:${name || "."}`;

/** Equal for two references to one secret, whichever store entry, field or letter case they use. */
export function secretKey({ store, name }: Reference): string {
  if (!name) return store.backend;
  return `${store.backend}/${store.traits.caseInsensitive ? name.toLowerCase() : name}`;
}

/** The keys of the folders that hold a secret. */
export function folderKeys(reference: Reference): string[] {
  if (!reference.store.traits.hasFolders) return [];
  const key = secretKey(reference);
  const folders: string[] = [];
  for (let end = key.lastIndexOf("/"); end > 0; end = key.lastIndexOf("/", end - 1)) folders.push(key.slice(0, end));
  // The root of a file store at / has the empty key.
  return [...folders, ""];
}
