import { hash } from "node:crypto";
import { DIGESTS } from "../../inspect/facts.ts";
import { isBlank } from "../../model/fields.ts";

/** Every order of the fields is hashed and looked for, so their number and size, and that of the text, are bounded. */
const MOST_JOINED = 4;
const LONGEST_JOINED = 16_384;
const LONGEST_SEARCHED = 65_536;
/** MD5 in base64 is the shortest. */
const MAY_BE_CHECKSUM = /(?<![\w+/-])[\w+/-]{22,140}(?![\w+/-])/;

const WAYS_TO_JOIN: ((parts: Buffer[]) => Buffer)[] = [
  (parts) => Buffer.concat(parts),
  (parts) => Buffer.from(parts.join("\n")),
  (parts) => Buffer.from(parts.map((part) => `${part}`.trimEnd()).join("\n")),
];

/** Each way to spell a checksum of a field's old value, with the same for its new value. */
export type ChecksumChanges = [before: string, after: string][];

export function checksumChanges(before: Buffer, after: Buffer): ChecksumChanges {
  // Any empty text has the checksum of a field that was missing.
  if (isBlank(before)) return [];
  const next = checksumsOf(after);
  return checksumsOf(before).map((checksum, index) => [checksum, next[index] as string]);
}

/** The same for a checksum of several fields in a row, as of a certificate and its key. Each pair is one field's values. */
export function joinedChecksumChanges(fields: [before: Buffer, after: Buffer][], text: string): ChecksumChanges {
  const searched = text.slice(0, LONGEST_SEARCHED);
  if (!MAY_BE_CHECKSUM.test(searched)) return [];
  const joinable = fields.filter(([before]) => !isBlank(before) && before.length <= LONGEST_JOINED);
  return sequencesOf(joinable.slice(0, MOST_JOINED))
    .filter((sequence) => sequence.length > 1 && sequence.some(([before, after]) => !before.equals(after)))
    .flatMap((sequence) =>
      WAYS_TO_JOIN.flatMap((join) =>
        checksumChanges(join(sequence.map(([before]) => before)), join(sequence.map(([, after]) => after))),
      ),
    )
    .filter(([before]) => searched.includes(before));
}

/** Each choice of some items, in each order. */
const sequencesOf = <T>(items: T[]): T[][] =>
  items.flatMap((first) => {
    const rests = sequencesOf(items.filter((item) => item !== first));
    return [[first], ...rests.map((rest) => [first, ...rest])];
  });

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
