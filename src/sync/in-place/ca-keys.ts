// A job that runs its own CA may keep that CA's key beside its certificate. Where the certificate goes back with a
// leaf, so does the key, or the job would go on signing with a key that the certificate does not have.
import { type Content, type Field, fieldsOf, isBlank } from "../../model/fields.ts";
import { fieldAt } from "../../model/pointer.ts";
import { wordsOf } from "../../model/text.ts";
import type { Write } from "../decide/decision.ts";
import { withFields } from "../destinations/lost-fields.ts";
import { spelledAsAccepted } from "../destinations/secret-driver.ts";
import { changedFields, type Opened, open, readFields, type VersionFields } from "./version-fields.ts";

/** `origin` is the version that the write takes its leaf from. */
export async function withKeysOfCas(write: Write, origin: Content, passwords: string[]): Promise<Write> {
  const { request } = write;
  if (write.isStored || request.base.state !== "present") return write;
  const [earlier, replaced, written] = [
    readFields(origin),
    readFields(request.base.content),
    readFields(request.content),
  ];
  const openIn = (version: VersionFields, pointer: string) => open(version, { pointer, name: pointer }, passwords);
  const rewritten = changedFields(replaced, written);
  const lostCas = caKeysIn(await Promise.all(rewritten.map((pointer) => openIn(replaced, pointer))));
  const restoredCas = caKeysIn(await Promise.all(rewritten.map((pointer) => openIn(written, pointer))));

  const back: { name: string; field: Field }[] = [];
  for (const pointer of restoredCas.length ? changedFields(earlier, written) : []) {
    const [before, after] = [await openIn(earlier, pointer), await openIn(written, pointer)];
    const isReplaced = isKeyOf(lostCas, after) && !isKeyOf(restoredCas, after);
    const isBlanked = written.values.has(pointer) && isBlank(after.bytes);
    if (!isKeyOf(restoredCas, before) || !(isReplaced || isBlanked)) continue;
    // An encrypted key needs the password of its version. One that is not named for the CA may lock other things too.
    const password = before.passwordPointer;
    const isOwnPassword = password !== undefined && wordsOf(password).includes("ca");
    if (password && !isOwnPassword && changedFields(earlier, written).includes(password)) continue;
    for (const name of isOwnPassword ? [pointer, password] : [pointer]) {
      back.push({ name, field: fieldAt(fieldsOf(origin), name) as Field });
    }
  }
  if (!back.length) return write;
  return { ...write, request: { ...request, content: spelledAsAccepted(withFields(request.content, back), origin) } };
}

const caKeysIn = (fields: Opened[]): string[] =>
  fields.flatMap(({ material }) =>
    material.certificates.filter(({ isCa }) => isCa).map(({ spkiSha256 }) => spkiSha256),
  );

const isKeyOf = (cas: string[], { material: { keys, certificates }, text }: Opened): boolean =>
  keys.length > 0 && !certificates.length && !text && keys.every(({ spkiSha256 }) => cas.includes(spkiSha256));
