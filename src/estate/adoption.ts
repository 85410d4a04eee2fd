// Builds the config entry that keeps one set in place, and checks that a later renewal would lose nothing.
import { buildSync } from "../config/build-sync.ts";
import type { Config } from "../config/config.ts";
import { ReferenceReader } from "../config/reference-reader.ts";
import { label, type Reference, type SecretReference, secretLabel, splitReference } from "../config/references.ts";
import { configSchema } from "../config/schema.ts";
import type { Destination, Sync } from "../config/sync.ts";
import { hasPlaceholder } from "../config/template.ts";
import { type Fit, fitOf } from "../inspect/fit.ts";
import { unwrapped } from "../inspect/survey.ts";
import type { Kind } from "../model/kinds.ts";
import { isPlainName, withoutFinalNewline } from "../model/text.ts";
import { driverOf } from "../sync/destinations/drivers.ts";
import { describeValue } from "../sync/destinations/ownership.ts";
import { findViolations } from "../sync/guards/guards.ts";
import { whyRepairWouldDrop } from "../sync/guards/in-place.ts";
import { ownPasswordFieldsOf } from "./passwords.ts";
import { storedOf } from "./secrets.ts";
import type { FoundSet, Location } from "./sets.ts";

/** Only a key's size may follow, since `ec2` names a machine. */
const NAMES_KEY_TYPE = { rsa: /^rsa(2048|3072|4096)?$/i, ec: /^(ec|ecc|ecdsa)(p?(256|384|521))?$/i };

export interface DestinationEntry extends Fit {
  secret: string;
  password?: string;
  allowRaces?: true;
  adopt: true;
}

/** An entry of `syncs`, as it is printed. */
export interface SyncEntry {
  name: string;
  kind?: Kind;
  from: string[];
  passwords?: string[];
  keyType?: Sync["keyType"];
  to: DestinationEntry[];
}

/** The sync that keeps a sound set in place, or the reason why there is none. */
export async function adopt(set: FoundSet, config: Config, now: number): Promise<SyncEntry | string> {
  const { canonical, material, locations } = set;
  if (!canonical) return "it is a key whose certificate is stored without it. Add it to that certificate's sync.";
  const entry = draft(set);
  if (typeof entry === "string") return entry;
  const sync = build(entry, config);
  if (typeof sync === "string") return sync;

  const passwords = locations.flatMap(({ secret }) => [...secret.passwords.keys()]);
  const leafIsCa = canonical.kind === "certificate" && canonical.leaf.isCa;
  for (const [index, destination] of sync.to.entries()) {
    const location = locations[index] as Location;
    const obstacle = whyLayoutWouldChange(destination, location);
    if (obstacle) return obstacle;
    const found = location.members.find(({ value }) => value.password)?.value.password;
    const password = found && withoutFinalNewline(found);
    const state = { sync, destination, snapshot: location.secret.snapshot, password };
    const stored = await driverOf(destination).inspect(state, { passwords, leafIsCa, now });
    const replacements = [{ destination, secret: label(destination.secret), stored, recentWrites: 0 }];
    const violation =
      whyRepairWouldDrop(stored, { material, canonical }, destination, { now }) ??
      findViolations("destination", { sync, material, canonical, replacements, now })[0];
    if (violation) return `a renewal would be refused as ${violation.code}: ${violation.message}`;
  }
  return entry;
}

function draft(set: FoundSet): SyncEntry | string {
  const { kind, locations } = set;
  const to: DestinationEntry[] = [];
  for (const location of locations) {
    const { secret, members } = location;
    const { reference } = secret;
    const places = [reference, ...members.map(({ value: { field } }) => ({ ...reference, field }))];
    if (!places.every(isNameable)) {
      return "a config cannot name it, since its name or a field's has a #, a word in braces or a space at its end.";
    }
    if (members.some(({ value: { field } }) => field !== undefined && !isPlainName(field))) {
      return "the name of one of its fields may be secret, so it is not put in a config. Rename the field.";
    }
    const fit = fitOf(kind, members, storedOf(secret));
    if (!fit) {
      const layouts = new Set(members.map(({ value }) => describeValue(value)));
      return `no format is laid out as it is (${[...layouts].join(", ")}). Make it the source of another secret.`;
    }
    const [password] = passwordsOf(location);
    if (members.some((member) => passwordsOf({ ...location, members: [member] }).length > 1)) {
      return "several of its fields have the key's password, and their names do not say which one is meant. Remove or rename the others.";
    }
    const allowRaces = reference.store.traits.hasCompareAndSwap ? undefined : true;
    // A keystore keeps its stored alias anyway. Named in the config, it could never follow the job's.
    const { alias: _stored, ...layout } = fit;
    to.push({ secret: label(reference), ...layout, password: password && label(password), allowRaces, adopt: true });
  }
  const passwords = [...new Set(locations.flatMap(passwordsOf).map(label))];
  return {
    name: (locations[0] as Location).secret.reference.name,
    kind: kind === "certificate" ? undefined : kind,
    from: locations.flatMap((location, index) => sourcesOf(location, to[index] as DestinationEntry)).map(label),
    passwords: passwords.length ? passwords : undefined,
    keyType: keyTypeInName(set),
    to,
  };
}

