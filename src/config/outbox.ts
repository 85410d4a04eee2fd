// Where the outbox lies.
import { groupBy } from "../model/group.ts";
import { type StoreEntry, storeEntry } from "../stores/registry.ts";
import { folderKeys, isStored, type Reference, type SecretReference, secretKey } from "./references.ts";
import { inputsOf, type Sync } from "./sync.ts";
import { fixedStart, hasPlaceholder } from "./template.ts";

/** A file store must be able to write `.versions/` anyway, and no pattern or drop looks there. */
const FILE_NAME = ".versions/.outbox";
const SECRET_NAME = "certcanon-outbox";
/** The further secrets of an outbox have a number after its name. */
const FURTHER = /-\d{1,2}$/;

export interface OutboxPlace extends Reference {
  isDefault?: boolean;
  /** Of a default one: its place beside the destinations of each other store, for when this one fails. */
  spares?: Reference[];
}

/** Beside the destinations, so that whatever lets certcanon write those lets it write this too. */
export function defaultOutbox(stores: Iterable<StoreEntry>, syncs: Sync[], folder: string): OutboxPlace {
  const destinations = syncs.flatMap(({ to }) => to.map(({ secret }) => secret));
  // By the order of `stores`, so that adding a sync seldom moves the outbox.
  const firsts = [...stores].flatMap((store) => destinations.find((secret) => secret.store === store) ?? []);
  const rank = ({ store }: Reference) => (store.traits.isLocal ? 0 : canKeepOutbox(store) ? 1 : 2);
  const places = firsts.sort((a, b) => rank(a) - rank(b)).map((destination) => beside(destination, folder));
  const [place = beside(undefined, folder), ...spares] = distinctPlaces(places);
  return { ...place, isDefault: true, spares };
}

export const distinctPlaces = (places: Reference[]): Reference[] =>
  [...groupBy(places, (place) => [secretKey(place)]).values()].map(([first]) => first as Reference);

export const placesOf = (outbox?: OutboxPlace): Reference[] => (outbox ? [outbox, ...(outbox.spares ?? [])] : []);

/** Where the default would be if any one of the destinations, or any store of files, came first. */
export function possibleOutboxes(stores: Iterable<StoreEntry>, syncs: Sync[], folder: string): Reference[] {
  const destinations = syncs.flatMap(({ to }) => to.map(({ secret }) => secret));
  const files = [...stores].filter(({ traits }) => traits.isLocal).map((store) => ({ store, name: FILE_NAME }));
  return [...files, ...destinations.map((destination) => beside(destination, folder))];
}

export const canKeepOutbox = (store: StoreEntry): boolean =>
  !store.traits.isSourceOnly && store.traits.valueType !== "certificate" && optionsOf(store).create !== false;

export const isDefaultName = (name: string): boolean => name.endsWith(SECRET_NAME);

function beside(destination: Reference | undefined, folder: string): Reference {
  if (destination?.store.traits.isLocal) return { store: destination.store, name: FILE_NAME };
  if (destination && canKeepOutbox(destination.store)) return besideSecret(destination, folder);
  return { store: storeEntry("(config folder)", { type: "file", root: "." }, folder), name: FILE_NAME };
}

function besideSecret({ store, name }: Reference, folder: string): Reference {
  const prefix = hasPlaceholder(name) ? fixedStart(name) : name.slice(0, name.lastIndexOf("/") + 1);
  const fitting = [prefix + SECRET_NAME, SECRET_NAME].find((one) => store.traits.name.pattern.test(one));
  if (fitting) return { store, name: fitting };
  // The destination is in many namespaces, so the outbox goes into our own.
  const { namespace, namespaceSelector, selector, types, watch, ...options } = optionsOf(store);
  return { store: storeEntry(`${store.name} (own namespace)`, options, folder), name: SECRET_NAME };
}

const optionsOf = ({ settings }: StoreEntry): Record<string, unknown> => JSON.parse(settings);

export function whyNoOutbox(outbox: Reference, syncs: Sync[], tokens: SecretReference[]): string | undefined {
  const { traits, title } = outbox.store;
  if (traits.isSourceOnly || traits.valueType === "certificate")
    return `cannot be kept in ${title}. Choose another store.`;
  if (outbox.field !== undefined) return "must be a whole secret. Remove the #FIELD.";
  if (/[{*]/.test(outbox.name) || !traits.name.pattern.test(outbox.name)) {
    return `must name one secret: ${traits.name.rule}.`;
  }
  const user = syncs.find((sync) =>
    [...inputsOf(sync), ...sync.to.map(({ secret }) => secret)].some((other) => overlapsOutbox(other, outbox)),
  );
  if (user) return `sync "${user.name}" reads or writes it. Give the outbox a name of its own, outside every source.`;
  const isToken = tokens.filter(isStored).some((token) => overlapsOutbox(token, outbox));
  return isToken ? "a token is kept there. Give the outbox a name of its own." : undefined;
}

/** Whether a reference is this config's outbox, a folder that contains it, or any config's default outbox. */
export function overlapsOutbox(reference: Reference, outbox: OutboxPlace | undefined): boolean {
  if (reference.name.includes(SECRET_NAME) && isDefaultName(reference.name.replace(FURTHER, ""))) return true;
  if (!outbox || outbox.isDefault) return false;
  const key = secretKey(reference);
  if (outbox.store.traits.versionsPerDay && key.replace(FURTHER, "") === secretKey(outbox)) return true;
  return [secretKey(outbox), ...folderKeys(outbox)].includes(key);
}
