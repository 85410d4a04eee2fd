// Decides what a new config adopts, and what it leaves alone.
import type { Config } from "../config/config.ts";
import { label, secretKey, secretLabel } from "../config/references.ts";
import { isInPlace } from "../config/sync.ts";
import { isNotServed, isSpareField, purposeWordsOf } from "../model/field-names.ts";
import { shownName } from "../model/text.ts";
import { adopt } from "./adoption.ts";
import type { Estate } from "./estate.ts";
import type { Adoption } from "./patterns.ts";
import type { FoundSet, Location } from "./sets.ts";
import type { SyncIndex } from "./sync-index.ts";
import type { PlacedValue } from "./trust-lists.ts";

export interface LeftAlone {
  /** One secret, or those of one set. */
  secrets: string[];
  /** They are fields of a secret whose certificate is adopted. */
  areFields?: boolean;
  reason: string;
}

export interface Proposal {
  adoptions: Adoption[];
  leftAlone: LeftAlone[];
}

/** Guarding them alone would undo the CAs of a renewal, and leave its leaf. */
const WITHOUT_LEAF = "its CAs change with the certificate beside them, so they are adopted only along with that.";

const OTHER_USE =
  "it belongs to the served certificate today, but has a name or an encoding of its own, so it stays as its job writes it.";

export const secretsOf = ({ locations }: FoundSet): string[] =>
  locations.map(({ secret }) => secretLabel(secret.reference));

/** One sync for each sound set that none of the config's own syncs writes yet. */
export async function propose(estate: Estate, config: Config, now: number): Promise<Proposal> {
  const { sets, unread, syncIndex } = estate;
  const adoptions: Adoption[] = [];
  const unadopted: { set: FoundSet; reason: string }[] = [];
  const inOrder = sets.toSorted(
    (a, b) => `${secretsOf(a)[0]}`.localeCompare(`${secretsOf(b)[0]}`, "en") || leafFirst(a, b),
  );
  const withLeaf = new Set(sets.filter(({ kind }) => kind === "certificate").map((set) => secretsOf(set)[0]));
  const adoptedLeaves = new Set<string | undefined>();
  for (const set of inOrder.filter((set) => !isManaged(set, syncIndex))) {
    const secrets = secretsOf(set);
    const isBesideLeaf = set.kind === "bundle" && withLeaf.has(secrets[0]);
    const lacksLeaf = isBesideLeaf && !adoptedLeaves.has(secrets[0]) && !hasLeafInPlace(set, syncIndex);
    const entry = whyUnfit(set, syncIndex) ?? (lacksLeaf ? WITHOUT_LEAF : await adopt(set, config, now));
    if (typeof entry === "string") {
      unadopted.push({ set, reason: entry });
      continue;
    }
    adoptions.push({ entry, sets: [set], isBesideLeaf });
    if (set.kind === "certificate") adoptedLeaves.add(secrets[0]);
  }
  // Several sets of one secret may have the same reason, which is given once.
  const reasons = new Map<string, LeftAlone>();
  for (const { set, reason } of unadopted) {
    const areFields = adoptedLeaves.has(secretsOf(set)[0]);
    const secrets = areFields ? placedValuesOf(set).map(fieldLabel) : secretsOf(set);
    reasons.set(`${secrets} ${reason}`, { secrets, areFields, reason });
  }
  for (const { otherUses } of adoptions.flatMap(({ sets }) => sets).filter((set) => set.otherUses.length)) {
    const secrets = otherUses.map(fieldLabel);
    reasons.set(`${secrets}`, { secrets, areFields: true, reason: OTHER_USE });
  }
  const leftAlone = [...reasons.values()];
  for (const { reference, reason } of unread) {
    leftAlone.push({ secrets: [secretLabel(reference)], reason: `unreadable: ${reason}` });
  }
  nameSyncs(adoptions, takenNames(config, syncIndex));
  return { adoptions, leftAlone };
}

const placedValuesOf = ({ locations }: FoundSet): PlacedValue[] =>
  locations.flatMap(({ secret, members }) => members.map(({ value }) => ({ ...value, secret })));

const fieldLabel = ({ secret, field = "" }: PlacedValue): string =>
  label({ ...secret.reference, field: shownName(field) });

/** The first set of a secret gets its name, and whoever rolls that back means the one that is served. */
const leafFirst = (a: FoundSet, b: FoundSet): number =>
  Number(b.kind === "certificate") - Number(a.kind === "certificate") ||
  Number(hasKey(b)) - Number(hasKey(a)) ||
  purposesIn(a) - purposesIn(b);

/** `tls_cert` is likelier to be served than `client_cert`. */
const purposesIn = (set: FoundSet): number =>
  Math.min(...placedValuesOf(set).map(({ field = "" }) => purposeWordsOf(field).length));

