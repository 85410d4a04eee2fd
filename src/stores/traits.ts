import type { Rule } from "../consumers/limits.ts";
import { Refusal } from "../model/errors.ts";

/** What a text must match, and the same in words. */
export interface NameRule {
  pattern: RegExp;
  rule: string;
}

/** What a certificate service refuses to import. */
export interface ImportLimits {
  rules: Rule[];
}

/** What the core knows of a kind of store, without loading its SDK. */
export interface Traits {
  /** What a secret's value is: bytes, a map of fields, or a certificate whose key is never given back. */
  valueType: "bytes" | "fields" | "certificate";
  /** Where it stores certificates. */
  importLimits?: ImportLimits;
  /** Binary formats are stored as they are, rather than as base64. */
  storesBinary: boolean;
  /** They can be, for a destination with `encoding: binary`. */
  allowsBinary: boolean;
  /** Its values are not secret, so it must never get a key. */
  isPublic: boolean;
  /** Names are NAMESPACE/NAME, and a destination may give * for the namespace. */
  hasNamespaces: boolean;
  /** The only namespaces that it reaches, where they are a list. */
  namespaces?: readonly string[];
  /** The cloud region that its options name. */
  region?: string;
  /** The daemon watches destinations too, and so repairs one that is edited or deleted at once. */
  watchesDestinations: boolean;
  /** How far the store can go in getting rid of an earlier version; absent where it keeps none. */
  removal?: "destroyed" | "disabled" | "unlabelled";
  /** What a user of Terraform must know about a secret in place. `init` writes these lines as a comment. */
  inPlaceAdvice?: string[];
  /** A source can be a folder of files. */
  hasFolders: boolean;
  /** It is on this machine: a read costs no quota, a file has a mode and an owner, and a name is a path that must stay within a root. */
  isLocal: boolean;
  isSourceOnly: boolean;
  /** Without it another writer can be overtaken unnoticed, so sharing a secret needs `allowRaces`. */
  hasCompareAndSwap: boolean;
  /** Marks have no compare-and-swap, whether or not values do. */
  hasRacingMarks?: boolean;
  /** All the marks on a version are written as one, so a slow writer of one can erase another. */
  replacesMarksTogether?: boolean;
  /** The versions that a source shows: none, ids without an order, or numbers that count up. */
  sourceVersions: "none" | "opaque" | "ascending";
  caseInsensitive: boolean;
  maxBytes: number;
  /** How many versions of one secret the store takes in a day. */
  versionsPerDay?: number;
  name: NameRule;
  /** Names by which a secret can be read, but not written. */
  otherSourceNames?: RegExp;
  /** Where not every text can be the key of a field. */
  fieldName?: NameRule;
  /** Turns a pattern's match into text that a name can contain. */
  respell(match: string): string;
}

export const USUAL_TRAITS = {
  valueType: "bytes",
  storesBinary: false,
  allowsBinary: false,
  isPublic: false,
  hasNamespaces: false,
  watchesDestinations: false,
  hasFolders: false,
  isLocal: false,
  isSourceOnly: false,
  hasCompareAndSwap: true,
  sourceVersions: "opaque",
  caseInsensitive: false,
  respell: (match: string) => match.replace(/\p{Cc}/gu, "-"),
} as const satisfies Partial<Traits>;

/** For a store where Terraform can read the accepted version, with this line in this data source. */
export const readAcceptedAdvice = (dataSource: string, line: string): string[] => [
  "So that a plan never sees a job's bytes, give the reader module `accepted = true`, or add this line to a",
  `hand-written ${dataSource} data source:`,
  `  ${line}`,
];

export const secondSecretAdvice = (store: string): string[] => [
  `Terraform cannot read the accepted version from ${store}, so a plan before the next pass sees a job's bytes.`,
  "We recommend a second secret: give the sync a `to` that only certcanon writes, and let Terraform read that.",
];

/** The number that a version's text stands for, where versions count up from 1. Other text, such as "latest", has none. */
export const versionNumber = (version: string): number | undefined =>
  /^[1-9]\d{0,14}$/.test(version) ? Number(version) : undefined;

/** Gives back a name that the store allows. Any other could reach a different resource once it is part of a path. */
export function checkedName({ traits }: { traits: Traits }, name: string): string {
  const { pattern, rule } = traits.name;
  if (!pattern.test(name)) throw new Refusal("unstorable", `this store does not allow such a name; use ${rule}`);
  return name;
}
