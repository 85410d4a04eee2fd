// A field that no sync writes keeps its newest value. But one that belongs to a leaf would be wrong beside another, and
// so goes with its own: its chain, a keystore of it, or its serial number, as in a response of Vault's PKI.
import { canIssue } from "../../canon/certificates.ts";
import type { Destination } from "../../config/sync.ts";
import { isAboutTls, isNotServed, isRecordOfPast, otherPurposesOf } from "../../model/field-names.ts";
import { type Content, fieldsOf, isBlank } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import type { Write } from "../decide/decision.ts";
import { passwordFieldsOf, repeatsPassword } from "../destinations/own-passwords.ts";
import type { Warning } from "../result.ts";
import { hasMoreIssuers, isOneChain, type Path } from "../rotation/coverage.ts";
import { casOffPath, restBeside } from "./field-contents.ts";
import { isAmong, pointerIn, pointersOf, withFieldsBack } from "./other-fields.ts";
import { fieldOfOtherLeaf, staleField } from "./stale-fields.ts";
import { type Context, changedFields, type Opened, open, readVersion, type Version } from "./version-fields.ts";

/** The three versions that a write mixes: the one with its leaf, the one that it replaces, and what it would store. */
interface Versions {
  own: Version;
  replaced: Version;
  written: Version;
}

interface Surroundings {
  /** The pointers of the fields that syncs keep, and of all that differ from the leaf's own version. */
  owned: string[];
  differing: string[];
  passwords: string[];
  hasSigningKey: boolean;
}

interface Judged {
  before: Opened;
  after: Opened;
  /** As far as the field itself says. */
  goesBack: boolean;
  /** The password's field that would go back with it, and the one that it needs at its newest if it stays. */
  withPassword: string[];
  needsPassword?: string;
}

interface Followed {
  write: Write;
  warnings: Warning[];
  /** The write takes back our key's password, although a field that stays is locked with the newer one. */
  locksOutField?: boolean;
}

/** `origin` is the version that the write takes its leaf from. */
export async function withFieldsOfLeaf(
  write: Write,
  origin: Content,
  { sync, sharers }: PlannedSync,
  { passwords, now }: Pick<Context, "passwords" | "now">,
): Promise<Followed> {
  const { destination, request } = write;
  const [earlier, next] = [fieldsOf(origin), fieldsOf(request.content)];
  if (write.isStored || !earlier || !next || request.base.state !== "present") return { write, warnings: [] };
  const context = { sync, destination, passwords, now };
  const [own, written] = [await readVersion(origin, context), await readVersion(request.content, context)];
  const replaced = await readVersion(request.base.content, context);
  const versions = { own, replaced, written };

  const destinations = sharers?.get(destination) ?? [destination];
  const slots = pointersOf(destinations, earlier);
  const ownPasswords = destinations.flatMap((one) => passwordFieldsOf({ sync, destination: one }));
  const owned = [...slots, ...ownPasswords.map((field) => pointerIn(earlier, field))];
  const parent = pointerIn(earlier, destination.slots[0]?.field).replace(/\/[^/]*$/, "");
  const differing = changedFields(own, written);
  const changed = differing.filter((one) => !isAmong(owned, one));
  // Where all that is named for signing only describes the leaf, as a JWKS does, it is the sync's own key that signs.
  const signing = changed.filter(isNotServed).map((pointer) => open(written, { pointer, name: pointer }, passwords));
  const describesLeaf = (field: Opened) => replaced.leaf && restBeside(replaced.leaf, field) !== undefined;
  const hasSigningKey = (await Promise.all(signing)).some((one) => one.material.keys.length || !describesLeaf(one));
  const fields: Judged[] = [];
  for (const pointer of changed) {
    const name = pointer.startsWith(`${parent}/`) ? pointer.slice(parent.length) : pointer;
    fields.push(await judge({ pointer, name }, versions, { owned, differing, passwords, hasSigningKey }));
  }

  const { going, staying } = keptTogether(fields, versions, slots);
  const back = going.flatMap(({ after, withPassword }) => [after.pointer, ...withPassword]);
  const warnings = staying.flatMap((one) => warningsOf(one, versions, destination));
  const neededPasswords = staying.flatMap(({ needsPassword }) => needsPassword ?? []);
  const locksOutField = changedFields(replaced, written).some((pointer) => neededPasswords.includes(pointer));
  return { write: withFieldsBack(write, origin, back), warnings, locksOutField };
}

/**
 * A field stays if it has no earlier value, has other changes too or opens with no known password. So then does each
 * that a reader needs at its newest along with that one.
 */
