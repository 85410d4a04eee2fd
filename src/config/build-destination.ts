import { formatsTaking } from "../formats/table.ts";
import type { Kind } from "../model/kinds.ts";
import type { Traits } from "../stores/traits.ts";
import { buildSlots } from "./build-slots.ts";
import { consumersOf, withConsumerDefaults } from "./consumers.ts";
import type { Complain, Path } from "./problems.ts";
import type { ReferenceReader } from "./reference-reader.ts";
import { folderKeys, label, secretKey } from "./references.ts";
import type { RawDestination } from "./schema.ts";
import { type Destination, hasPart, isInPlace, type Slot, type Sync } from "./sync.ts";

/** Builds one entry of a sync's `to`, with the checks that a schema cannot express. */
export function buildDestination(
  given: RawDestination,
  kind: Kind,
  at: Path,
  references: ReferenceReader,
  complainAt: Complain,
): Destination | undefined {
  const complain: Complain = (path, message) => complainAt([...at, ...path], message);
  const reference = references.stored(given.secret, [...at, "secret"]);
  if (!reference) return undefined;
  const { field, ...secret } = reference;
  const { traits } = secret.store;
  const raw = withConsumerDefaults(given, kind, traits, at, complainAt);
  const slots = buildSlots(raw, reference, kind, complain);
  checkStoreOptions(raw, traits, complain);
  if (traits.valueType === "certificate") checkServiceOptions(raw, kind, field, complain);
  else if (slots.length) checkFormatOptions(raw, slots, complain);

  const { keyEncoding, encryption, alias, allowRaces, keepVersions, adopt, password, mode, owner, group } = raw;
  const hasAccess = [mode, owner, group].some((setting) => setting !== undefined);
  return {
    secret,
    slots,
    sharesSecret: Boolean(raw.fields ?? field),
    consumers: consumersOf(raw),
    includeRoot: raw.includeRoot ?? false,
    keyEncoding,
    encryption,
    alias,
    keyFirst: raw.keyFirst,
    password: password ? references.secret(password, [...at, "password"]) : undefined,
    adopt: adopt !== false,
    pin: typeof adopt === "object" ? { version: `${adopt.version}`, identity: adopt.identity } : undefined,
    allowRaces,
    keepVersions,
    access: hasAccess ? { mode: mode === undefined ? undefined : Number.parseInt(mode, 8), owner, group } : undefined,
  };
}

function checkStoreOptions(raw: RawDestination, traits: Traits, complain: Complain): void {
  for (const option of ["mode", "owner", "group"] as const) {
    if (raw[option] !== undefined && !traits.isLocal) complain([option], "applies to a file store only.");
  }
  if (raw.keepVersions && !traits.removal) complain(["keepVersions"], "does not apply to a store without history.");
}

/** A certificate service takes a whole set, in a form of its own. */
function checkServiceOptions(raw: RawDestination, kind: Kind, field: string | undefined, complain: Complain): void {
  if (kind !== "certificate") complain(["secret"], "a certificate service takes kind certificate only.");
  if (field !== undefined) complain(["secret"], "a certificate service has no fields. Remove the #FIELD.");
  const message = "does not apply to a certificate service, which takes the whole set.";
  for (const option of [
    "format",
    "fields",
    "encoding",
    "password",
    "encryption",
    "alias",
    "keyFirst",
    "adopt",
  ] as const) {
    if (raw[option]) complain([option], message);
  }
  if (raw.keyEncoding === "traditional") complain(["keyEncoding"], message);
}

function checkFormatOptions(raw: RawDestination, slots: Slot[], complain: Complain): void {
  for (const option of ["encryption", "alias", "keyFirst"] as const) {
    if (!raw[option] || slots.some(({ format }) => format.options.includes(option))) continue;
    complain([option], `applies to format ${formatsTaking(option).join(", ")} only.`);
  }
  if (raw.password && !slots.some(({ passwordProtects }) => passwordProtects)) {
    complain(
      ["password"],
      "applies to a keystore or a format with a key. For a locked source, use the sync's `passwords`.",
    );
  }
  if (raw.keyEncoding === "traditional" && slots.some(({ passwordProtects }) => passwordProtects === "key")) {
    complain(["keyEncoding"], "cannot be traditional with `password`, which gives encrypted PKCS#8.");
  }
}

/** Why a destination cannot go with the rest of its sync, if it cannot. */
export function whyMisplaced(destination: Destination, sync: Sync): string | undefined {
  const { secret, sharesSecret, allowRaces } = destination;
  const { title, traits } = secret.store;
  if (traits.isSourceOnly) return `an ${title} store is a source only.`;
  if (traits.isPublic && hasPart(destination, "key")) {
    return "this store's values are public, and the format contains a private key. Choose a format without one.";
  }
  const folders = folderKeys(secret);
  const folder = sync.from.find((source) => folders.includes(secretKey(source)));
  if (folder) {
    return `lies inside its own source folder ${label(folder)}, so each write would feed the next. Move it out.`;
  }
  if (sync.to.find((other) => secretKey(other.secret) === secretKey(secret)) !== destination) {
    return "is a destination of this sync already. To write several keys of one secret, use `fields`.";
  }
  if (!traits.hasCompareAndSwap && !allowRaces && (sharesSecret || isInPlace(sync, secret))) {
    return (
      `${title} has no compare-and-swap, so writing ${sharesSecret ? "fields" : "in place"} can hide another writer's ` +
      "version. Write to a secret of its own, or accept that with `allowRaces: true`."
    );
  }
  return undefined;
}
