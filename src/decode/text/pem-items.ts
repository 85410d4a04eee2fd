import { Element, TAG } from "../asn1/der.ts";
import { readStructures } from "../asn1/structures.ts";
import type { Item } from "../items.ts";
import { readPurposes } from "../x509/extensions.ts";
import type { PemBlock } from "./pem.ts";

const USUAL_LABELS: Record<Item["kind"], RegExp> = {
  certificate: /^(CERTIFICATE|PKCS7)$/,
  request: /^CERTIFICATE REQUEST$/,
  key: /^(RSA |EC |DSA )?PRIVATE KEY$/,
  encrypted: /^ENCRYPTED PRIVATE KEY$/,
};

/** What the blocks contain. Labels are often wrong, so the content decides. */
export async function readBlocks(blocks: PemBlock[]): Promise<Item[]> {
  const found: Item[] = [];
  for (const block of blocks) {
    const { label, der, dekInfo, context } = block;
    if (dekInfo) {
      const { encryptedPemKey } = await import("../encryption/encrypted.ts");
      found.push(encryptedPemKey(der, dekInfo, context));
      continue;
    }
    const hasSettings = label === "TRUSTED CERTIFICATE";
    const body = hasSettings ? context.parse("certificate", () => new Element(der).bytes) : der;
    const { items, rest } = await readStructures(body, context);
    if (rest.length > 0) throw context.damaged("stray bytes follow its DER structure");
    if (items.some(({ kind }) => !USUAL_LABELS[kind].test(label))) context.note("label");
    const isDistrusted =
      isDistrustedByP11Kit(block) ||
      (hasSettings && context.parse("certificate", () => isRejectedByOpenSsl(der.subarray(body.length))));
    for (const item of items) found.push(isDistrusted ? ({ ...item, isDistrusted } as Item) : item);
  }
  return found;
}

const TLS_PURPOSES = ["serverAuth", "clientAuth", "anyExtendedKeyUsage"];

/**
 * OpenSSL's trust settings follow the certificate: the purposes for which it is trusted, and in field [0] those for
 * which it is rejected. System bundles reject many CAs for e-mail alone, and trust them for TLS.
 */
function isRejectedByOpenSsl(settings: Buffer): boolean {
  if (settings.length === 0) return false;
  const fields = new Element(settings);
  const [trusted, rejected] = [fields.find(TAG.sequence), fields.find(TAG.context0)];
  if (!rejected?.children.length) return false;
  const namesTls = (list: Element) => readPurposes(list).some((purpose) => TLS_PURPOSES.includes(purpose));
  return namesTls(rejected) || !trusted || !namesTls(trusted);
}

/** In p11-kit's format, each block follows a heading and its attributes. */
function isDistrustedByP11Kit({ before }: PemBlock): boolean {
  const heading = before.lastIndexOf("[p11-kit-object-v1]");
  return heading >= 0 && /^[ \t]*x-distrusted[ \t]*:[ \t]*true\b/m.test(before.slice(heading));
}