function keptTogether(fields: Judged[], versions: Versions, slots: string[]) {
  const going = new Set(fields.filter(({ goesBack }) => goesBack));
  const staying = fields.filter(({ goesBack }) => !goesBack);
  // The loop also visits what it adds.
  for (const stays of staying) {
    for (const one of going) {
      if (!needsPasswordOf(stays, one, versions) && !arePair(stays, one, versions, slots)) continue;
      going.delete(one);
      staying.push(one);
    }
  }
  return { going: [...going], staying };
}

/** A field may also have been left with a third leaf, such as one that was undone earlier. */
function warningsOf({ before, after }: Judged, { own, replaced }: Versions, destination: Destination): Warning[] {
  if (!replaced.leaf || replaced.leaf.sha256 === own.leaf?.sha256) return [];
  const ofReplaced = staleField(destination, after, replaced.leaf, own.leaf);
  const isAboutOwn = (field: Opened) => own.leaf && restBeside(own.leaf, field) !== undefined;
  const hasLeftOwn = isAboutOwn(before) && !isAboutOwn(after) && !isBlank(after.bytes) && !isRecordOfPast(after.name);
  return !ofReplaced.length && hasLeftOwn ? [fieldOfOtherLeaf(destination, after)] : ofReplaced;
}

function needsPasswordOf({ after, needsPassword }: Judged, { withPassword }: Judged, { written }: Versions): boolean {
  const isRepeated = (pointer: string) =>
    pointer !== after.pointer && repeatsPassword(after.bytes, `${written.values.get(pointer) ?? ""}`.trim());
  return withPassword.some((pointer) => pointer === needsPassword || isRepeated(pointer));
}

/** As `kafka_cert` and `kafka_key` are, where the one that stays has only its half of the replaced pair. */
function arePair({ after: stays }: Judged, { after: other }: Judged, { own, replaced }: Versions, slots: string[]) {
  const key = replaced.leaf?.spkiSha256;
  const hasKeyIn = (items: { spkiSha256: string }[]) => items.some(({ spkiSha256 }) => spkiSha256 === key);
  const isHalf = hasKeyIn(stays.material.keys) !== hasKeyIn(stays.material.certificates);
  const hasMaterial = other.material.keys.length + other.material.certificates.length > 0;
  const purposes = otherPurposesOf(stays.name, slots);
  const isNamedAlike = otherPurposesOf(other.name, slots).some((word) => purposes.includes(word));
  return key !== own.leaf?.spkiSha256 && isHalf && hasMaterial && isNamedAlike;
}

async function judge(
  field: Pick<Opened, "pointer" | "name">,
  { own, replaced, written }: Versions,
  { owned, differing, passwords, hasSigningKey }: Surroundings,
): Promise<Judged> {
  const [before, after] = [await open(own, field, passwords), await open(written, field, passwords)];
  const withPassword = differing.filter((one) => one === before.passwordPointer);
  const isForOtherUse = (hasSigningKey && isNotServed(field.name)) || isRecordOfPast(field.name);
  // The private numbers of a JWK would not go back with its public ones.
  const isInPrivateJwk = differing.includes(field.pointer.replace(/[^/]*$/, "d"));
  const canGoBack =
    !isForOtherUse && !isInPrivateJwk && withPassword.every((one) => isAboutTls(one) && !isAmong(owned, one));
  const belongsToLeaf =
    isChainOf(own.certificates, replaced.certificates, before, after) ||
    followsLeaf(before, after, own.leaf, replaced.leaf);
  const needsPassword = (await open(replaced, field, passwords)).passwordPointer;
  return { before, after, goesBack: canGoBack && belongsToLeaf, withPassword, needsPassword };
}

/** The field had the leaf's issuers and has lost them. One that lists other CAs too must have the same ones. */
function isChainOf(path: Path, replacedPath: Path, before: Opened, after: Opened): boolean {
  const [cas, next] = [before.material.certificates, after.material.certificates];
  const others = casOffPath(cas, path);
  const hasSameOthers = others === casOffPath(next, replacedPath) || (!others && isOneChain(next));
  return cas.every(canIssue) && before.text === after.text && hasSameOthers && hasMoreIssuers(cas, next, path);
}

/** The field was about its version's leaf, and changed with that in nothing else. Any other change is somebody's own. */
function followsLeaf(before: Opened, after: Opened, leaf?: Certificate, replacedLeaf?: Certificate): boolean {
  const rest = leaf && restBeside(leaf, before);
  if (!leaf || rest === undefined || restBeside(leaf, after) !== undefined) return false;
  return replacedLeaf ? restBeside(replacedLeaf, after) === rest : rest === "" || isBlank(after.bytes);
}
