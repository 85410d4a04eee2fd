import { createDecipheriv } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { OID } from "../asn1/oids.ts";

/** A block cipher in CBC mode. */
export interface Cipher {
  keySize: number;
  blockSize: number;
  /** Leaves the padding in place. */
  decrypt(key: Buffer, iv: Buffer, ciphertext: Buffer): Promise<Buffer>;
}

function native(name: string, keySize: number, blockSize: number, nativeKeySize = keySize): Cipher {
  return {
    keySize,
    blockSize,
    async decrypt(key, iv, ciphertext) {
      const decipher = createDecipheriv(name, Buffer.alloc(nativeKeySize, key), iv).setAutoPadding(false);
      return Buffer.concat([decipher.update(ciphertext), decipher.final()]);
    },
  };
}

// OpenSSL 3 hides single DES behind a flag, but triple DES with a repeated key is the same cipher.
export const DES = native("des-ede3-cbc", 8, 8, 24);
export const TWO_KEY_DES = native("des-ede3-cbc", 16, 8, 24);
export const TRIPLE_DES = native("des-ede3-cbc", 24, 8);

/** Forge takes time in the square of what it is given after one `start`, so it gets short pieces. */
const RC2_BYTES_A_TURN = 1024;

export function rc2(keySize: number, effectiveBits = 8 * keySize): Cipher {
  return {
    keySize,
    blockSize: 8,
    async decrypt(key, iv, ciphertext) {
      const { default: forge } = await import("node-forge");
      const cipher = forge.rc2.createDecryptionCipher(key.toString("latin1"), effectiveBits);
      const pieces: Buffer[] = [];
      for (let at = 0; at < ciphertext.length; at += RC2_BYTES_A_TURN) {
        cipher.start((at === 0 ? iv : ciphertext.subarray(at - 8, at)).toString("latin1"));
        cipher.update(forge.util.createBuffer(ciphertext.toString("latin1", at, at + RC2_BYTES_A_TURN)));
        pieces.push(Buffer.from(cipher.output.getBytes(), "latin1"));
        await nextTurn();
      }
      return Buffer.concat(pieces);
    },
  };
}

const cipherRow = (name: string, bits: number, id: string) =>
  [native(`${name}-${bits}-cbc`, bits / 8, 16), `${name.toUpperCase()}-${bits}-CBC`, id] as const;

/** Each cipher with its name in `DEK-Info` and its identifier in PBES2. */
const CIPHERS: (readonly [Cipher, ...string[]])[] = [
  cipherRow("aes", 128, "2.16.840.1.101.3.4.1.2"),
  cipherRow("aes", 192, "2.16.840.1.101.3.4.1.22"),
  cipherRow("aes", 256, OID.aes256Cbc),
  cipherRow("camellia", 128, "1.2.392.200011.61.1.1.1.2"),
  cipherRow("camellia", 192, "1.2.392.200011.61.1.1.1.3"),
  cipherRow("camellia", 256, "1.2.392.200011.61.1.1.1.4"),
  cipherRow("aria", 128, "1.2.410.200046.1.1.2"),
  cipherRow("aria", 192, "1.2.410.200046.1.1.7"),
  cipherRow("aria", 256, "1.2.410.200046.1.1.12"),
  [TRIPLE_DES, "DES-EDE3-CBC", "1.2.840.113549.3.7"],
  [TWO_KEY_DES, "DES-EDE-CBC"],
  [DES, "DES-CBC", "1.3.14.3.2.7"],
  [rc2(16), "RC2-CBC"],
];

export const cipherOf = (nameOrOid: string): Cipher | undefined => CIPHERS.find((row) => row.includes(nameOrOid))?.[0];
