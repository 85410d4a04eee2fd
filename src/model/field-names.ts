// A secret may have several leaves, each with a password and CAs of its own. Only the fields' names say whose is whose.
import { wordsOf } from "./text.ts";

export const PASSWORD_NAME = /pass(word|wd|phrase)?([^a-z]|$)|pwd/i;

const SAYS_ONLY_WHAT = /^(|ssl|tls|cas?|certs?|certificates?|crt|(full)?chain|private|key|pem|file|data|pass\w*|pwd)$/;

const ownerWordsOf = (field: string): string[] => wordsOf(field).filter((word) => !SAYS_ONLY_WHAT.test(word));

/** These say how a copy is encoded, or that it is served. */
const SAYS_ONLY_HOW =
  /^(https?|server|leaf|body|priv(key)?|pub(lic)?|x|der|pfx|pk?|pkcs|jks|(key)?store|combined|bundle|full|with|and|b|base|enc(oded|rypted)?|plain|rsa|ec)$/;

/** The words that say what a field is for, as `jwt` does in `jwt_key`, or `2026` in `key_2026`. */
export function purposeWordsOf(field: string): string[] {
  const numbers = field.replace(/pk(cs)?\W?\d+|p12|p8|x509|b(ase)?64|rsa\d+/gi, "").match(/\d+/g) ?? [];
  return [...ownerWordsOf(field).filter((word) => !SAYS_ONLY_HOW.test(word)), ...numbers];
}

/** Those of them that none of our own fields has. A field with any may be another program's. */
export function otherPurposesOf(field: string, ownFields: string[]): string[] {
  const own = ownFields.flatMap(purposeWordsOf);
  return purposeWordsOf(field).filter((word) => !own.includes(word));
}

const SPARE_WORD = /^(prev|previous|old|last|backup|bak|next|new|pending|staged|standby|spare|upcoming|future)$/;

export const isSpareField = (field = ""): boolean => wordsOf(field).some((word) => SPARE_WORD.test(word));

const READERS_WORD = /^(deployed|applied|installed|loaded|reloaded|seen|synced|observed)$/;

/** A reader that notes what it has deployed must go on seeing that this differs from what is stored. */
export const isRecordOfPast = (field: string): boolean =>
  isSpareField(field) || wordsOf(field).some((word) => READERS_WORD.test(word));

const NOT_TLS_WORD =
  /^(jw[tes]|jwks?|saml|oidc|dkim|ssh|sign|signing|signer|(en|de)crypt(ion)?|(un)?seal(ing|ed)?|wrap(ping)?|token|cookie|session|licen[cs]e)$/;

/** What was signed or encrypted with such a field's key goes on needing it, whichever certificate is served. */
export const isNotServed = (field: string): boolean =>
  isSpareField(field) || wordsOf(field).some((word) => NOT_TLS_WORD.test(word));

/** Those whose names have the most words in common with this one, as `server_key` has with `server_password`. */
export function nearestByName<T>(field: string, candidates: T[], fieldOf: (candidate: T) => string): T[] {
  const words = ownerWordsOf(field);
  return bestOf(candidates, (one) => ownerWordsOf(fieldOf(one)).filter((word) => words.includes(word)).length);
}

const isAboutKey = (field: string): boolean => /ssl|tls|key|cert|phrase/i.test(field);

/** A password of any other name may also be a database's, which has nothing to do with a leaf. */
export const isAboutTls = (field: string): boolean => isAboutKey(field) || /store|pfx|p12|pkcs|jks/i.test(field);

/** Those password fields that are likeliest to be this key's: named after it, after nothing else, and after TLS. */
export function passwordFieldsFor(keyField: string, fields: string[]): string[] {
  const nearest = nearestByName(keyField, fields, String);
  const plainest = bestOf(nearest, (field) => -ownerWordsOf(field).length);
  return bestOf(plainest, (field) => Number(isAboutKey(field)));
}

/** As `store_password` and `ssl.key.password` are of `ssl.keystore`, and `truststore_password` and `password` are not. */
export function isPasswordOfKeystore(field: string, keystoreField: string): boolean {
  const words = wordsOf(field.replace(/(key|store)(pass)/i, "$1_$2"));
  const owners = [...ownerWordsOf(keystoreField), "store", "keystore"];
  const isAboutKeystore = words.some((word) => word === "key" || owners.includes(word));
  return isAboutKeystore && words.every((word) => SAYS_ONLY_WHAT.test(word) || owners.includes(word));
}

/** A `host_alias` is no key's. */
export function isAliasField(field: string): boolean {
  const name = field.split("/").at(-1) ?? "";
  const isPlain = purposeWordsOf(name).every((word) => /^(alias|friendly|name|friendlyname|entry)$/.test(word));
  return /alias|friendly/i.test(field) && (isPlain || isAboutTls(field));
}

function bestOf<T>(candidates: T[], scoreOf: (candidate: T) => number): T[] {
  const scores = candidates.map(scoreOf);
  const best = Math.max(...scores);
  return candidates.filter((_, index) => scores[index] === best);
}
