import { stat } from "node:fs/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { decode } from "../../src/decode/decode.ts";
import { LIMITS, MIB } from "../../src/model/limits.ts";
import { armor, tlv } from "../support/pki.ts";
import {
  base64,
  derOf,
  fixture,
  int32,
  oid,
  pfxOf,
  pkcs7Of,
  read,
  refusalOf,
  safesOf,
  sequence,
  sha1Mac,
  zip,
} from "./support.ts";

const PEM = fixture("root.crt").toString();
const files = (count, bytes) => Array.from({ length: count }, (_, index) => ({ name: `file-${index}`, bytes }));
const entries = (count, bytes) => Object.fromEntries(files(count, bytes).map(({ name }) => [name, bytes]));

/** A small archive whose directory says that each entry has this size. */
function declaring(size, count = 1) {
  const archive = zip(entries(count, PEM));
  for (let at = 0; at >= 0; at = archive.indexOf("PK\x01\x02", at + 1)) if (at) archive.writeUInt32LE(size, at + 24);
  return archive;
}

const lockedBy = (kdf) => {
  const aes = sequence(oid("60864801650304012a"), tlv(4, Buffer.alloc(16)));
  return sequence(sequence(oid("2a864886f70d01050d"), sequence(kdf, aes)), tlv(4, Buffer.alloc(32)));
};
const pbkdf2 = (rounds) => lockedBy(sequence(oid("2a864886f70d01050c"), sequence(tlv(4, "salt"), int32(rounds))));
const scrypt = (...costs) =>
  lockedBy(sequence(oid("2b06010401da47040b"), sequence(tlv(4, "salt"), ...costs.map(int32))));
const macOf = (rounds) => pfxOf(safesOf(), sha1Mac(Buffer.alloc(20), "salt", rounds));

const layers = (count) =>
  [base64, (inner) => zip({ inner }), base64, (inner) => JSON.stringify({ inner }), base64]
    .slice(0, count)
    .reduce((inner, wrap) => wrap(inner), PEM);

// Where the content is itself damaged or locked, `too_large` shows that the limit was met before any work on it.
const NO_CERTIFICATE = sequence(sequence(...Array(6).fill(tlv(5))), sequence(), tlv(3, [0]));

test.each([
  ["a large file", () => read(Buffer.alloc(LIMITS.fileBytes + 1)), "16 MiB"],
  ["a large source", () => decode(files(5, Buffer.alloc(15 * MIB))), "64 MiB"],
  ["many files", () => decode(files(1001, Buffer.from("-"))), "1,000 files"],
  ["many entries", () => read(zip(entries(1001, "-"))), "1,000 files"],
  ["a large entry", () => read(declaring(2 ** 31)), "16 MiB"],
  ["a large archive", () => read(declaring(15 * MIB, 5)), "64 MiB"],
  ["many blocks", () => read(armor("CERTIFICATE", NO_CERTIFICATE).repeat(10_001)), "10,000 certificates"],
  ["many in PKCS#7", () => decode(files(2, pkcs7Of(Array(5001).fill(NO_CERTIFICATE)))), "10,000 certificates"],
  ["five layers", () => read(layers(5)), "4 layers"],
  ["PBKDF2 rounds", () => read(pbkdf2(2_000_001)), "2,000,000 rounds"],
  ["scrypt cost", () => read(scrypt(2 ** 20, 8, 1)), "2,000,000 rounds"],
  ["MAC rounds", () => read(macOf(2 ** 30)), "2,000,000 rounds"],
  ["rounds over all files", () => decode(files(7, macOf(2_000_000))), "12,000,000 rounds"],
  ["endless JSON", () => read(`["${"[".repeat(9)}",${"[".repeat(MIB)}`), "500,000"],
  ["endless YAML", () => read(`a: ${base64(PEM)}\nb:\n${"- c\n".repeat(100_000)}`), "YAML tokens"],
])("%s is too large", async (_, decoding, words) => {
  const { code, message } = await refusalOf(decoding());
  expect(code).toBe("too_large");
  expect(message).toContain(words);
  expect(message).toMatch(/^(drop|file-\d+)/);
});

test("what is just within the limits is read", async () => {
  expect((await read(layers(4))).certificates).toHaveLength(1);
  expect((await read(PEM.padEnd(LIMITS.fileBytes, "\n"))).certificates).toHaveLength(1);
  expect((await decode(files(1000, Buffer.from(PEM)))).certificates).toHaveLength(1000);
  expect((await read(pkcs7Of(Array(10_000).fill(derOf("root.crt"))))).certificates).toHaveLength(10_000);
});

test("an entry that is larger than it says is not inflated further", async () => {
  expect((await refusalOf(read(declaring(10)))).code).toBe("malformed");
});

test("deep nesting is refused without overflowing the stack", async () => {
  expect((await refusalOf(read(Buffer.alloc(MIB, "3080", "hex")))).code).toBe("malformed");
});

test("a long key derivation lets other work run", async () => {
  let [turns, isDone] = [0, false];
  const count = () => isDone || setImmediate(count, turns++);
  await refusalOf(read(macOf(1)));
  count();
  await refusalOf(read(macOf(50_000)));
  isDone = true;
  expect(turns).toBeGreaterThan(10);
});

test("costly native derivations leave threads for file calls", async () => {
  let finished = 0;
  await refusalOf(read(pbkdf2(1)));
  const derivations = Array.from({ length: 4 }, () => refusalOf(read(pbkdf2(1_000_000))).then(() => finished++));
  await nextTurn();
  await stat(import.meta.filename);
  expect(finished).toBe(0);
  await Promise.all(derivations);
});
