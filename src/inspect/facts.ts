// Jobs store facts about a certificate beside it, each in its own spelling.
import type { Certificate } from "../model/material.ts";
import { isoTime } from "../model/text.ts";

const LONGEST_FACT = 200;
/** A shorter serial number could be any counter. */
const FEWEST_UNIQUE_DIGITS = 8;

/** Whether a field gives the certificate's serial number, fingerprint, dates or key type. */
export function statesFactOf(certificate: Certificate, field: string, value: string): boolean {
  if (value.length > LONGEST_FACT) return false;
  // OpenSSL prints "serial=" and the like before each.
  const text = value.replace(/^[\w -]+=/, "").trim();
  const { serial, sha256, notBefore, notAfter, keyType } = certificate;
  const numbers = [sha256, certificate.x509().fingerprint];
  if (serial.length >= FEWEST_UNIQUE_DIGITS || /serial/i.test(field)) numbers.push(serial, `${BigInt(`0x${serial}`)}`);
  return (
    numbers.some((number) => digitsOf(number) === digitsOf(text)) ||
    [notBefore, notAfter].some((time) => isTime(text, time)) ||
    text === isoTime(notAfter).slice(0, 10) ||
    (/key/i.test(field) && text.toLowerCase() === keyType)
  );
}

const digitsOf = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[\s:-]/g, "")
    .replace(/^(0x)?0*(?=.)/, "");

const isTime = (text: string, time: number): boolean =>
  text === `${time / 1000}` || text === `${time}` || Date.parse(text) === time;
