// pkijs reads the envelope. The ciphers are ours, as it has only AES, and so are the bags, whose certificates it would
// encode anew and of which it rejects any kind that it does not know.
import { createHmac } from "node:crypto";
import { type AsnType, fromBER, type OctetString, type Sequence } from "asn1js";
import { type AlgorithmIdentifier, AuthenticatedSafe, type ContentInfo, EncryptedData, type MacData, PFX } from "pkijs";
import { Element } from "../asn1/der.ts";
import { OID } from "../asn1/oids.ts";
import type { Item, Place } from "../context.ts";
import { locked, lockedPkcs8 } from "../encryption/encrypted.ts";
import { bmpString, deriveInTurns, pkcs12Kdf } from "../encryption/kdf.ts";
import { checkedRounds, type Lock, UTF8 } from "../encryption/passwords.ts";
import { PKCS12_ENCODINGS, readDigest, readKdf, readScheme, type Scheme } from "../encryption/pbe.ts";

const PBMAC1 = "1.2.840.113549.1.5.14";
const DEEPEST_SAFE = 8;
const PASSWORD_ONLY = "Export it again, protected by a password";

export function readPkcs12(bytes: Buffer, place: Place): Item[] {
  return place.guard("PKCS#12 file", () => {
    const schema = parse(bytes);
    const { authSafe, macData } = new PFX({ schema });
    if (authSafe.contentType !== OID.data) throw place.unsupported("a signature for integrity", PASSWORD_ONLY);
    const content = dataOf(authSafe);
    const { safeContents } = new AuthenticatedSafe({ schema: parse(content) });
    const items = safeContents.flatMap((safe, index) => readSafe(safe, place.part(`safe ${index + 1}`)));
    place.note("unpacked", "unpacked from PKCS#12");
    if (!macData) return items;

    const mac = readMac(macData, schema as Sequence, place);
    const expected = Buffer.from(macData.mac.digest.getValue());
    const verify = async (password: Buffer) => {
      const actual = createHmac(mac.digest, await mac.derive(password)).update(content);
      return actual.digest().equals(expected) ? items : undefined;
    };
    const rounds = items.reduce((sum, item) => sum + (item.kind === "locked" ? item.rounds : 0), mac.rounds);
    return [place.lock(rounds, (keyring) => keyring.open(mac, place, verify))];
  });
}

/** BER may send a large string in thousands of pieces, so the parser's limit on nodes grows with the file. */
function parse(bytes: Buffer): AsnType {
  const { offset, result } = fromBER(bytes, { parseEmbedded: false, maxNodes: 1000 + (bytes.length >> 6) });
  if (offset < 0) throw new RangeError("not BER");
  return result;
}

const dataOf = ({ content }: ContentInfo) => Buffer.from((content as OctetString).getValue());
const elementOf = (node: AsnType) => new Element(Buffer.from(node.valueBeforeDecodeView));
const algorithmOf = (algorithm: AlgorithmIdentifier) => new Element(Buffer.from(algorithm.toSchema().toBER()));

/** Firefox used to give PBES2 the password in the encoding of the older schemes. */
const withOldFirefox = (scheme: Scheme): Scheme =>
  scheme.encodings === UTF8 ? { ...scheme, encodings: [...UTF8, bmpString] } : scheme;

function readSafe(safe: ContentInfo, place: Place): Item[] {
  if (safe.contentType === OID.data) return readBags(new Element(dataOf(safe)), place);
  if (safe.contentType !== OID.encryptedData) throw place.unsupported("encryption to a public key", PASSWORD_ONLY);
  const { encryptedContentInfo: info } = new EncryptedData({ schema: safe.content });
  const scheme = withOldFirefox(readScheme(algorithmOf(info.contentEncryptionAlgorithm), place));
  return [locked(scheme, Buffer.from(info.getEncryptedContent()), place, (der) => readBags(new Element(der), place))];
}

function readBags(bags: Element, safe: Place, depth = 0): Item[] {
  if (depth > DEEPEST_SAFE) throw new RangeError("nested too deeply");
  return bags.children.flatMap((bag, index) => {
    const place = safe.part(`bag ${index + 1}`);
    const [type, value] = [bag.child(0).oid, bag.child(1).child(0)];
    if (type === OID.keyBag) return place.item("key", value.bytes);
    if (type === OID.shroudedKeyBag) return lockedPkcs8(value, place, withOldFirefox);
    if (type === OID.safeContentsBag) return readBags(value, place, depth + 1);
    if (type === OID.certificateBag && value.child(0).oid === OID.x509Certificate) {
      // Trust settings may follow the certificate.
      return place.item("certificate", new Element(value.child(1).child(0).octets).bytes);
    }
    return place.skip("a PKCS#12 bag that is no certificate or private key");
  });
}

interface Mac extends Lock {
  digest: string;
  derive(password: Buffer): Promise<Buffer>;
}

function readMac({ mac, macSalt }: MacData, pfx: Sequence, place: Place): Mac {
  const algorithm = algorithmOf(mac.digestAlgorithm);
  if (algorithm.child(0).oid === PBMAC1) {
    const { rounds, keySize, derive } = readKdf(algorithm.child(1).child(0), place);
    const { name, size } = readDigest(algorithm.child(1).child(1).child(0).oid, place);
    return { digest: name, rounds, encodings: UTF8, derive: (password) => derive(password, keySize ?? size) };
  }
  const digest = readDigest(algorithm.child(0).oid, place);
  const salt = Buffer.from(macSalt.getValue());
  // pkijs gives 0 for a count of four bytes or more.
  const rounds = checkedRounds(elementOf(pfx).child(2).children[2]?.number ?? 1, place);
  const derive = (password: Buffer) => deriveInTurns(pkcs12Kdf({ digest, password, salt, rounds }, "mac", digest.size));
  return { digest: digest.name, rounds, encodings: PKCS12_ENCODINGS, derive };
}
