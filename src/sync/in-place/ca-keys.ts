// A job that runs its own CA may keep that CA's key beside its certificate. Where the certificate goes back with a
// leaf, so does the key, or the job would go on signing with a key that the certificate does not have.
import { type Content, isBlank } from "../../model/fields.ts";
import { wordsOf } from "../../model/text.ts";
import type { Write } from "../decide/decision.ts";
import { withFieldsBack } from "./other-fields.ts";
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

  const differing = restoredCas.length ? changedFields(earlier, written) : [];
  const back: string[] = [];
  for (const pointer of differing) {
    const [before, after] = [await openIn(earlier, pointer), await openIn(written, pointer)];
    const isReplaced = isKeyOf(lostCas, after) && !isKeyOf(restoredCas, after);
    const isBlanked = written.values.has(pointer) && isBlank(after.bytes);
    if (!isKeyOf(restoredCas, before) || !(isReplaced || isBlanked)) continue;
    // An encrypted key needs the password of its version. One that is not named for the CA may lock other things too.
    const password = before.passwordPointer;
    const isOwnPassword = password !== undefined && wordsOf(password).includes("ca");
    if (password && !isOwnPassword && differing.includes(password)) continue;
    back.push(...(isOwnPassword ? [pointer, password] : [pointer]));
  }
  return withFieldsBack(write, origin, back);
}

const caKeysIn = (fields: Opened[]): string[] =>
  fields.flatMap(({ material }) =>
    material.certificates.filter(({ isCa }) => isCa).map(({ spkiSha256 }) => spkiSha256),
  );

const isKeyOf = (cas: string[], { material: { keys, certificates }, text }: Opened): boolean =>
  keys.length > 0 && !certificates.length && !text && keys.every(({ spkiSha256 }) => cas.includes(spkiSha256));
