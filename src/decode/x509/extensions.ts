import { SocketAddress } from "node:net";
import type { Certificate } from "../../model/material.ts";
import { Element, TAG } from "../asn1/der.ts";

const BASIC_CONSTRAINTS = "2.5.29.19";
const ALTERNATIVE_NAMES = "2.5.29.17";
const AUTHORITY_INFO_ACCESS = "1.3.6.1.5.5.7.1.1";
const CA_ISSUERS = "1.3.6.1.5.5.7.48.2";
const PRECERTIFICATE_POISON = "1.3.6.1.4.1.11129.2.4.3";
const NAME_TAG = { email: 0x81, dns: 0x82, uri: 0x86, ip: 0x87 };
const IPV6_SIZE = 16;

export interface Extensions extends Pick<Certificate, "isCa" | "isPrecertificate" | "issuerUrls"> {
  alternativeNames: string[];
}

/** Reads the extensions that we use from the signed part of a certificate. Of a repeated one, the first counts. */
export function readExtensions(signed: Element): Extensions {
  const values = new Map<string, Element | undefined>();
  for (const extension of signed.find(TAG.context3)?.child(0).children ?? []) {
    const id = extension.child(0).oid;
    if (!values.has(id)) values.set(id, extension.children.at(-1));
  }
  const constraints = unwrap(values.get(BASIC_CONSTRAINTS));
  return {
    isCa: Boolean(constraints?.find(TAG.boolean)?.content[0]),
    isPrecertificate: values.has(PRECERTIFICATE_POISON),
    issuerUrls: readIssuerUrls(values.get(AUTHORITY_INFO_ACCESS)),
    alternativeNames: unwrap(values.get(ALTERNATIVE_NAMES))?.children.flatMap(readAlternativeName) ?? [],
  };
}

/** An extension's value is DER within an OCTET STRING. */
const unwrap = (value: Element | undefined) => value && new Element(value.octets);

/** The addresses are only a hint, so a certificate that garbles them is still read. */
function readIssuerUrls(value: Element | undefined): string[] {
  try {
    const descriptions = unwrap(value)?.children ?? [];
    return descriptions
      .filter((description) => description.child(0).oid === CA_ISSUERS && description.child(1).tag === NAME_TAG.uri)
      .map((description) => description.child(1).content.toString());
  } catch {
    return [];
  }
}

function readAlternativeName({ tag, content }: Element): string[] {
  if (tag === NAME_TAG.dns) return [content.toString().toLowerCase()];
  if (tag === NAME_TAG.email || tag === NAME_TAG.uri) return [content.toString()];
  if (tag !== NAME_TAG.ip) return [];
  if (content.length !== IPV6_SIZE) return [content.join(".")];
  const address = content.toString("hex").replace(/(.{4})(?!$)/g, "$1:");
  return [new SocketAddress({ address, family: "ipv6" }).address];
}
