// Tells binary forms by their bytes. File names are often wrong, so they play no part.
import { startsAsDer } from "./asn1/structures.ts";

export type BinaryForm = "der" | "zip" | "gzip" | "tar" | "jks" | "sst" | "other-archive" | "document";

/** A pattern over Latin-1 text, written with a byte as two hex digits. Spaces are only for the reader. */
function bytePattern(source: string): RegExp {
  return new RegExp(source.replace(/[0-9a-f]{2}/g, "\\x$&").replaceAll(" ", ""), "s");
}

const MAGIC_NUMBERS: [BinaryForm, string][] = [
  ["zip", "PK\x03\x04"],
  ["gzip", "\x1f\x8b\x08"],
  ["jks", "\xfe\xed\xfe\xed"],
  ["jks", "\xce\xce\xce\xce"],
];
const SERIALIZED_STORE = "\0\0\0\0CERT";
/** bzip2, xz, Zstandard, LZ4, 7z and RAR. */
const OTHER_ARCHIVE = bytePattern(
  "^(42 5a 68 . 31 41|fd 37 7a 58 5a|28 b5 2f fd|04 22 4d 18|37 7a bc af|52 61 72 21 1a)",
);
/** Documents, pictures and programs, which may quote PEM. */
const DOCUMENT = /^(%PDF-|\x89PNG|\xff\xd8\xff|\x7fELF)/;

export function binaryFormOf(bytes: Buffer): BinaryForm | undefined {
  // A tar file starts with the name of a file, which could look like anything.
  if (isTar(bytes)) return "tar";
  if (startsAsDer(bytes)) return "der";
  const head = bytes.toString("latin1", 0, 8);
  for (const [form, magic] of MAGIC_NUMBERS) {
    const isCutInMagic = head.length > 1 && magic.startsWith(head);
    if (head.startsWith(magic) || isCutInMagic) return form;
  }
  if (head === SERIALIZED_STORE) return "sst";
  if (OTHER_ARCHIVE.test(head)) return "other-archive";
  return DOCUMENT.test(head) ? "document" : undefined;
}

export const TAR_BLOCK = 512;
const TAR_MAGIC = { start: 257, end: 263 };
const TAR_CHECKSUM = { start: 148, end: 156 };

/** The oldest tar format has no magic number, and is known by the checksum of its first header. */
function isTar(bytes: Buffer): boolean {
  const nameEnd = bytes.indexOf(0);
  if (nameEnd < 0 || nameEnd >= TAR_MAGIC.start) return false;
  const magic = bytes.toString("latin1", TAR_MAGIC.start, TAR_MAGIC.end);
  return magic === "ustar\0" || magic === "ustar " || isTarHeader(bytes.subarray(0, TAR_BLOCK));
}

/** The checksum is the sum of the header's bytes, with spaces in place of the checksum itself. */
export function isTarHeader(header: Buffer): boolean {
  if (header.length < TAR_BLOCK) return false;
  const { start, end } = TAR_CHECKSUM;
  const blanked = Buffer.from(header).fill(" ", start, end);
  return Number.parseInt(header.toString("latin1", start, end), 8) === blanked.reduce((sum, byte) => sum + byte, 0);
}

const RSADSI = "2a 86 48 86 f7 0d 01";
const LONG_LENGTH = "(?:81 .|82 ..|83 ...)";
const FIRST_FIELDS = [
  `30 ${LONG_LENGTH} (?:a0 03 02 01|02 [01-15])`, // A certificate or request.
  "30 [40-7f] 02 01 00 30", // A short request.
  "02 01 00 (?:30 . 06|02 [41-82])", // PKCS#8 or PKCS#1.
  "02 01 01 (?:30 . 06|04 [18-42])", // PKCS#8 version 2, or SEC1.
  "02 01 03 30", // PKCS#12.
  `30 (?:81)?. 06 . ${RSADSI} (?:05|0c)`, // An encrypted key.
  `06 09 ${RSADSI} 07 02`, // PKCS#7.
];
const MATERIAL_DER = `30 (?:[2e-80]|${LONG_LENGTH}) (?:${FIRST_FIELDS.join("|")})`;
const STARTS_AS_MATERIAL_DER = bytePattern(`^${MATERIAL_DER}`);

/** Stricter than `startsAsDer`, for bytes that may as well be a hash or a token: those all but never pass. */
export const startsAsMaterialDer = (bytes: Buffer): boolean =>
  STARTS_AS_MATERIAL_DER.test(bytes.toString("latin1", 0, 24));

/** Stricter again, since it is tried at every offset of megabytes. */
const EMBEDDED_DER = bytePattern(
  [
    "30 82 .. 30 (?:81 .|82 ..) a0 03 02 01 02 02", // A certificate.
    `02 01 00 30 . 06 (?:09 ${RSADSI} 01|07 2a 86 48 ce 3d|03 2b 65 70)`, // PKCS#8.
    "30 82 .. 02 01 00 02 82 [01-08] [00-01]", // PKCS#1.
    "30 77 02 01 01 04 20|30 81 a4 02 01 01 04 30", // SEC1.
    `02 01 03 30 (?:80|${LONG_LENGTH}) 06 09 ${RSADSI} 07`, // PKCS#12.
  ].join("|"),
);

export const containsMaterialDer = (bytes: Buffer): boolean => EMBEDDED_DER.test(bytes.toString("latin1"));