/** Where a name such as `rsa_cert` says which type of key its readers need, a leaf of the other type is a mistake. */
function keyTypeInName({ kind, certificate, locations }: FoundSet): Sync["keyType"] {
  const { secret, members } = locations[0] as Location;
  const names = [secret.reference.name, ...members.map(({ value }) => value.field ?? "")];
  // Digits stay with their word, since `ec2` names no type of key.
  const words = names.flatMap((name) => name.split(/[^A-Za-z\d]+|(?<=[a-z])(?=[A-Z])/));
  const keyType = kind === "certificate" ? certificate?.keyType : undefined;
  if (keyType !== "rsa" && keyType !== "ec") return undefined;
  return words.some((word) => NAMES_KEY_TYPE[keyType].test(word)) ? keyType : undefined;
}

/** Whether a config that spells this reference means the same secret and field by it. */
function isNameable(reference: Reference): boolean {
  const text = label(reference);
  const read = splitReference(text);
  return !hasPlaceholder(text) && read?.name === reference.name && read.field === reference.field;
}

function passwordsOf({ secret, members }: Location): SecretReference[] {
  return members.flatMap(({ value: { field: keyField = "", password } }) => {
    if (!password) return [];
    const fields = ownPasswordFieldsOf(keyField, password, secret.snapshot.content);
    return fields.length
      ? fields.map((field) => ({ ...secret.reference, field }))
      : (secret.passwords.get(password) ?? []);
  });
}

/** Where the sync keeps some fields, it reads only those. Others may later get keys that are none of its business. */
function sourcesOf(location: Location, { fields }: DestinationEntry): Reference[] {
  const { secret, members } = location;
  if (!fields && hasNoOtherMaterial(location)) return [secret.reference];
  return members.map(({ value: { field } }) => ({ ...secret.reference, field }));
}

export const hasNoOtherMaterial = ({ secret: { values, hasLookalikes }, members }: Location): boolean =>
  members.length === values.length && !hasLookalikes;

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

/** What no guard would stop, although the secret's readers would notice it. */
function whyLayoutWouldChange({ slots }: Destination, { secret, members }: Location): string | undefined {
  const { snapshot, reference } = secret;
  if (snapshot.unwritable) return `${secretLabel(reference)} cannot be written: ${snapshot.unwritable}.`;
  if (snapshot.isBinary && !slots.some(({ isStoredAsBytes }) => isStoredAsBytes)) {
    return "it is stored as bytes, and a renewal of this layout would store it as text.";
  }
  const isProtected = ({ value }: Location["members"][number]) =>
    slots.some(({ field, passwordProtects }) => passwordProtects && field === value.field);
  if (members.some(isProtected) && members.some((member) => member.value.password && !isProtected(member))) {
    return "it has both a keystore and an encrypted key, and a renewal would encrypt only the keystore. Move one to another secret.";
  }
  if (members.some(({ value }) => value.hasKey && unwrapped(value).includes("DEK-Info:"))) {
    return "its key is encrypted in OpenSSL's older form, and a renewal would store it as PKCS#8, which not every reader opens. Convert it with `openssl pkey -aes256`.";
  }
  if (members.some(({ value }) => value.hasKeyPassword)) {
    return "its keystore and the key in it have different passwords, and a renewal would give them one. Make them the same, also for its readers.";
  }
  const passwords = new Set(members.filter(isProtected).map(({ value }) => value.password?.trimEnd()));
  return passwords.size > 1 ? "its fields differ in their passwords, and a renewal would give them one." : undefined;
}
