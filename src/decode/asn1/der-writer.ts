import { TAG } from "./der.ts";

/** Big-endian, in the fewest bytes, or padded to `size`. */
export function unsignedBytes(value: bigint | number, size = 0): Buffer {
  const digits = value.toString(16);
  return Buffer.from(digits.padStart(Math.max(2 * size, digits.length + (digits.length % 2)), "0"), "hex");
}

export function element(tag: number, ...parts: Buffer[]): Buffer {
  let size = 0;
  for (const part of parts) size += part.length;
  // A length under 128 is one byte. A longer one is the count of its bytes, and then those bytes.
  const lengthBytes = size < 0x80 ? 0 : Math.ceil((32 - Math.clz32(size)) / 8);
  const bytes = Buffer.allocUnsafe(2 + lengthBytes + size);
  bytes[0] = tag;
  bytes[1] = lengthBytes ? 0x80 + lengthBytes : size;
  if (lengthBytes) bytes.writeUIntBE(size, 2, lengthBytes);
  let at = 2 + lengthBytes;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return bytes;
}

const ZERO = Buffer.from([0]);

export const NULL = element(TAG.null);
export const sequence = (...parts: Buffer[]): Buffer => element(TAG.sequence, ...parts);
export const octetString = (bytes: Buffer): Buffer => element(TAG.octetString, bytes);
export const bitString = (bytes: Buffer): Buffer => element(TAG.bitString, ZERO, bytes);

export const unsignedInteger = (bytes: Buffer): Buffer =>
  bytes.readInt8() < 0 ? element(TAG.integer, ZERO, bytes) : element(TAG.integer, bytes);
export const integer = (value: bigint | number): Buffer => unsignedInteger(unsignedBytes(value));

export function oid(dotted: string): Buffer {
  const [first = 0, second = 0, ...rest] = dotted.split(".").map(Number);
  const bytes = [40 * first + second, ...rest].flatMap((arc) => {
    const groups = [arc & 0x7f];
    for (let high = arc >> 7; high > 0; high >>= 7) groups.unshift(0x80 | (high & 0x7f));
    return groups;
  });
  return element(TAG.oid, Buffer.from(bytes));
}
