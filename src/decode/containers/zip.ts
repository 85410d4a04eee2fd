// Reads the central directory itself, because a damaged archive must be refused: the small zip libraries check
// neither the CRC nor the declared size, and let one entry hide another of the same name.
import { promisify } from "node:util";
import { crc32, inflateRaw } from "node:zlib";
import type { DecodeContext } from "../context.ts";
import { type ArchivedFile, checkUnpackedSize, contextOfFile, isFileName } from "./archive.ts";

interface Header {
  name: string;
  flags: number;
  method: number;
  crc: number;
  size: number;
  packedSize: number;
  offset: number;
}

const END_OF_DIRECTORY = Buffer.from("PK\x05\x06", "latin1");
const SIGNATURE = { local: 0x04034b50, central: 0x02014b50, zip64Locator: 0x07064b50 };
const ZIP64_EXTRA = 1;
const SEE_ZIP64 = 0xffffffff;
const ENCRYPTED = 1;
const METHOD = { stored: 0, deflated: 8 };

/** Office documents are zip archives too. */
const DOCUMENT_PARTS = ["[Content_Types].xml", "META-INF/manifest.xml"];

/** The parts that contain the text of a document, a spreadsheet or slides. */
const DOCUMENT_TEXT = /^(word\/document\d*|content|xl\/sharedStrings|xl\/worksheets\/\w+|ppt\/slides\/\w+)\.xml$/;

/** The files of an archive; of a document, those with its text. All count against the limits before any is inflated. */
export function listZipFiles(zip: Buffer, context: DecodeContext): { files: ArchivedFile[]; isDocument: boolean } {
  const headers = context.parse("zip archive", () => readDirectory(zip, context));
  const isDocument = headers.some(({ name }) => DOCUMENT_PARTS.includes(name));
  const files = headers
    .filter(({ name }) => (isDocument ? DOCUMENT_TEXT.test(name) : isFileName(name)))
    .map((header) => {
      const entry = contextOfFile(header.name, context);
      checkUnpackedSize(header.size, entry);
      entry.spendFile(header.size);
      return { context: entry, extract: () => entry.parseAsync("zip entry", () => extract(zip, header, entry)) };
    });
  return { files, isDocument };
}

function readDirectory(zip: Buffer, context: DecodeContext): Header[] {
  const end = zip.lastIndexOf(END_OF_DIRECTORY);
  if (end < 0 || end + 22 + zip.readUInt16LE(end + 20) > zip.length) throw new RangeError("no directory");
  let [count, at] = [zip.readUInt16LE(end + 10), zip.readUInt32LE(end + 16)];
  let directoryEnd = end;
  if (zip.readUInt32LE(end - 20) === SIGNATURE.zip64Locator) {
    directoryEnd = readUInt64(zip, end - 12);
    [count, at] = [readUInt64(zip, directoryEnd + 32), readUInt64(zip, directoryEnd + 48)];
  }
  const headers: Header[] = [];
  while (headers.length < count) {
    context.spend("parts");
    if (zip.readUInt32LE(at) !== SIGNATURE.central) throw new RangeError("no header");
    const nameEnd = at + 46 + zip.readUInt16LE(at + 28);
    const extraEnd = nameEnd + zip.readUInt16LE(at + 30);
    const wide = zip64Values(zip.subarray(nameEnd, extraEnd));
    // The 64-bit values stand in this order, for those fields that need one.
    const [size = 0, packedSize = 0, offset = 0] = [24, 20, 42]
      .map((field) => zip.readUInt32LE(at + field))
      .map((value) => (value === SEE_ZIP64 ? (wide.shift() ?? value) : value));
    const [flags, method, crc] = [zip.readUInt16LE(at + 8), zip.readUInt16LE(at + 10), zip.readUInt32LE(at + 16)];
    headers.push({ name: zip.toString("utf8", at + 46, nameEnd), flags, method, crc, size, packedSize, offset });
    at = extraEnd + zip.readUInt16LE(at + 32);
  }
  // A cut archive may end with the directory of an archive stored within it, whose offsets do not add up.
  if (at !== directoryEnd) throw new RangeError("directory of the wrong size");
  return headers;
}

const readUInt64 = (bytes: Buffer, at: number) => Number(bytes.readBigUInt64LE(at));

function zip64Values(extra: Buffer): number[] {
  for (let at = 0; at + 4 <= extra.length; at += 4 + extra.readUInt16LE(at + 2)) {
    if (extra.readUInt16LE(at) !== ZIP64_EXTRA) continue;
    const length = Math.min(3, extra.readUInt16LE(at + 2) >> 3);
    return Array.from({ length }, (_, index) => readUInt64(extra, at + 4 + 8 * index));
  }
  return [];
}

async function extract(zip: Buffer, header: Header, context: DecodeContext): Promise<Buffer> {
  const { flags, method, offset, size } = header;
  if (flags & ENCRYPTED) throw context.unsupported("zip encryption", "Extract the archive into the source");
  if (method !== METHOD.stored && method !== METHOD.deflated) {
    throw context.unsupported(`zip compression method ${method}`, "Extract the archive, or zip it again with Deflate");
  }
  if (zip.readUInt32LE(offset) !== SIGNATURE.local) throw new RangeError("no entry");
  const start = offset + 30 + zip.readUInt16LE(offset + 26) + zip.readUInt16LE(offset + 28);
  const packed = zip.subarray(start, start + header.packedSize);
  // Entries may share their packed bytes, which could otherwise be inflated a thousand times for nothing.
  context.spend("bytes", Math.max(0, packed.length - size));
  const bytes = method === METHOD.stored ? packed : await promisify(inflateRaw)(packed, { maxOutputLength: size + 1 });
  if (bytes.length !== size || crc32(bytes) !== header.crc) throw context.damaged("it fails the archive's checksum");
  return bytes;
}
