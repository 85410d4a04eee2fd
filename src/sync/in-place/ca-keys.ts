// A job that runs its own CA may keep that CA's key beside its certificate. No sync keeps that key, and without it the
// job cannot sign the next leaf.
import { label } from "../../config/references.ts";
import { type Content, isBlank } from "../../model/fields.ts";
import { wordsOf } from "../../model/text.ts";
import type { Write } from "../decide/decision.ts";
import type { Warning } from "../result.ts";
import { fieldName, withFieldsBack } from "./other-fields.ts";
import { changedFields, type Opened, open, openAll, readFields } from "./version-fields.ts";

/** Where a CA's certificate goes back with a leaf, or stays, so does its key. `origin` is the version with that leaf. */
export async function withKeysOfCas(write: Write, origin: Content, passwords: string[]): Promise<Write> {
  const { request } = write;
  if (write.isStored || request.base.state !== "present") return write;
  const [earlier, written] = [readFields(origin), readFields(request.content)];
  const replacedCas = caKeysIn(await openAll(readFields(request.base.content), passwords));
  const cas = caKeysIn(await openAll(written, passwords));
  const differing = changedFields(earlier, written);

  const back: string[] = [];
  for (const pointer of differing) {
    const field = { pointer, name: pointer };
    const [before, after] = [await open(earlier, field, passwords), await open(written, field, passwords)];
    const isReplaced = isKeyOf(replacedCas, after) && !isKeyOf(cas, after);
    const isBlanked = written.values.has(pointer) && (isBlank(after.bytes) || `${after.bytes}` === "null");
    if (!isKeyOf(cas, before) || !(isReplaced || isBlanked)) continue;
    // An encrypted key needs the password of its version. One that is not named for the CA may lock other things too.
    const password = before.passwordPointer;
    const isOwnPassword = password !== undefined && wordsOf(password).includes("ca");
    if (password && !isOwnPassword && differing.includes(password)) continue;
    back.push(...(isOwnPassword ? [pointer, password] : [pointer]));
  }
  return withFieldsBack(write, origin, back);
}

/** The fields that had a CA's key in the `accepted` version, and whose key fits no certificate once this write is made. */
export async function strayKeysOfCas(write: Write, accepted: Content, passwords: string[]): Promise<Warning[]> {
  const before = await openAll(readFields(accepted), passwords);
  const keyFields = before.filter((field) => isKeyOf(caKeysIn(before), field)).map(({ pointer }) => pointer);
  if (!keyFields.length) return [];
  const after = await openAll(readFields(write.request.content), passwords);
  const secret = label(write.destination.secret);
  return after
    .filter((field) => keyFields.includes(field.pointer) && !isKeyOf(caKeysIn(after), field))
    .map(({ pointer }) => {
      const message = `the field "${fieldName(pointer)}" of ${secret} no longer has the key of a CA there, so whatever signs with the two will fail. Store a CA's certificate and key together.`;
      return { code: "stale_ca_field", message, secrets: [secret], isAboutOneWrite: true };
    });
}

const caKeysIn = (fields: Opened[]): string[] =>
  fields.flatMap(({ material }) =>
    material.certificates.filter(({ isCa }) => isCa).map(({ spkiSha256 }) => spkiSha256),
  );

const isKeyOf = (cas: string[], { material: { keys, certificates }, text }: Opened): boolean =>
  keys.length > 0 && !certificates.length && !text && keys.every(({ spkiSha256 }) => cas.includes(spkiSha256));
