// Signs of material in a text. They need no decoding, so they are also found where decode/ reads nothing.
import { MATERIAL_LABEL } from "../../decode/text/pem.ts";

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join("|"));

const BEGIN_IN_BASE64 = /LS0tLS1CRUdJT[A-Za-z0-9+/]{0,60}/g;
const BEGIN_IN_HEX = /2[dD]2[dD]2[dD]2[dD]2[dD]424547494[eE][0-9A-Fa-f]{0,100}/g;

/** The first bytes of material, which a public key or a random token does not share. */
const START_OF_MATERIAL = anyOf(
  // Base64 of a long SEQUENCE that starts with a long SEQUENCE (certificate, request), a version (key, PFX) or an OID (PKCS#7).
  /MII[A-Za-z0-9+/]{2}(?:[DTjz]C[BC]|[AQgw]IB|[AQgw]YJ)[A-Za-z0-9+/%]{32}/,
  // Base64 of a short SEQUENCE that starts with a version: an EC or Ed25519 key.
  /(?:MI[GH][A-Za-z0-9+/]AgEAM|M[A-H][A-Za-z0-9+/]CAQ(?:Aw|EE))[A-Za-z0-9+/%]{32}/,
  // Base64 of a JKS or a JCEKS.
  /(?:\/u3\+7Q|zs7Ozg)AAAA/,
  // The same structures in hex.
  /(?:3082[0-9A-Fa-f]{4}(?:308[12]|02010|0609)|30(?:81)?[0-9A-Fa-f]{2}0201(?:0030|0104))[0-9A-Fa-f]{72}/,
  // XML Signature's element, as in SAML metadata.
  /X509Certificate[^<>]{0,200}>[^<]{64}/,
);

/** Base64 of any DER SEQUENCE at the start of a word. One random token in 256 starts so too. */
const START_OF_DER = /(?:^|[\s"'])M[A-P][A-Za-z0-9+/]{58}/;

const WEAK_SIGN = anyOf(/-----BEGIN/, BEGIN_IN_BASE64, BEGIN_IN_HEX, START_OF_DER, START_OF_MATERIAL);

/** Errs towards yes: any PEM, such as an SSH key, and some random tokens have such a sign. */
export const hasWeakSign = (text: string): boolean => WEAK_SIGN.test(text);

/** Errs towards no: the text almost surely has a certificate, key or request in it. */
export function hasStrongSign(text: string): boolean {
  const encodedStarts = [
    ...(text.match(BEGIN_IN_BASE64) ?? []).map((start) => Buffer.from(start, "base64").toString()),
    ...(text.match(BEGIN_IN_HEX) ?? []).map((start) => Buffer.from(start, "hex").toString()),
  ];
  if (encodedStarts.some((start) => MATERIAL_LABEL.test(start.slice("-----BEGIN ".length)))) return true;
  // A revocation list starts just as a certificate does, so its first line is left out.
  return START_OF_MATERIAL.test(text.replace(/CRL-----(?:\s|\\[rn]){0,80}MII/g, ""));
}
