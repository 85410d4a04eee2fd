import { hash } from "node:crypto";
import { DIGESTS } from "../../inspect/facts.ts";
import { isBlank } from "../../model/fields.ts";

/** Each way to spell a checksum of a field's old value, with the same for its new value. */
export type ChecksumChanges = [before: string, after: string][];

export function checksumChanges(before: Buffer, after: Buffer): ChecksumChanges {
  // Any empty text has the checksum of a field that was missing.
  if (isBlank(before)) return [];
  const next = checksumsOf(after);
  return checksumsOf(before).map((checksum, index) => [checksum, next[index] as string]);
}

/** All are replaced at once, since one field's new value may be another's old one. The first that fits counts. */
export function withChecksumsChanged(text: string, changes: ChecksumChanges): string {
  const found = changes.filter(([before]) => text.includes(before));
  if (!found.length) return text;
  const pattern = new RegExp(found.map(([before]) => before.replaceAll("+", "\\+")).join("|"), "g");
  return text.replace(pattern, (checksum) => found.find(([before]) => before === checksum)?.[1] ?? checksum);
}

/** A job hashes its file before or after base64, and a shell may have dropped or added the last newline. */
function checksumsOf(bytes: Buffer): string[] {
  const text = bytes.toString("latin1").trimEnd();
  const forms = [bytes, Buffer.from(text, "latin1"), Buffer.from(`${text}\n`, "latin1"), Buffer.from(text, "base64")];
  const digests = DIGESTS.flatMap((algorithm) => forms.map((form) => hash(algorithm, form, "buffer")));
  return digests.flatMap((digest) => [
    digest.toString("hex"),
    digest.toString("hex").toUpperCase(),
    digest.toString("base64"),
    digest.toString("base64url"),
  ]);
}
