// Other fields may describe the bytes that a write in place replaces: their checksum or size, a keystore's type, or its
// key's alias. Readers act on those, so the write corrects what it would make untrue, and nothing else in such a field.
import { isUtf8 } from "node:buffer";
import { isRecordOfPast, nearestByName } from "../../model/field-names.ts";
import { type Content, type Field, fieldsOf } from "../../model/fields.ts";
import { fieldAt } from "../../model/pointer.ts";
import type { Write } from "../decide/decision.ts";
import { withFields } from "../destinations/lost-fields.ts";
import { spelledAsAccepted } from "../destinations/secret-driver.ts";
import { type ChecksumChanges, checksumChanges, joinedChecksumChanges, withChecksumsChanged } from "./checksums.ts";
import { isRewritten, type Subject, withSettingsCorrected } from "./described-settings.ts";
import { valuesByPointer, withCorrections } from "./other-fields.ts";
import { open, openAll, readFields } from "./version-fields.ts";

export async function withDescriptionsCorrected(write: Write, passwords: string[]): Promise<Write> {
  const { destination, request, marking } = write;
  if (write.isStored || !destination.sharesSecret || request.base.state !== "present") return write;
  const accepted = (marking?.mark.accepted ?? request.base).content;
  const [acceptedValues, fields] = [valuesByPointer(accepted), fieldsOf(request.content)];
  const subjects = await subjectsIn(request.base.content, request.content, acceptedValues, passwords);
  const rewritten = subjects.filter(isRewritten);
  const changes = new Map(rewritten.map((one) => [one, checksumChanges(one.replaced.bytes, one.written.bytes)]));

  const ofSeveral = changesOfSeveral(subjects, request.content);

  const corrected: { name: string; field: Field }[] = [];
  for (const [pointer, bytes] of valuesByPointer(request.content)) {
    if (!isUtf8(bytes) || isRecordOfPast(pointer) || rewritten.some((one) => one.written.pointer === pointer)) continue;
    const checksums = [...changes].flatMap(([one, own]) => (isAboutCopy(pointer, one, subjects) ? [] : own));
    const settings = withSettingsCorrected(pointer, `${bytes}`, `${acceptedValues.get(pointer) ?? ""}`, subjects);
    const text = withChecksumsChanged(settings, [...checksums, ...ofSeveral]);
    if (text === `${bytes}`) continue;
    // An array stays one, and so does a number unless a word replaces it.
    const [first = '"'] = fieldAt(fields, pointer)?.json ?? "";
    const isJson = first === "[" || (first !== '"' && /^(0|[1-9]\d*)$/.test(text));
    corrected.push({ name: pointer, field: { bytes: Buffer.from(text), json: isJson ? text : undefined } });
  }
  if (!corrected.length) return write;
  const content = spelledAsAccepted(withFields(request.content, corrected), accepted);
  return withCorrections(write, content);
}

async function subjectsIn(
  replacedContent: Content,
  writtenContent: Content,
  accepted: Map<string, Buffer>,
  passwords: string[],
): Promise<Subject[]> {
  const [before, after] = [readFields(replacedContent), readFields(writtenContent)];
  const subjects: Subject[] = [];
  for (const written of await openAll(after, passwords)) {
    const { pointer, bytes, container } = written;
    if (container === "other") continue;
    const isSame = before.values.get(pointer)?.equals(bytes);
    const replaced = isSame ? written : await open(before, written, passwords);
    subjects.push({ written, replaced, isAsAccepted: Boolean(accepted.get(pointer)?.equals(replaced.bytes)) });
  }
  return subjects;
}

function changesOfSeveral(subjects: Subject[], content: Content): ChecksumChanges {
  const rewrittenFirst = [...subjects.filter(isRewritten), ...subjects.filter((one) => !isRewritten(one))];
  const texts = valuesByPointer(content);
  for (const { written } of subjects) texts.delete(written.pointer);
  return joinedChecksumChanges(
    rewrittenFirst.map(({ replaced, written }) => [replaced.bytes, written.bytes]),
    [...texts.values()].join("\n"),
  );
}

/** Another field had the same bytes, and so the same checksum, and this name is nearer to that one's. */
function isAboutCopy(name: string, subject: Subject, subjects: Subject[]): boolean {
  const copies = subjects.filter(({ replaced }) => replaced.bytes.equals(subject.replaced.bytes));
  return !nearestByName(name, copies, ({ written }) => written.pointer).includes(subject);
}
