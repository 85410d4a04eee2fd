// Fields that no sync keeps, and that belong to a CA in the secret: its key, where a job runs its own CA, or a fact such
// as its fingerprint.
import { textBesideFactOf } from "../../inspect/facts.ts";
import { isRecordOfPast } from "../../model/field-names.ts";
import { type Content, isBlank } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { wordsOf } from "../../model/text.ts";
import type { Write } from "../decide/decision.ts";
import type { Warning } from "../result.ts";
import { staleFieldWarning, withFieldsBack } from "./other-fields.ts";
import { changedFields, type Opened, open, openAll, readFields } from "./version-fields.ts";

/** Where a CA's certificate goes back with a leaf, or stays, so do those. `origin` is the version with that leaf. */
export async function withFieldsOfCas(write: Write, origin: Content, passwords: string[]): Promise<Write> {
  const { changes, cas, replacedCas } = await compareVersions(write, origin, passwords);
  const [removed, restored] = [without(replacedCas, cas), without(cas, replacedCas)];
  const back: string[] = [];
  for (const { pointer, before, after, isRemoved } of changes) {
    const rests = restsBeside(removed, after);
    if (restsBeside(restored, before).some((rest) => rests.includes(rest))) back.push(pointer);

    const isReplaced = isKeyOf(replacedCas, after) && !isKeyOf(cas, after);
    const isBlanked = !isRemoved && (isBlank(after.bytes) || `${after.bytes}` === "null");
    if (!isKeyOf(cas, before) || !(isReplaced || isBlanked)) continue;
    // An encrypted key needs the password of its version. One that is not named for the CA may lock other things too.
    const password = before.passwordPointer;
    const isOwnPassword = password !== undefined && wordsOf(password).includes("ca");
    if (password && !isOwnPassword && changes.some((one) => one.pointer === password)) continue;
    back.push(...(isOwnPassword ? [pointer, password] : [pointer]));
  }
  return withFieldsBack(write, origin, back);
}

/** Those that had to stay, since they have other changes too, although the write brings back the CA that they named. */
export async function staleFactsOfCas(write: Write, origin: Content, passwords: string[]): Promise<Warning[]> {
  const { changes, cas, replacedCas } = await compareVersions(write, origin, passwords);
  const restored = without(cas, replacedCas);
  return changes
    .filter(({ before, after }) => restsBeside(restored, before).length > restsBeside(restored, after).length)
    .filter(({ after }) => !isBlank(after.bytes))
    .map(({ pointer }) => {
      const text =
        "once named a CA that this write brings back, and no longer does. Check whether its readers need the change too.";
      return staleFieldWarning(write.destination, pointer, text);
    });
}

/** The fields in which a write differs from `origin`, the CAs that it stores, and those of the version that it replaces. */
async function compareVersions({ request, isStored }: Write, origin: Content, passwords: string[]) {
  if (isStored || request.base.state !== "present") return { changes: [], cas: [], replacedCas: [] };
  const [earlier, written] = [readFields(origin), readFields(request.content)];
  const changes = [];
  for (const pointer of changedFields(earlier, written)) {
    const field = { pointer, name: pointer };
    const [before, after] = [await open(earlier, field, passwords), await open(written, field, passwords)];
    changes.push({ pointer, before, after, isRemoved: !written.values.has(pointer) });
  }
  const replacedCas = casIn(await openAll(readFields(request.base.content), passwords));
  return { changes, cas: casIn(await openAll(written, passwords)), replacedCas };
}

/** The fields that had a CA's key in the `accepted` version, and whose key fits no certificate once this write is made. */
export async function strayKeysOfCas(write: Write, accepted: Content, passwords: string[]): Promise<Warning[]> {
  const before = await openAll(readFields(accepted), passwords);
  const acceptedCas = casIn(before);
  const keyFields = before.filter((field) => isKeyOf(acceptedCas, field)).map(({ pointer }) => pointer);
  if (!keyFields.length) return [];
  const after = await openAll(readFields(write.request.content), passwords);
  const cas = casIn(after);
  return after
    .filter((field) => keyFields.includes(field.pointer) && !isKeyOf(cas, field))
    .map(({ pointer }) => {
      const text =
        "no longer has the key of a CA there, so whatever signs with the two will fail. Store a CA's certificate and key together.";
      return staleFieldWarning(write.destination, pointer, text);
    });
}

const casIn = (fields: Opened[]): Certificate[] =>
  fields.flatMap(({ material }) => material.certificates.filter(({ isCa }) => isCa));

const isKeyOf = (cas: Certificate[], { material: { keys, certificates }, text }: Opened): boolean =>
  keys.length > 0 &&
  !certificates.length &&
  !text &&
  keys.every((key) => cas.some(({ spkiSha256 }) => spkiSha256 === key.spkiSha256));

const without = (cas: Certificate[], others: Certificate[]): Certificate[] =>
  cas.filter(({ sha256 }) => !others.some((other) => other.sha256 === sha256));

/** For each of these CAs that the field gives a fact of, what it has besides. */
function restsBeside(cas: Certificate[], { name, bytes, material }: Opened): string[] {
  if (isRecordOfPast(name) || material.certificates.length || material.keys.length) return [];
  return cas.flatMap((ca) => textBesideFactOf(ca, name, `${bytes}`) ?? []);
}
