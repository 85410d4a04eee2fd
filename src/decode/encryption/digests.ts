import { OID } from "../asn1/oids.ts";

export interface Digest {
  /** As node:crypto knows it. */
  name: string;
  size: number;
  blockSize: number;
}

const digest = (name: string, size: number, blockSize: number): Digest => ({ name, size, blockSize });

export const MD5 = digest("md5", 16, 64);
export const SHA1 = digest("sha1", 20, 64);
export const SHA256 = digest("sha256", 32, 64);

const NIST = "2.16.840.1.101.3.4.2";
const RSADSI = "1.2.840.113549.2";

/** Each digest, with its own identifier and that of its HMAC. */
const DIGESTS: [Digest, ...string[]][] = [
  [MD5, `${RSADSI}.5`, `${RSADSI}.6`],
  [SHA1, OID.sha1, `${RSADSI}.7`],
  [SHA256, OID.sha256, OID.hmacSha256],
  [digest("sha224", 28, 64), `${NIST}.4`, `${RSADSI}.8`],
  [digest("sha384", 48, 128), `${NIST}.2`, `${RSADSI}.10`],
  [digest("sha512", 64, 128), `${NIST}.3`, `${RSADSI}.11`],
  [digest("sha512-224", 28, 128), `${NIST}.5`, `${RSADSI}.12`],
  [digest("sha512-256", 32, 128), `${NIST}.6`, `${RSADSI}.13`],
  [digest("sha3-224", 28, 144), `${NIST}.7`, `${NIST}.13`],
  [digest("sha3-256", 32, 136), `${NIST}.8`, `${NIST}.14`],
  [digest("sha3-384", 48, 104), `${NIST}.9`, `${NIST}.15`],
  [digest("sha3-512", 64, 72), `${NIST}.10`, `${NIST}.16`],
];

export const digestOf = (oid: string): Digest | undefined => DIGESTS.find((row) => row.includes(oid))?.[0];
