import type { KeyType } from "../canon/leaf.ts";
import type { ConsumerName } from "../consumers/profiles.ts";
import type { Parts } from "../formats/format.ts";
import type { Format } from "../formats/table.ts";
import type { GuardCode } from "../model/codes.ts";
import type { Kind } from "../model/kinds.ts";
import type { FileAccess } from "../stores/store.ts";
import type { Endpoint } from "./endpoints.ts";
import type { HostList } from "./hosts.ts";
import { isStored, type Reference, type SecretReference, secretKey } from "./references.ts";

/** One value that a destination has: the whole secret, or one field of it. */
export interface Slot {
  field?: string;
  format: Format;
  /** The format's bytes are stored as base64. */
  isBase64: boolean;
  /** Where a store keeps text and bytes apart, it goes among the bytes. */
  isStoredAsBytes: boolean;
  /** What the destination's `password` protects in it, if anything. */
  passwordProtects?: "keystore" | "key";
}

/** In place: the version to accept first, if the material still has this identity. */
export interface Pin {
  version: string;
  identity: string;
}

export interface Destination {
  secret: Reference;
  slots: Slot[];
  /** The secret's other fields belong to others. */
  sharesSecret: boolean;
  /** Whose limits a write must keep. */
  consumers: ConsumerName[];
  includeRoot: boolean;
  keyEncoding: "pkcs8" | "traditional";
  password?: SecretReference;
  encryption?: "3des" | "aes256";
  alias?: string;
  keyFirst?: boolean;
  adopt: boolean;
  pin?: Pin;
  allowRaces: boolean;
  keepVersions?: number;
  access?: FileAccess;
  /** Of a part of a split set: which of the sync's sets. */
  set?: string;
  /** Of a copy in one of many namespaces: which. Only the copies in one namespace must match each other. */
  namespace?: string;
  /** A pattern's match had to be respelled for this store. */
  isRespelled?: boolean;
  /** It stands for namespaces that could not be listed, and this says why. */
  unresolved?: string;
}

export interface Sync {
  name: string;
  /** The name of the pattern that it is a match of. */
  pattern?: string;
  /** Equal for two syncs whose entries in the config are equal, those of their stores included. */
  settings: string;
  kind: Kind;
  from: Reference[];
  to: Destination[];
  passwords: SecretReference[];
  /** Takes a pattern's match or a path within a source. Absent without `exclude`. */
  isExcluded?(path: string): boolean;
  select?: string;
  keyType?: KeyType;
  trust: Reference[];
  fetchIssuers?: HostList;
  checkRevocation?: HostList;
  warnBefore?: string;
  serves: Endpoint[];
  dropExpired: boolean;
  maxRemoved: number;
  overlapHours?: number;
  allow: GuardCode[];
  /** The hashes of the public keys that must never be written. */
  deniedKeys: ReadonlySet<string>;
  optional: boolean;
  paused: boolean;
  /** The config's outbox, which no pattern may match or write to. */
  outbox?: Reference;
  /** Its destinations for every namespace, where no namespace is chosen. */
  inNoNamespace?: string[];
}

/** The name of the config's entry that a sync comes from. */
export const entryNameOf = ({ name, pattern }: Sync): string => pattern ?? name;

/** The field that has the destination's leaf, or else its first. It is empty where the destination is a whole value. */
export const mainFieldOf = ({ slots }: Destination): string =>
  (slots.find(({ format }) => format.parts.leaf) ?? slots[0])?.field ?? "";

export const hasPart = ({ slots }: Destination, part: keyof Parts): boolean =>
  slots.some(({ format }) => format.parts[part]);

/** Whether a destination has only some of a certificate set, and so must not change without the rest. */
export const isPartOfSet = ({ set }: Destination): boolean => set !== undefined;

/** Equal for the parts that must match each other. */
export const setKeyOf = ({ set, namespace = "" }: Destination): string => `${set} ${namespace}`;

export const areOfOneSet = (a: Destination, b: Destination): boolean =>
  isPartOfSet(a) && a.set === b.set && a.namespace === b.namespace;

/** Whether a job's writes to this destination are the sync's source, so that an accepted mark tells the two apart. */
export const isKeptInPlace = (sync: Sync, { secret, slots }: Destination): boolean =>
  slots.some(({ field }) => isInPlace(sync, secret, field));

function passwordsOf(sync: Sync): SecretReference[] {
  return [...sync.passwords, ...sync.to.flatMap(({ password }) => password ?? [])];
}

/** Everything that a sync's result depends on, except its destinations. */
export const inputsOf = (sync: Sync): Reference[] => [
  ...sync.from,
  ...sync.trust,
  ...passwordsOf(sync).filter(isStored),
];

export const referencesOf = (sync: Sync): Reference[] => [...sync.to.map(({ secret }) => secret), ...inputsOf(sync)];

/** Whether the sync reads this secret, or this field of it, as a source. */
export function isInPlace(sync: Sync, secret: Reference, field?: string): boolean {
  const key = secretKey(secret);
  return sync.from.some((source) => secretKey(source) === key && (!source.field || !field || source.field === field));
}

/** What to leave out of one of a sync's references. `exclude` applies to its sources alone. */
export const skipIn = (sync: Sync, reference: Reference): Sync["isExcluded"] =>
  sync.from.includes(reference) ? sync.isExcluded : undefined;

export const haveCommonSource = (a: Sync, b: Sync): boolean =>
  a.from.some((one) => b.from.some((other) => one.name === other.name && one.store === other.store));
