// Reads whole stores, and finds what they contain. `scan` shows the result, and `init` makes a config of it.
import { distinct, isSelfSigned } from "../canon/certificates.ts";
import { type Reference, secretKey, secretLabel } from "../config/references.ts";
import { PASSWORD_NAME } from "../model/field-names.ts";
import { groupBy } from "../model/group.ts";
import { withKeysOfCertificates } from "../sync/denied-keys.ts";
import { keyHashesIn } from "./key-search.ts";
import { groupRelated, stemOf } from "./related-secrets.ts";
import { type ReadOptions, readSecrets, type Secret } from "./secrets.ts";
import { type FoundSet, setsOf } from "./sets.ts";
import { markSuperseded } from "./superseded.ts";
import type { SyncIndex } from "./sync-index.ts";
import { listTarget, type Target, type TargetListing, type Unread } from "./targets.ts";

export interface Estate {
  listings: TargetListing[];
  /** How many secrets were listed. */
  total: number;
  sets: FoundSet[];
  /** With the parts of stores that could not be listed. */
  unread: Unread[];
  syncIndex: SyncIndex;
}

export interface EstateOptions extends Omit<ReadOptions, "onRead"> {
  syncIndex: SyncIndex;
  deniedKeys: ReadonlySet<string>;
  /** Also lists what only certcanon's own copies keep: the versions of a deleted file, and Kubernetes companions. */
  withDeleted?: boolean;
  now: number;
  onProgress(done: number, total: number): void;
}

export async function surveyEstate(targets: Target[], options: EstateOptions): Promise<Estate> {
  const { open, syncIndex, withDeleted, onProgress } = options;
  const listings = await Promise.all(targets.map((target) => listTarget(target, open, { withDeleted })));
  const wanted = withoutRepeats(listings);
  const total = wanted.reduce((sum, { names }) => sum + names.length, 0);
  let done = 0;
  onProgress(done, total);
  const onRead = () => onProgress(++done, total);
  const read = await Promise.all(wanted.map(({ store, names }) => readSecrets(store, names, { ...options, onRead })));

  const sets = findSets(
    read.flatMap(({ secrets }) => secrets),
    options,
  );
  proposePasswords(sets, listings);
  const unread = [...listings.flatMap(({ unlisted }) => unlisted), ...read.flatMap(({ unread }) => unread)];
  return { listings, total, sets, unread, syncIndex };
}

export function findSets(
  secrets: Secret[],
  { syncIndex, deniedKeys, now }: Pick<EstateOptions, "syncIndex" | "deniedKeys" | "now">,
): FoundSet[] {
  const cas = secrets.flatMap(({ values }) => values.flatMap(({ material }) => material.certificates));
  const roots = groupBy(distinct(cas).filter(isSelfSigned), ({ subjectId }) => [subjectId]);
  const sets = groupRelated(secrets, syncIndex).flatMap((related) => setsOf(related, { roots, now }));
  markSuperseded(sets, now);
  markDeniedKeys(sets, deniedKeys);
  return withoutOtherKeys(sets);
}

/** `denyKeys` names a key by its own hash, or by the hash of a certificate for it, which may be in another secret. */
function markDeniedKeys(sets: FoundSet[], deniedKeys: ReadonlySet<string>): void {
  const certificates = sets.flatMap(({ material }) => material.certificates);
  const denied = withKeysOfCertificates(deniedKeys, certificates);
  for (const { material, problems } of sets) {
    const hash = keyHashesIn(material).find((one) => denied.has(one));
    if (!hash) continue;
    const reason = `the key ${hash} is listed in \`denyKeys\`. Replace it, and find its copies with \`scan --key\`.`;
    problems.push({ code: "key_denied", reason });
  }
}

/** Prefixes may overlap, and two entries under `stores` may reach the same secrets. */
function withoutRepeats(listings: TargetListing[]): TargetListing[] {
  const seen = new Set<string>();
  return listings.map((listing) => {
    const keyOf = (name: string) => secretKey({ store: listing.store, name });
    const names = listing.names.filter((name) => !seen.has(keyOf(name)));
    for (const name of names) seen.add(keyOf(name));
    return { ...listing, names };
  });
}

/** Leaves out keys that no certificate has, such as those for signing tokens, unless they are locked or denied. */
function withoutOtherKeys(sets: FoundSet[]): FoundSet[] {
  const leaves = sets.flatMap(({ kind, certificate }) => (kind === "certificate" && certificate) || []);
  const byKey = new Map(leaves.map((leaf) => [leaf.spkiSha256, leaf]));
  return sets.flatMap((set) => {
    if (!set.isKeyAlone) return set;
    const [certificate] = set.material.keys.flatMap(({ spkiSha256 }) => byKey.get(spkiSha256) ?? []);
    if (certificate) return { ...set, certificate };
    return set.problems.some(({ code }) => code === "locked" || code === "key_denied") ? set : [];
  });
}

/** A secret's name is only a hint, so its value is not tried until the user says so. */
function proposePasswords(sets: FoundSet[], listings: TargetListing[]): void {
  const likely = listings.flatMap(({ store, names }) =>
    names.filter((name) => PASSWORD_NAME.test(name)).map((name): Reference => ({ store, name })),
  );
  const byStem = groupBy(likely, (reference) => [stemOf(reference)]);
  for (const { locations, problems } of sets) {
    const own = locations.map(({ secret }) => secret.reference);
    for (const problem of problems.filter(({ code }) => code === "locked")) {
      const beside = own.flatMap((reference) => byStem.get(stemOf(reference)) ?? []);
      const guess = beside.find(({ name }) => !own.some((reference) => reference.name === name));
      // The option is there to be pasted, so a name that a shell would interpret is left out.
      const source = guess && /^[\w./@+=-]+$/.test(guess.name) ? secretLabel(guess) : "STORE:NAME";
      problem.reason += ` Give it with --password-env VARIABLE or --password-from ${source}.`;
    }
  }
}
