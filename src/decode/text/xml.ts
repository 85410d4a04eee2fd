import type { DecodeContext } from "../context.ts";

const STARTS_AS_XML = /^\s*<[?!A-Za-z_]/;
const FIRST_ELEMENT = /<([A-Za-z_][\w.:-]{0,200})[\s>/]/;
/** The element of XML signatures and SAML metadata, with base64 that does not start as a certificate does. */
const BAD_CERTIFICATE =
  /X509Certificate(?:\s[^<>]{0,200})?>\s{0,200}(?:<!\[CDATA\[\s{0,200})?(?!MI|LS0t)[A-Za-z0-9+/]{40}/;

/** Whether the text is XML that ends before its root element does. Cut between two certificates, it looks whole otherwise. */
export function isCutXml(text: string): boolean {
  const root = STARTS_AS_XML.test(text) ? FIRST_ELEMENT.exec(text)?.[1] : undefined;
  if (!root) return false;
  const isEmptyRoot = text.trimEnd().endsWith("/>") && text.lastIndexOf("<") === text.indexOf(`<${root}`);
  return !isEmptyRoot && !text.includes(`</${root}`);
}

export function refuseBadCertificateElement(text: string, context: DecodeContext): void {
  if (BAD_CERTIFICATE.test(text)) throw context.damaged("an X509Certificate element contains no certificate");
}
