// pkijs reads the envelope. The ciphers are ours, as it has only AES, and so are the bags, whose certificates it would
// encode anew and of which it rejects any kind that it does not know.
import { createHmac } from "node:crypto";
import { type AsnType, fromBER, type OctetString, type Sequence } from "asn1js";
import { type AlgorithmIdentifier, AuthenticatedSafe, type ContentInfo, EncryptedData, type MacData, PFX } from "pkijs";
import { Element } from "../asn1/der.ts";
import { OID } from "../asn1/oids.ts";
import type { DecodeContext } from "../context.ts";
import { encryptedDer, encryptedPkcs8 } from "../encryption/encrypted.ts";
import { bmpString, deriveInTurns, pkcs12Kdf } from "../encryption/kdf.ts";
import { checkedRounds, type PasswordUse, UTF8 } from "../encryption/passwords.ts";
import { type EncryptionScheme, PKCS12_ENCODINGS, readDigest, readKdf, readScheme } from "../encryption/pbe.ts";
import { derItem, encryptedItem, type Item } from "../items.ts";
import { readString } from "../x509/name.ts";

const PBMAC1 = "1.2.840.113549.1.5.14";
const FRIENDLY_NAME = "1.2.840.113549.1.9.20";
const JAVA_TRUSTED_USAGE = "2.16.840.1.113894.746875.1.1";
const DEEPEST_SAFE = 8;
const PASSWORD_ONLY = "Export it again, protected by a password";

export function readPkcs12(bytes: Buffer, context: DecodeContext): Item[] {
  return context.parse("PKCS#12 file", () => {
    const schema = parseBer(bytes);
    const { authSafe, macData } = new PFX({ schema });
    if (authSafe.contentType !== OID.data) throw context.unsupported("a signature for integrity", PASSWORD_ONLY);
    const content = dataOf(authSafe);
    const { safeContents } = new AuthenticatedSafe({ schema: parseBer(content) });
    const items = safeContents.flatMap((safe, index) => readSafe(safe, context.part(`safe ${index + 1}`)));
    context.note("unpacked", "unpacked from PKCS#12");
    if (!macData) return items;

    const mac = readMac(macData, schema as Sequence, context);
    const expected = Buffer.from(macData.mac.digest.getValue());
    const verify = async (password: Buffer) => {
      const actual = createHmac(mac.digest, await mac.derive(password)).update(content);
      return actual.digest().equals(expected) ? items : undefined;
    };
    const rounds = items.reduce((sum, item) => sum + (item.kind === "encrypted" ? item.rounds : 0), mac.rounds);
    return [encryptedItem(rounds, context, (passwords) => passwords.open(mac, context, verify))];
  });
}

/** BER may send a large string in thousands of pieces, so the parser's limit on nodes grows with the file. */
function parseBer(bytes: Buffer): AsnType {
  const { offset, result } = fromBER(bytes, { parseEmbedded: false, maxNodes: 1000 + (bytes.length >> 6) });
  if (offset < 0) throw new RangeError("not BER");
  return result;
}

const dataOf = ({ content }: ContentInfo) => Buffer.from((content as OctetString).getValue());
const elementOf = (node: AsnType) => new Element(Buffer.from(node.valueBeforeDecodeView));
const algorithmOf = (algorithm: AlgorithmIdentifier) => new Element(Buffer.from(algorithm.toSchema().toBER()));

/** Firefox used to give PBES2 the password in the encoding of the older schemes. */
const withOldFirefox = (scheme: EncryptionScheme): EncryptionScheme =>
  scheme.encodings === UTF8 ? { ...scheme, encodings: [...UTF8, bmpString] } : scheme;

function readSafe(safe: ContentInfo, context: DecodeContext): Item[] {
  if (safe.contentType === OID.data) return readBags(new Element(dataOf(safe)), context);
  if (safe.contentType !== OID.encryptedData) throw context.unsupported("encryption to a public key", PASSWORD_ONLY);
  const { encryptedContentInfo: info } = new EncryptedData({ schema: safe.content });
  const scheme = withOldFirefox(readScheme(algorithmOf(info.contentEncryptionAlgorithm), context));
  const ciphertext = Buffer.from(info.getEncryptedContent());
  return [encryptedDer(scheme, ciphertext, context, (der) => readBags(new Element(der), context))];
}

function readBags(bags: Element, safe: DecodeContext, depth = 0): Item[] {
  if (depth > DEEPEST_SAFE) throw new RangeError("nested too deeply");
  return bags.children.flatMap((bag, index) => readBag(bag, safe.part(`bag ${index + 1}`), depth));
}

function readBag(bag: Element, context: DecodeContext, depth: number): Item[] {
  const type = bag.child(0).oid;
  const value = bag.child(1).child(0);
  if (type === OID.safeContentsBag) return readBags(value, context, depth + 1);

  const { alias, isTrusted } = readAttributes(bag);
  const { keystoreEntries } = context.source;
  if (type === OID.keyBag || type === OID.shroudedKeyBag) {
    keystoreEntries.push({ kind: "key", alias });
    if (type === OID.keyBag) return [derItem("key", value.bytes, context)];
    return [encryptedPkcs8(value, context, withOldFirefox)];
  }
  if (type === OID.certificateBag && value.child(0).oid === OID.x509Certificate) {
    // Trust settings may follow the certificate, so only the first element is taken.
    const certificate = new Element(value.child(1).child(0).octets).bytes;
    keystoreEntries.push({ kind: isTrusted ? "trusted" : "certificate", alias, certificate });
    return [derItem("certificate", certificate, context)];
  }
  keystoreEntries.push({ kind: "other", alias });
  return context.skip("a PKCS#12 bag that is no certificate or private key");
}

/** Attributes are no part of the material, so a bag whose writer garbled them is read as if it had none. */
function readAttributes(bag: Element): { alias?: string; isTrusted?: boolean } {
  try {
    const attributes = bag.children[2]?.children ?? [];
    const find = (id: string) => attributes.find((attribute) => attribute.child(0).oid === id);
    const name = find(FRIENDLY_NAME)?.child(1).child(0);
    return { alias: name && readString(name), isTrusted: find(JAVA_TRUSTED_USAGE) !== undefined };
  } catch {
    return {};
  }
}

interface Mac extends PasswordUse {
  digest: string;
  derive(password: Buffer): Promise<Buffer>;
}

function readMac({ mac, macSalt }: MacData, pfx: Sequence, context: DecodeContext): Mac {
  const algorithm = algorithmOf(mac.digestAlgorithm);
  if (algorithm.child(0).oid === PBMAC1) {
    const { rounds, keySize, derive } = readKdf(algorithm.child(1).child(0), context);
    const { name, size } = readDigest(algorithm.child(1).child(1).child(0).oid, context);
    return { digest: name, rounds, encodings: UTF8, derive: (password) => derive(password, keySize ?? size) };
  }
  const digest = readDigest(algorithm.child(0).oid, context);
  const salt = Buffer.from(macSalt.getValue());
  // pkijs gives 0 for a count of four bytes or more.
  const rounds = checkedRounds(elementOf(pfx).child(2).children[2]?.number ?? 1, context);
  const derive = (password: Buffer) => deriveInTurns(pkcs12Kdf({ digest, password, salt, rounds }, "mac", digest.size));
  return { digest: digest.name, rounds, encodings: PKCS12_ENCODINGS, derive };
}
