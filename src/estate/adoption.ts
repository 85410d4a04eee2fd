// Makes a sync of one holding, and asks the core what it would do with that sync.
import type { Canonical } from "../canon/canonical.ts";
import { buildSync } from "../config/build-sync.ts";
import type { Config } from "../config/config.ts";
import { ReferenceReader } from "../config/reference-reader.ts";
import { label, type Reference, type SecretReference, secretLabel, splitReference } from "../config/references.ts";
import { configSchema } from "../config/schema.ts";
import type { Pin, Sync } from "../config/sync.ts";
import { hasPlaceholder } from "../config/template.ts";
import { type Fit, fitOf, hasOwnSpacing } from "../inspect/fit.ts";
import type { Kind } from "../model/kinds.ts";
import { decide } from "../sync/decide/decide.ts";
import type { Decision } from "../sync/decide/decision.ts";
import { howToForce } from "../sync/decide/situation.ts";
import { pinIdentityOf } from "../sync/destinations/identity.ts";
import { describeValue } from "../sync/destinations/ownership.ts";
import type { Holding, Share } from "./holdings.ts";
import { storedOf } from "./secrets.ts";

export interface DestinationEntry extends Fit {
  secret: string;
  password?: string;
  allowRaces?: true;
  adopt?: Pin;
}

/** An entry of `syncs`, as it is printed. */
export interface SyncEntry {
  name: string;
  kind?: Kind;
  from: string[];
  passwords?: string[];
  to: DestinationEntry[];
}

/** A pin that no material has: a destination that carries it is decided as it will be once its certificate is renewed. */
const OUTDATED_PIN: Pin = { version: "0", identity: "0".repeat(64) };

/** The sync that keeps a sound holding in place, or else why there is none. */
export async function adopt(holding: Holding, config: Config, now: number): Promise<SyncEntry | string> {
  const { canonical, shares } = holding;
  if (!canonical) return "it is a key whose certificate is kept without it. Add it to that certificate's sync.";
  const entry = draft(holding);
  if (typeof entry === "string") return entry;
  const sync = build(entry, config);
  if (typeof sync === "string") return sync;

  for (const [index, decision] of (await rehearseRotation(sync, holding, canonical, now)).entries()) {
    const share = shares[index] as Share;
    const obstacle = whyLayoutWouldChange(decision, share);
    if (obstacle) return obstacle;
    if (decision.action === "refuse") {
      const { code, message } = decision.fault;
      return `a rotation would be refused as ${code}: ${message.replace(howToForce(sync), "").trim()}`;
    }
    if (decision.action === "keep" && !hasOwnSpacing(share.secret.snapshot.content)) continue;
    const identity = pinIdentityOf(canonical, decision.destination);
    (entry.to[index] as DestinationEntry).adopt = { version: share.secret.snapshot.version, identity };
  }
  return entry;
}

function draft({ kind, shares }: Holding): SyncEntry | string {
  const to: DestinationEntry[] = [];
  for (const share of shares) {
    const { secret, members } = share;
    const { reference } = secret;
    const places = [reference, ...members.map(({ value: { field } }) => ({ ...reference, field }))];
    if (!places.every(isNameable)) {
      return "a config cannot name it, since its name or a field's has a #, a word in braces or a space at its end.";
    }
    const fit = fitOf(kind, members, storedOf(secret));
    if (!fit) {
      const layouts = new Set(members.map(({ value }) => describeValue(value)));
      return `no format is laid out as it is (${[...layouts].join(", ")}). Make it the source of another secret.`;
    }
    const [password] = passwordsOf(share);
    const allowRaces = reference.store.traits.hasCompareAndSwap ? undefined : true;
    to.push({ secret: label(reference), ...fit, password: password && label(password), allowRaces });
  }
  const passwords = [...new Set(shares.flatMap(passwordsOf).map(label))];
  return {
    name: (shares[0] as Share).secret.reference.name,
    kind: kind === "certificate" ? undefined : kind,
    from: shares.flatMap(sourcesOf).map(label),
    passwords: passwords.length ? passwords : undefined,
    to,
  };
}

/** Whether a config that spells this reference means the same secret and field by it. */
function isNameable(reference: Reference): boolean {
  const text = label(reference);
  const read = splitReference(text);
  return !hasPlaceholder(text) && read?.name === reference.name && read.field === reference.field;
}

const passwordsOf = ({ secret, members }: Share): SecretReference[] =>
  members.flatMap(({ value }) => secret.passwords.get(value.password ?? "") ?? []);

/** The whole secret, unless something else in it would be taken for this sync's material. */
function sourcesOf({ secret: { reference, values, hasLookalikes }, members }: Share): Reference[] {
  if (members.length === values.length && !hasLookalikes) return [reference];
  return members.map(({ value: { field } }) => ({ ...reference, field }));
}

/** Builds an entry as loading the config will. */
function build(entry: SyncEntry, { stores }: Config): Sync | string {
  const complaints: string[] = [];
  const complain = (_path: unknown, message: string) => complaints.push(message);
  const [raw] = configSchema.shape.syncs.safeParse([entry], { jitless: true }).data ?? [];
  if (!raw) return "a config cannot name one of its fields.";
  const shared = { references: new ReferenceReader(stores, complain), deniedKeys: new Set<string>() };
  const sync = buildSync(raw, [], shared, complain);
  return complaints.length ? `the config would refuse its sync: ${complaints.join(" ")}` : sync;
}

/** A `keep` among the decisions means that the stored bytes are canonical already. */
async function rehearseRotation(adopted: Sync, holding: Holding, canonical: Canonical, now: number) {
  const sync = { ...adopted, to: adopted.to.map((destination) => ({ ...destination, pin: OUTDATED_PIN })) };
  const destinations = sync.to.map((destination, index) => {
    const { secret, members } = holding.shares[index] as Share;
    const password = members.find(({ value }) => value.password)?.value.password?.replace(/\r?\n$/, "");
    return { destination, state: { sync, destination, snapshot: secret.snapshot, password } };
  });
  const { decisions } = await decide({
    sync,
    destinations,
    wanted: { material: holding.material, canonical },
    passwords: holding.shares.flatMap(({ secret }) => [...secret.passwords.keys()]),
    force: true,
    allowed: [],
    recentWrites: () => 0,
    now,
  });
  return decisions;
}

/** What no guard would stop, although the secret's readers would notice it. */
function whyLayoutWouldChange({ destination: { slots } }: Decision, { secret, members }: Share): string | undefined {
  const { snapshot, reference } = secret;
  if (snapshot.unwritable) return `${secretLabel(reference)} cannot be written: ${snapshot.unwritable}.`;
  if (snapshot.isBinary && !slots.some(({ isStoredAsBytes }) => isStoredAsBytes)) {
    return "it is stored as bytes, and a rotation of this layout would store it as text.";
  }
  const isProtected = ({ value }: Share["members"][number]) =>
    slots.some(({ field, passwordProtects }) => passwordProtects && field === value.field);
  const passwords = new Set(members.filter(isProtected).map(({ value }) => value.password?.trimEnd()));
  return passwords.size > 1 ? "its fields differ in their passwords, and a rotation would give them one." : undefined;
}
