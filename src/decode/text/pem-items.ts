import { Element, TAG } from "../asn1/der.ts";
import { readStructures } from "../asn1/structures.ts";
import type { Item } from "../items.ts";
import type { PemBlock } from "./pem.ts";

const USUAL_LABELS: Record<Item["kind"], RegExp> = {
  certificate: /^(CERTIFICATE|PKCS7)$/,
  request: /^CERTIFICATE REQUEST$/,
  key: /^(RSA |EC |DSA )?PRIVATE KEY$/,
  encrypted: /^ENCRYPTED PRIVATE KEY$/,
};

/** What a block holds. Labels are often wrong, so the content decides. */
export async function readBlock(block: PemBlock): Promise<Item[]> {
  const { label, der, dekInfo, context } = block;
  if (dekInfo) {
    const { encryptedPemKey } = await import("../encryption/encrypted.ts");
    return [encryptedPemKey(der, dekInfo, context)];
  }
  const body = label === "TRUSTED CERTIFICATE" ? context.parse("certificate", () => withoutTrustSettings(block)) : der;
  const { items, rest } = await readStructures(body, context);
  if (rest.length > 0) throw context.damaged("stray bytes follow its DER structure");
  if (items.some(({ kind }) => !USUAL_LABELS[kind].test(label))) context.note("label");
  return items;
}

/** OpenSSL's trust settings follow the certificate. Their field [0] lists the uses for which it is rejected. */
function withoutTrustSettings({ der, context }: PemBlock): Buffer {
  const certificate = new Element(der).bytes;
  const hasSettings = certificate.length < der.length;
  if (hasSettings && new Element(der, certificate.length).find(TAG.context0)) context.note("distrust_dropped");
  return certificate;
}
