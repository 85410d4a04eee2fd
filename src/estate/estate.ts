// Reads whole stores, and tells what they hold. `scan` shows the result, and `init` makes a config of it.
import { distinct, isSelfSigned } from "../canon/certificates.ts";
import { type Reference, secretKey, secretLabel } from "../config/references.ts";
import { groupBy } from "../model/group.ts";
import type { Claims } from "./claims.ts";
import { familiesOf, stemOf } from "./families.ts";
import { type Holding, holdingsOf } from "./holdings.ts";
import { PASSWORD_NAME } from "./passwords.ts";
import { type ReadOptions, readSecrets, type Secret } from "./secrets.ts";
import { markSuperseded } from "./superseded.ts";
import { type Listing, listTarget, type Target, type Unread } from "./targets.ts";

export interface Estate {
  listings: Listing[];
  /** How many secrets were listed. */
  total: number;
  holdings: Holding[];
  /** With the parts of stores that could not be listed. */
  unread: Unread[];
  claims: Claims;
}

export interface EstateOptions extends Omit<ReadOptions, "onRead"> {
  claims: Claims;
  now: number;
  onProgress(done: number, total: number): void;
}

export async function surveyEstate(targets: Target[], options: EstateOptions): Promise<Estate> {
  const { open, claims, now, onProgress } = options;
  const listings = await Promise.all(targets.map((target) => listTarget(target, open)));
  const wanted = withoutRepeats(listings);
  const total = wanted.reduce((sum, { names }) => sum + names.length, 0);
  let done = 0;
  onProgress(done, total);
  const onRead = () => onProgress(++done, total);
  const read = await Promise.all(wanted.map(({ store, names }) => readSecrets(store, names, { ...options, onRead })));

  const holdings = findHoldings(
    read.flatMap(({ secrets }) => secrets),
    claims,
    now,
  );
  proposePasswords(holdings, listings);
  const unread = [...listings.flatMap(({ unlisted }) => unlisted), ...read.flatMap(({ unread }) => unread)];
  return { listings, total, holdings, unread, claims };
}

export function findHoldings(secrets: Secret[], claims: Claims, now: number): Holding[] {
  const cas = secrets.flatMap(({ values }) => values.flatMap(({ material }) => material.certificates));
  const roots = groupBy(distinct(cas).filter(isSelfSigned), ({ subjectId }) => [subjectId]);
  const holdings = familiesOf(secrets, claims).flatMap((family) => holdingsOf(family, { roots, now }));
  markSuperseded(holdings, now);
  return withoutOtherKeys(holdings);
}

/** Prefixes may overlap, and two entries under `stores` may reach the same secrets. */
function withoutRepeats(listings: Listing[]): Listing[] {
  const seen = new Set<string>();
  return listings.map((listing) => {
    const keyOf = (name: string) => secretKey({ store: listing.store, name });
    const names = listing.names.filter((name) => !seen.has(keyOf(name)));
    for (const name of names) seen.add(keyOf(name));
    return { ...listing, names };
  });
}

/** A key is certificate material only if some certificate has it. Of a locked one, that cannot be ruled out. */
function withoutOtherKeys(holdings: Holding[]): Holding[] {
  const leaves = holdings.flatMap(({ kind, certificate }) => (kind === "certificate" && certificate) || []);
  const byKey = new Map(leaves.map((leaf) => [leaf.spkiSha256, leaf]));
  return holdings.flatMap((holding) => {
    if (!holding.isKeyAlone || holding.problems.some(({ code }) => code === "locked")) return holding;
    const [certificate] = holding.material.keys.flatMap(({ spkiSha256 }) => byKey.get(spkiSha256) ?? []);
    return certificate ? { ...holding, certificate } : [];
  });
}

/** A secret's name is only a hint, so what it holds is not tried until the user says so. */
function proposePasswords(holdings: Holding[], listings: Listing[]): void {
  const likely = listings.flatMap(({ store, names }) =>
    names.filter((name) => PASSWORD_NAME.test(name)).map((name): Reference => ({ store, name })),
  );
  const byStem = groupBy(likely, (reference) => [stemOf(reference)]);
  for (const { shares, problems } of holdings) {
    const own = shares.map(({ secret }) => secret.reference);
    for (const problem of problems.filter(({ code }) => code === "locked")) {
      const beside = own.flatMap((reference) => byStem.get(stemOf(reference)) ?? []);
      const guess = beside.find(({ name }) => !own.some((reference) => reference.name === name));
      // The option is there to be pasted, so a name that a shell would interpret is left out.
      const source = guess && /^[\w./@+=-]+$/.test(guess.name) ? secretLabel(guess) : "STORE:NAME";
      problem.reason += ` Give it with --password-env VARIABLE or --password-from ${source}.`;
    }
  }
}
