// Decides what a new config adopts, and what it leaves alone.
import type { Config } from "../config/config.ts";
import { secretKey, secretLabel } from "../config/references.ts";
import { adopt } from "./adoption.ts";
import type { Claims } from "./claims.ts";
import type { Estate } from "./estate.ts";
import type { Holding, Share } from "./holdings.ts";
import type { Adoption } from "./patterns.ts";

export interface LeftAlone {
  /** One secret, or those of one set. */
  secrets: string[];
  reason: string;
}

export interface Proposal {
  adoptions: Adoption[];
  leftAlone: LeftAlone[];
}

export const secretsOf = ({ shares }: Holding): string[] => shares.map(({ secret }) => secretLabel(secret.reference));

/** One sync for each sound holding that none of the config's own syncs writes yet. */
export async function propose(estate: Estate, config: Config, now: number): Promise<Proposal> {
  const { holdings, unread, claims } = estate;
  const adoptions: Adoption[] = [];
  // Several holdings of one secret may have the same reason, which is given once.
  const reasons = new Map<string, LeftAlone>();
  const inOrder = holdings.toSorted((a, b) => `${secretsOf(a)[0]}`.localeCompare(`${secretsOf(b)[0]}`, "en"));
  for (const holding of inOrder.filter((holding) => !isManaged(holding, claims))) {
    const entry = whyUnfit(holding, claims) ?? (await adopt(holding, config, now));
    const secrets = secretsOf(holding);
    if (typeof entry === "string") reasons.set(`${secrets} ${entry}`, { secrets, reason: entry });
    else adoptions.push({ entry, holdings: [holding] });
  }
  const leftAlone = [...reasons.values()];
  for (const { reference, reason } of unread) {
    leftAlone.push({ secrets: [secretLabel(reference)], reason: `unreadable: ${reason}` });
  }
  nameSyncs(adoptions, takenNames(config, claims));
  return { adoptions, leftAlone };
}

export const takenNames = (config: Config, claims: Claims): Set<string> =>
  new Set([...config.syncs, ...claims.syncs].map(({ name }) => name));

/** A secret with several holdings may have had only some of them adopted. */
function isManaged({ shares }: Holding, claims: Claims): boolean {
  return shares.some(({ secret: { reference }, members }) => {
    const destinations = claims
      .writersOf(reference)
      .flatMap(({ to }) => to.filter(({ secret }) => secretKey(secret) === secretKey(reference)));
    const isHeld = (field?: string) => members.some(({ value }) => value.field === field);
    return destinations.some(({ sharesSecret, slots }) => !sharesSecret || slots.some(({ field }) => isHeld(field)));
  });
}

function whyUnfit({ kind, shares, problems }: Holding, claims: Claims): string | undefined {
  const array = shares[0]?.members[0]?.value.array;
  if (kind === "bundle" && array !== undefined) {
    return `the CAs in its array "${array}" are left as they are, since a renewal may change their number.`;
  }
  const unsound = problems.filter(({ code }) => code !== "expiring");
  if (unsound.length) return unsound.map(({ code, reason }) => `${code}: ${reason}`).join(" ");
  for (const { reference } of shares.map(({ secret }) => secret)) {
    const { title, traits } = reference.store;
    if (traits.holds === "certificate") {
      return `${title} never gives the key back. Add it to the \`to\` of the sync that has the key.`;
    }
    if (traits.isSourceOnly) return `${title} is a source only. Name it in the \`from\` of a sync.`;
    const writers = claims.writersOf(reference);
    const reader = claims.readersOf(reference).find((sync) => !writers.includes(sync));
    if (reader) return `it is a source of sync "${reader.name}", which keeps a stable copy of it.`;
  }
  return undefined;
}

/** A sync is called after its secret, with the store or a field where that alone would not tell two apart. */
function nameSyncs(adoptions: Adoption[], taken: Set<string>): void {
  const shareOf = ({ holdings: [holding] }: Adoption) => (holding as Holding).shares[0] as Share;
  const stores = new Set(adoptions.map((adoption) => shareOf(adoption).secret.reference.store));
  for (const adoption of adoptions) {
    const { secret, members } = shareOf(adoption);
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
