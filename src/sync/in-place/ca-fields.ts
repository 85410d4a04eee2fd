// Fields that no sync keeps, and that belong to a CA in the secret: its key, where a job runs its own CA, or a fact such
// as its fingerprint.
import { label } from "../../config/references.ts";
import { textBesideFactOf } from "../../inspect/facts.ts";
import { isRecordOfPast } from "../../model/field-names.ts";
import { type Content, isBlank } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { wordsOf } from "../../model/text.ts";
import type { Write } from "../decide/decision.ts";
import type { Warning } from "../result.ts";
import { fieldName, withFieldsBack } from "./other-fields.ts";
import { changedFields, type Opened, open, openAll, readFields } from "./version-fields.ts";

const NAMES_CA = /^(ca|root|issuer|issuing|intermediate|chain|anchor)$/;

/** Where a CA's certificate goes back with a leaf, or stays, so do those. `origin` is the version with that leaf. */
export async function withFieldsOfCas(write: Write, origin: Content, passwords: string[]): Promise<Write> {
  const { request } = write;
  if (write.isStored || request.base.state !== "present") return write;
  const [earlier, written] = [readFields(origin), readFields(request.content)];
  const replacedCas = casIn(await openAll(readFields(request.base.content), passwords));
  const cas = casIn(await openAll(written, passwords));
  const differing = changedFields(earlier, written);

  const back: string[] = [];
  for (const pointer of differing) {
    const field = { pointer, name: pointer };
    const [before, after] = [await open(earlier, field, passwords), await open(written, field, passwords)];
    if (followsCa(before, after, cas, replacedCas)) back.push(pointer);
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
  const keyFields = before.filter((field) => isKeyOf(casIn(before), field)).map(({ pointer }) => pointer);
  if (!keyFields.length) return [];
  const after = await openAll(readFields(write.request.content), passwords);
  const secret = label(write.destination.secret);
  return after
    .filter((field) => keyFields.includes(field.pointer) && !isKeyOf(casIn(after), field))
    .map(({ pointer }) => {
      const message = `the field "${fieldName(pointer)}" of ${secret} no longer has the key of a CA there, so whatever signs with the two will fail. Store a CA's certificate and key together.`;
      return { code: "stale_ca_field", message, secrets: [secret], isAboutOneWrite: true };
    });
}

const casIn = (fields: Opened[]): Certificate[] =>
  fields.flatMap(({ material }) => material.certificates.filter(({ isCa }) => isCa));

const isKeyOf = (cas: Certificate[], { material: { keys, certificates }, text }: Opened): boolean =>
  keys.length > 0 &&
  !certificates.length &&
  !text &&
  keys.every((key) => cas.some(({ spkiSha256 }) => spkiSha256 === key.spkiSha256));

/** The field gave a fact of a CA that the write stores, and now gives the same of one that it takes out. */
function followsCa(before: Opened, after: Opened, cas: Certificate[], replacedCas: Certificate[]): boolean {
  if (!wordsOf(after.name).some((word) => NAMES_CA.test(word)) || isRecordOfPast(after.name)) return false;
  const isGone = ({ sha256 }: Certificate) => !cas.some((ca) => ca.sha256 === sha256);
  const isNew = ({ sha256 }: Certificate) => !replacedCas.some((ca) => ca.sha256 === sha256);
  const restsOf = (some: Certificate[], { name, bytes }: Opened) =>
    some.flatMap((ca) => textBesideFactOf(ca, name, `${bytes}`) ?? []);
  const rests = restsOf(replacedCas.filter(isGone), after);
  return restsOf(cas.filter(isNew), before).some((rest) => rests.includes(rest));
}
