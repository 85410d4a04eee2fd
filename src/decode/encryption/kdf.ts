// The key derivations that node:crypto lacks. Each is a generator that pauses now and then, so that one
// implementation serves both a synchronous writer and a daemon that must stay responsive.
import { hash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type Digest, MD5 } from "./digests.ts";

export type Derivation = Generator<void, Buffer>;

/** Under a millisecond of work. Every step of another sync waits for one such turn. */
const ROUNDS_A_TURN = 1024;

export function deriveNow(derivation: Derivation): Buffer {
  for (;;) {
    const step = derivation.next();
    if (step.done) return step.value;
  }
}

export async function deriveInTurns(derivation: Derivation): Promise<Buffer> {
  for (;;) {
    const step = derivation.next();
    if (step.done) return step.value;
    await nextTurn();
  }
}

/** Hashes `input`, then the result followed by `suffix`, `rounds` times in all. Without a suffix this is PBKDF1. */
export function* hashRepeatedly(digest: Digest, input: Buffer, rounds: number, suffix?: Buffer): Derivation {
  const state = Buffer.concat([hash(digest.name, input, "buffer"), suffix ?? Buffer.alloc(0)]);
  for (let round = 1; round < rounds; round++) {
    // A string is much cheaper to get back from OpenSSL than a new Buffer.
    state.write(hash(digest.name, state, "binary"), "binary");
    if (round % ROUNDS_A_TURN === 0) yield;
  }
  return state.subarray(0, digest.size);
}

/** A password as PKCS#12 wants it: UTF-16BE with a terminator. */
export const bmpString = (password: string): Buffer => Buffer.from(`${password}\0`, "utf16le").swap16();

const PURPOSE = { key: 1, iv: 2, mac: 3 } as const;

export interface Pkcs12Secret {
  digest: Digest;
  password: Buffer;
  salt: Buffer;
  rounds: number;
}

/** RFC 7292, appendix B.2. */
export function* pkcs12Kdf(secret: Pkcs12Secret, purpose: keyof typeof PURPOSE, size: number): Derivation {
  const { digest, password, salt, rounds } = secret;
  const { blockSize } = digest;
  const wholeBlocks = (bytes: Buffer) => Buffer.alloc(blockSize * Math.ceil(bytes.length / blockSize), bytes);
  const input = Buffer.concat([Buffer.alloc(blockSize, PURPOSE[purpose]), wholeBlocks(salt), wholeBlocks(password)]);
  const output = Buffer.alloc(size);
  for (let filled = 0; filled < size; filled += digest.size) {
    const part = yield* hashRepeatedly(digest, input, rounds);
    part.copy(output, filled);
    const addend = Buffer.alloc(blockSize, part);
    for (let block = blockSize; block < input.length; block += blockSize) {
      for (let at = blockSize - 1, carry = 1; at >= 0; at--, carry >>= 8) {
        carry += input.readUInt8(block + at) + addend.readUInt8(at);
        input[block + at] = carry;
      }
    }
  }
  return output;
}

/** OpenSSL's EVP_BytesToKey with MD5 and one round, as `DEK-Info` uses it. */
export function bytesToKey(password: Buffer, salt: Buffer, size: number): Buffer {
  let key = Buffer.alloc(0);
  while (key.length < size) {
    key = Buffer.concat([key, hash(MD5.name, Buffer.concat([key.subarray(-MD5.size), password, salt]), "buffer")]);
  }
  return key.subarray(0, size);
}
