import { hash } from "node:crypto";
import { Element, TAG } from "../asn1/der.ts";
import type { DecodeContext } from "../context.ts";
import { derItem, type EncryptedItem, encryptedItem, type Item } from "../items.ts";
import type { PemBlock } from "../text/pem.ts";
import { cipherOf } from "./ciphers.ts";
import { bmpString, bytesToKey } from "./kdf.ts";
import { type PasswordEncoding, UTF8 } from "./passwords.ts";
import { type EncryptionScheme, EXPORT_AGAIN, readScheme } from "./pbe.ts";

const JKS_PROTECTOR = "1.3.6.1.4.1.42.2.17.1.1";
const SHA1_SIZE = 20;

/** Encrypted DER, which `read` is given once a password has opened it. */
export function encryptedDer(
  scheme: EncryptionScheme,
  ciphertext: Buffer,
  context: DecodeContext,
  read: (der: Buffer) => Item[],
): EncryptedItem {
  const { cipher, rounds } = scheme;
  const { blockSize } = cipher;
  if (ciphertext.length === 0 || ciphertext.length % blockSize) throw context.damaged("its ciphertext is cut");
  const attempt = async (password: Buffer) => {
    const { key, iv } = await scheme.derive(password);
    // The last block alone shows the padding, which rules out most wrong passwords before the IV is derived.
    const previous = ciphertext.length > blockSize ? ciphertext.subarray(-2 * blockSize, -blockSize) : await iv();
    const padding = paddingOf(await cipher.decrypt(key, previous, ciphertext.subarray(-blockSize)));
    if (!padding) return undefined;
    const plaintext = (await cipher.decrypt(key, await iv(), ciphertext)).subarray(0, -padding);
    return isOneSequence(plaintext) ? plaintext : undefined;
  };
  return encryptedItem(rounds, context, async (passwords) => read(await passwords.open(scheme, context, attempt)));
}

/** The length of valid padding, else 0. */
function paddingOf(block: Buffer): number {
  const length = block.readUInt8(block.length - 1);
  return length <= block.length && block.subarray(-length).every((byte) => byte === length) ? length : 0;
}

/** One wrong password in 256 leaves valid padding, but hardly any leaves this. */
function isOneSequence(bytes: Buffer): boolean {
  try {
    const { tag, end, children } = new Element(bytes);
    return tag === TAG.sequence && end === bytes.length && children.every((child) => child.tag !== 0);
  } catch {
    return false;
  }
}

function decryptedKey(der: Buffer, context: DecodeContext): Item[] {
  context.note("key_decrypted");
  return [derItem("key", der, context)];
}

/** An EncryptedPrivateKeyInfo. `adapt` lets a container add the ways in which its writers encode a password. */
export function encryptedPkcs8(
  info: Element,
  context: DecodeContext,
  adapt = (scheme: EncryptionScheme) => scheme,
): EncryptedItem {
  const [algorithm, ciphertext] = [info.child(0), info.child(1).octets];
  if (algorithm.child(0).oid === JKS_PROTECTOR) return encryptedJksKey(ciphertext, context);
  return encryptedDer(adapt(readScheme(algorithm, context)), ciphertext, context, (der) => decryptedKey(der, context));
}

export function encryptedPemKey(
  ciphertext: Buffer,
  dekInfo: NonNullable<PemBlock["dekInfo"]>,
  context: DecodeContext,
): EncryptedItem {
  const { iv } = dekInfo;
  const cipher = cipherOf(dekInfo.cipher);
  if (!cipher) throw context.unsupported(`cipher ${dekInfo.cipher}`, EXPORT_AGAIN);
  const derive = async (password: Buffer) => ({
    key: bytesToKey(password, iv.subarray(0, 8), cipher.keySize),
    iv: () => iv,
  });
  return encryptedDer({ cipher, rounds: 1, encodings: UTF8, derive }, ciphertext, context, (der) =>
    decryptedKey(der, context),
  );
}

const UTF16: PasswordEncoding[] = [(password) => bmpString(password).subarray(0, -2)];

/** JKS has a cipher of its own: a salt, the key XORed with a chain of SHA-1 hashes, and a hash to check it by. */
function encryptedJksKey(sealed: Buffer, context: DecodeContext): EncryptedItem {
  const use = { rounds: Math.ceil(sealed.length / SHA1_SIZE), encodings: UTF16 };
  const attempt = async (password: Buffer) => {
    const sha1 = (bytes: Buffer) => hash("sha1", Buffer.concat([password, bytes]), "buffer");
    const key = Buffer.from(sealed.subarray(SHA1_SIZE, -SHA1_SIZE));
    let stream = sealed.subarray(0, SHA1_SIZE);
    for (const [at, byte] of key.entries()) {
      if (at % SHA1_SIZE === 0) stream = sha1(stream);
      key[at] = byte ^ stream.readUInt8(at % SHA1_SIZE);
    }
    return sha1(key).equals(sealed.subarray(-SHA1_SIZE)) ? key : undefined;
  };
  return encryptedItem(use.rounds, context, async (passwords) =>
    decryptedKey(await passwords.open(use, context, attempt), context),
  );
}
