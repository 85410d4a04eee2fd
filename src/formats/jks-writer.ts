// Canonical form version 1 freezes every byte written here: see docs/contributing/canonical-form.md.
import { hash } from "node:crypto";
import { NULL, oid, sequence, unsignedBytes } from "../decode/asn1/der-writer.ts";
import type { Certificate } from "../model/material.ts";
import { drawFromKey, encryptedKeyInfo } from "./encryption.ts";

const MAGIC = 0xfeedfeed;
const VERSION = 2;
const ENTRY = { privateKey: 1, certificate: 2 };
const KEY_PROTECTOR = "1.3.6.1.4.1.42.2.17.1.1";
const SHA1_SIZE = 20;
/** Java mixes this text into the digest at the end of every keystore. */
const DIGEST_TEXT = "Mighty Aphrodite";

const uint32 = (value: number) => unsignedBytes(value, 4);
const sized = (lengthSize: number, bytes: Buffer) => Buffer.concat([unsignedBytes(bytes.length, lengthSize), bytes]);
const text = (value: string) => sized(2, Buffer.from(value));
const certificate = ({ der }: Certificate) => Buffer.concat([text("X.509"), sized(4, der)]);

const digestWith = (password: string, ...parts: Buffer[]) =>
  hash("sha1", Buffer.concat([Buffer.from(password, "utf16le").swap16(), ...parts]), "buffer");

export function writeJks(entries: Buffer[], password: string): Buffer {
  const body = Buffer.concat([uint32(MAGIC), uint32(VERSION), uint32(entries.length), ...entries]);
  return Buffer.concat([body, storeDigest(password, body)]);
}

/** Whether Java loads the keystore with this password. Its keys may have passwords of their own. */
export const isStorePassword = (keystore: Buffer, password: string): boolean =>
  storeDigest(password, keystore.subarray(0, -SHA1_SIZE)).equals(keystore.subarray(-SHA1_SIZE));

const storeDigest = (password: string, body: Buffer) => digestWith(password, Buffer.from(DIGEST_TEXT), body);

export const trustedEntry = (alias: string, trusted: Certificate): Buffer =>
  Buffer.concat([entryHeader(ENTRY.certificate, alias, trusted), certificate(trusted)]);

export function keyEntry(
  alias: string,
  pkcs8: Buffer,
  password: string,
  leaf: Certificate,
  chain: Certificate[],
): Buffer {
  const certificates = [leaf, ...chain].map(certificate);
  const key = sized(4, protectKey(pkcs8, password));
  return Buffer.concat([entryHeader(ENTRY.privateKey, alias, leaf), key, uint32(certificates.length), ...certificates]);
}

/** An entry's date is its certificate's start, since the clock must play no part. */
function entryHeader(type: number, alias: string, { notBefore }: Certificate): Buffer {
  const date = Buffer.alloc(8);
  date.writeBigInt64BE(BigInt(notBefore));
  // Java looks an alias up in lower case, and would never find one that is stored with capitals.
  return Buffer.concat([uint32(type), text(alias.toLowerCase()), date]);
}

/** JKS has a cipher of its own: a salt, the key XORed with a chain of SHA-1 hashes, and a hash to check it by. */
function protectKey(pkcs8: Buffer, password: string): Buffer {
  const salt = drawFromKey(pkcs8, "jks 1 key")("salt", SHA1_SIZE);
  const masked = Buffer.from(pkcs8);
  let stream = salt;
  for (const [at, byte] of pkcs8.entries()) {
    if (at % SHA1_SIZE === 0) stream = digestWith(password, stream);
    masked[at] = byte ^ stream.readUInt8(at % SHA1_SIZE);
  }
  return encryptedKeyInfo({
    algorithm: sequence(oid(KEY_PROTECTOR), NULL),
    ciphertext: Buffer.concat([salt, masked, digestWith(password, pkcs8)]),
  });
}
