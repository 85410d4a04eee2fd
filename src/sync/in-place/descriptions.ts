// Other fields may describe the bytes that a write in place replaces: their checksum, a keystore's type, or its key's
// alias. Readers act on those, so the write corrects what it would make untrue, and nothing else in such a field.
import { isUtf8 } from "node:buffer";
import { includesAlias } from "../../formats/format.ts";
import { FEWEST_BYTES } from "../../inspect/survey.ts";
import { isAliasField, isRecordOfPast, nearestByName } from "../../model/field-names.ts";
import { type Content, type Field, fieldsOf } from "../../model/fields.ts";
import type { Layout } from "../../model/layout.ts";
import { fieldAt } from "../../model/pointer.ts";
import { counterpartOf, type Setting, settingsIn } from "../../model/settings.ts";
import type { Write } from "../decide/decision.ts";
import { withFields } from "../destinations/lost-fields.ts";
import { spelledAsAccepted } from "../destinations/secret-driver.ts";
import { checksumChanges, withChecksumsChanged } from "./checksums.ts";
import { valuesByPointer, withCorrections } from "./other-fields.ts";
import { type Opened, open, readFields } from "./version-fields.ts";

/** The first name of each is Java's. */
const TYPE_NAMES: Partial<Record<Layout["container"], string[]>> = {
  jks: ["JKS", "JCEKS"],
  pkcs12: ["PKCS12", "PKCS#12", "P12", "PFX"],
  pem: ["PEM"],
  der: ["DER"],
};

const isTypeName = (name: string): boolean => /type|format/i.test(name);
const isWanted = (key: string): boolean => isAliasField(key) || isTypeName(key);

/** A field with material, as the job left it and as the write would. */
interface Subject {
  replaced: Opened;
  written: Opened;
}

export async function withDescriptionsCorrected(write: Write, passwords: string[]): Promise<Write> {
  const { destination, request, marking } = write;
  if (write.isStored || !destination.sharesSecret || request.base.state !== "present") return write;
  const subjects = await subjectsIn(request.base.content, request.content, passwords);
  const rewritten = subjects.filter(isRewritten);
  const changes = new Map(rewritten.map((one) => [one, checksumChanges(one.replaced.bytes, one.written.bytes)]));
  const accepted = (marking?.mark.accepted ?? request.base).content;
  const [acceptedValues, fields] = [valuesByPointer(accepted), fieldsOf(request.content)];

  const corrected: { name: string; field: Field }[] = [];
  for (const [pointer, bytes] of valuesByPointer(request.content)) {
    if (!isUtf8(bytes) || isRecordOfPast(pointer) || rewritten.some((one) => one.written.pointer === pointer)) continue;
    const checksums = [...changes].flatMap(([one, own]) => (isAboutCopy(pointer, one, subjects) ? [] : own));
    const settings = withSettingsCorrected(pointer, `${bytes}`, `${acceptedValues.get(pointer) ?? ""}`, subjects);
    const text = withChecksumsChanged(settings, checksums);
    if (text === `${bytes}`) continue;
    // An array stays one. Any other value that was no string, such as an alias of digits, becomes one.
    const isArray = fieldAt(fields, pointer)?.json?.startsWith("[");
    corrected.push({ name: pointer, field: { bytes: Buffer.from(text), json: isArray ? text : undefined } });
  }
  if (!corrected.length) return write;
  const content = spelledAsAccepted(withFields(request.content, corrected), accepted);
  return withCorrections(write, content);
}

async function subjectsIn(replacedContent: Content, writtenContent: Content, passwords: string[]): Promise<Subject[]> {
  const [before, after] = [readFields(replacedContent), readFields(writtenContent)];
  const subjects: Subject[] = [];
  for (const [pointer, bytes] of after.values) {
    const field = { pointer, name: pointer };
    const written = bytes.length < FEWEST_BYTES ? undefined : await open(after, field, passwords);
    if (!written || written.container === "other") continue;
    const isSame = before.values.get(pointer)?.equals(bytes);
    subjects.push({ written, replaced: isSame ? written : await open(before, field, passwords) });
  }
  return subjects;
}

const isRewritten = ({ replaced, written }: Subject): boolean => replaced !== written;

/** Another field had the same bytes, and so the same checksum, and this name is nearer to that one's. */
function isAboutCopy(name: string, subject: Subject, subjects: Subject[]): boolean {
  const copies = subjects.filter(({ replaced }) => replaced.bytes.equals(subject.replaced.bytes));
  return !nearestByName(name, copies, ({ written }) => written.pointer).includes(subject);
}

/** A setting that the job left as it was may be about some file elsewhere. */
function withSettingsCorrected(pointer: string, text: string, earlierText: string, subjects: Subject[]): string {
  const [settings, earlierSettings] = [settingsIn(text, isWanted), settingsIn(earlierText, isWanted)];
  let corrected = text;
  for (const setting of settings.toReversed()) {
    const earlier = counterpartOf(setting, settings, earlierSettings)?.value ?? "";
    if (earlier === setting.value) continue;
    const described = describedBy(`${pointer}/${setting.key ?? ""}`, subjects);
    const value = aliasFor(pointer, setting, earlier, described) ?? typeFor(pointer, setting, earlier, described);
    if (value === undefined) continue;
    corrected = corrected.slice(0, setting.index) + value + corrected.slice(setting.index + setting.value.length);
  }
  return corrected;
}

/** Only its name says which field a setting is about. */
function describedBy(name: string, subjects: Subject[]): Subject[] {
  const isTruststore = ({ written }: Subject) => written.keystore?.keyCount === 0;
  const candidates = subjects.filter((one) => isTruststore(one) === /trust/i.test(name));
  return nearestByName(name, candidates, ({ written }) => written.pointer);
}

function aliasFor(pointer: string, { key, value }: Setting, earlier: string, described: Subject[]) {
  const hasAlias = ({ keystore }: Opened, alias: string) => includesAlias(keystore?.keyAliases ?? [], alias);
  if (described.some(({ written }) => hasAlias(written, value))) return undefined;
  const isAlias = ({ replaced }: Subject) => isAliasField(key ?? pointer) || (!key && hasAlias(replaced, value));
  return described.some((one) => isRewritten(one) && isAlias(one) && hasAlias(one.written, earlier))
    ? earlier
    : undefined;
}

function typeFor(pointer: string, { key, value }: Setting, earlier: string, described: Subject[]) {
  const hasType = ({ container }: Opened, type: string) => TYPE_NAMES[container]?.includes(type.toUpperCase());
  const isType = isTypeName(key ?? pointer) && Object.values(TYPE_NAMES).flat().includes(value.toUpperCase());
  if (!isType || described.some(({ written }) => hasType(written, value))) return undefined;
  const rewritten = described.filter(isRewritten);
  if (rewritten.some(({ written }) => hasType(written, earlier))) return earlier;
  const converted = rewritten.find(({ replaced }) => hasType(replaced, value));
  return converted && TYPE_NAMES[converted.written.container]?.[0];
}