const hasKey = ({ material }: FoundSet): boolean => material.keys.length > 0;

function hasLeafInPlace({ locations }: FoundSet, syncIndex: SyncIndex): boolean {
  const { reference } = (locations[0] as Location).secret;
  return syncIndex.writersOf(reference).some((sync) => sync.kind === "certificate" && isInPlace(sync, reference));
}

export const takenNames = (config: Config, syncIndex: SyncIndex): Set<string> =>
  new Set([...config.syncs, ...syncIndex.syncs].map(({ name }) => name));

/** A secret with several sets may have had only some of them adopted. */
function isManaged({ locations }: FoundSet, syncIndex: SyncIndex): boolean {
  return locations.some(({ secret: { reference }, members }) => {
    const destinations = syncIndex
      .writersOf(reference)
      .flatMap(({ to }) => to.filter(({ secret }) => secretKey(secret) === secretKey(reference)));
    const isOwnField = (field?: string) => members.some(({ value }) => value.field === field);
    return destinations.some(
      ({ sharesSecret, slots }) => !sharesSecret || slots.some(({ field }) => isOwnField(field)),
    );
  });
}

const arrayOf = ({ locations }: FoundSet): string | undefined =>
  locations.flatMap(({ members }) => members).find(({ value }) => value.array !== undefined)?.value.array;

/** The secret serves another leaf, and all of this one's fields have such a name. */
function isNamedAside({ kind, locations }: FoundSet, isSuch: (field: string) => boolean): boolean {
  const { secret, members } = locations[0] as Location;
  const hasOtherLeaf = secret.values.some(
    ({ field = "", material }) => !isSuch(field) && material.certificates.some(({ isCa }) => !isCa),
  );
  return kind === "certificate" && hasOtherLeaf && members.every(({ value }) => isSuch(value.field ?? ""));
}

/** A sync of its own would accept the request of a renewal that is undone. */
function isRequestOfLeaf({ kind, material, locations }: FoundSet): boolean {
  const beside = (locations[0] as Location).secret.values.flatMap((value) => value.material.certificates);
  return kind === "csr" && material.requests.some((one) => beside.some((leaf) => leaf.spkiSha256 === one.spkiSha256));
}

function whyUnfit(set: FoundSet, syncIndex: SyncIndex): string | undefined {
  const { locations, problems } = set;
  const array = arrayOf(set);
  if (array !== undefined) {
    return `it lies in the array "${shownName(array)}", whose order a job may change. Give it a field of its own.`;
  }
  if (isNamedAside(set, isSpareField)) {
    return "its fields are named as a spare copy, which a job may empty or set back at any time.";
  }
  if (isNamedAside(set, isNotServed)) {
    return "its fields are named for signing or encryption, where an undo would take away a key that is still needed.";
  }
  if (isRequestOfLeaf(set)) {
    return "it is the request for the certificate beside it, and goes back with that in an undo or rollback.";
  }
  if (set.isCaKey) {
    return "it has the key of a CA in its secret, and goes back with that CA in an undo or rollback.";
  }
  const unsound = problems.filter(({ code }) => code !== "expiring");
  if (unsound.length) return unsound.map(({ code, reason }) => `${code}: ${reason}`).join(" ");
  for (const { reference, snapshot } of locations.map(({ secret }) => secret)) {
    const { title, traits } = reference.store;
    if (traits.valueType === "certificate") {
      return `${title} never gives the key back. Add it to the \`to\` of the sync that has the key.`;
    }
    if (traits.isSourceOnly) return `${title} is a source only. Name it in the \`from\` of a sync.`;
    if (snapshot.controller) {
      return `${snapshot.controller} controls it, and would undo a repair. Make it the source of another secret.`;
    }
    const writers = syncIndex.writersOf(reference);
    const reader = syncIndex.readersOf(reference).find((sync) => !writers.includes(sync));
    if (reader) return `it is a source of sync "${reader.name}", which keeps a stable copy of it.`;
  }
  return undefined;
}

/** A sync is called after its secret, with the store or a field where that alone would not tell two apart. */
function nameSyncs(adoptions: Adoption[], taken: Set<string>): void {
  const locationOf = ({ sets: [set] }: Adoption) => (set as FoundSet).locations[0] as Location;
  const stores = new Set(adoptions.map((adoption) => locationOf(adoption).secret.reference.store));
  for (const adoption of adoptions) {
    const { secret, members } = locationOf(adoption);
    const { store, name } = secret.reference;
    const plain = stores.size > 1 ? `${store.name}/${name}` : name;
    const field = members[0]?.value.field?.replace(/^\//, "");
    const base = taken.has(plain) && field ? `${plain}/${field}` : plain;
    let unique = base;
    for (let number = 2; taken.has(unique); number++) unique = `${base}-${number}`;
    taken.add(unique);
    adoption.entry.name = unique;
  }
}
