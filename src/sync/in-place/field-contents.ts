// What a field that no sync keeps says of a leaf, and what it has besides. Only a field whose rest is unchanged may go
// back with its leaf, since anything else in it is another program's.
import { canIssue } from "../../canon/certificates.ts";
import { isStapleOf, textBesideFactOf } from "../../inspect/facts.ts";
import type { ValueFacts } from "../../inspect/value.ts";
import { JSON_KEYS } from "../../model/fields.ts";
import type { Certificate, Material } from "../../model/material.ts";
import { extended, type Path } from "../rotation/coverage.ts";

const PEM_MATERIAL = /-----BEGIN [A-Z ]*(CERTIFICATE|KEY|REQUEST)-----[^-]*-----END [A-Z ]*-----(\s|\\[rn])*/g;

/** PEM in base64 among settings, as in a kubeconfig. */
const BASE64_PEM = /LS0tLS1CRUdJTi[A-Za-z\d+/]+=*/g;

const withoutPem = (text: string): string => text.replace(PEM_MATERIAL, "");

export interface FieldContents {
  /** Its path from the object that has the leaf. */
  name: string;
  bytes: Buffer;
  material: Material;
  /** What it has besides its material: settings, comments, or a keystore's secret keys. */
  text: string;
}

export function textIn(bytes: Buffer, { keystore, hasOtherText, jsonKeys, foreignBlocks }: ValueFacts): string {
  if (keystore) return "secret key ".repeat(keystore.otherCount);
  if (/^[\da-f\s]+$/i.test(`${bytes}`)) return "";
  const hasMore = hasOtherText || foreignBlocks.length || jsonKeys.some((key) => !JSON_KEYS.includes(key));
  const text = withoutPem(`${bytes}`).replace(BASE64_PEM, (encoded) => withoutPem(`${Buffer.from(encoded, "base64")}`));
  return hasMore ? text : (text.match(/^#.*/gm) ?? []).join();
}

/** Undefined unless the field is about this leaf. Otherwise it is what the field has besides. */
export function restBeside(leaf: Certificate, { name, bytes, material, text }: FieldContents): string | undefined {
  const { certificates, keys, requests } = material;
  if (certificates.length) {
    const others = certificates.filter(({ sha256 }) => sha256 !== leaf.sha256);
    // A list of several sites' certificates may have had other changes too.
    const isAboutLeaf = others.length < certificates.length && others.every(canIssue);
    if (!isAboutLeaf) return undefined;
    // A JWK has the chain in base64, beside the leaf's key and fingerprints.
    const rest = certificates.reduce((left, { der }) => left.replaceAll(`"${der.toString("base64")}"`, ""), text);
    return (textBesideFactOf(leaf, name, rest) ?? rest) + casOffPath(others, [leaf]);
  }
  const keyHashes = [...keys, ...requests].map(({ spkiSha256 }) => spkiSha256);
  if (keyHashes.length) return keyHashes.every((hash) => hash === leaf.spkiSha256) ? text : undefined;
  return isStapleOf(leaf, name, bytes) ? "" : textBesideFactOf(leaf, name, `${bytes}`);
}

/** The hashes of those CAs that are there to be trusted, and not as this leaf's issuers. */
export function casOffPath(cas: Certificate[], path: Path): string {
  const issuerNames = new Set(extended(path, cas).map(({ issuerId }) => issuerId));
  const others = cas.filter(({ subjectId }) => !issuerNames.has(subjectId));
  return [...new Set(others.map(({ sha256 }) => sha256))].sort().join();
}
