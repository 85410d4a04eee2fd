// Corrects a setting that gives the alias, the type, the size or the CRC of a field that a write in place replaces.
import { crc32 } from "node:zlib";
import { includesAlias } from "../../formats/format.ts";
import { isAliasField, nearestByName, otherPurposesOf } from "../../model/field-names.ts";
import type { Layout } from "../../model/layout.ts";
import { counterpartOf, type Setting, settingsIn } from "../../model/settings.ts";
import { wordsOf } from "../../model/text.ts";
import type { Opened } from "./version-fields.ts";

/** The first name of each is Java's. */
const TYPE_NAMES: Partial<Record<Layout["container"], string[]>> = {
  jks: ["JKS", "JCEKS"],
  pkcs12: ["PKCS12", "PKCS#12", "P12", "PFX"],
  pem: ["PEM"],
  der: ["DER"],
};

const isTypeName = (name: string): boolean => /type|format/i.test(name);
const isSizeName = (name: string): boolean => wordsOf(name).some((word) => /^(size|len|length|bytes)$/.test(word));
const isWanted = (key: string): boolean => isAliasField(key) || isTypeName(key) || isSizeName(key) || /crc/i.test(key);

/** A field with material, as the job left it and as the write would. */
export interface Subject {
  replaced: Opened;
  written: Opened;
  /** The job has left it as it was accepted, so it is the config that has changed. */
  isAsAccepted: boolean;
}

export const isRewritten = ({ replaced, written }: Subject): boolean => replaced !== written;

export function withSettingsCorrected(pointer: string, text: string, earlierText: string, subjects: Subject[]): string {
  const [settings, earlierSettings] = [settingsIn(text, isWanted), settingsIn(earlierText, isWanted)];
  let corrected = text;
  for (const setting of settings.toReversed()) {
    const earlier = counterpartOf(setting, settings, earlierSettings)?.value ?? "";
    const described = describedBy(`${pointer}/${setting.key ?? ""}`, subjects);
    // A setting that did not change with the job's write may be about some file elsewhere.
    const changed = described.filter((one) => isRewritten(one) && (one.isAsAccepted || earlier !== setting.value));
    const description = { ...setting, name: setting.key ?? pointer, earlier, described, changed };
    const value = aliasFor(description) ?? typeFor(description) ?? sizeFor(description) ?? crcFor(description);
    if (value === undefined) continue;
    corrected = corrected.slice(0, setting.index) + value + corrected.slice(setting.index + setting.value.length);
  }
  return corrected;
}

/** Only its name says which field a setting is about. */
function describedBy(name: string, subjects: Subject[]): Subject[] {
  const isTruststore = ({ written }: Subject) => written.keystore?.keyCount === 0;
  const candidates = subjects.filter((one) => isTruststore(one) === /trust/i.test(name));
  return nearestByName(name, candidates, ({ written }) => written.pointer);
}

interface Description extends Setting {
  name: string;
  /** Its value in the accepted version. */
  earlier: string;
  /** The fields that it may be about. */
  described: Subject[];
  /** Those of them whose change it has to follow. */
  changed: Subject[];
}

function aliasFor({ name, key, value, earlier, described, changed }: Description): string | undefined {
  const aliasesOf = ({ keystore }: Opened) => keystore?.keyAliases ?? [];
  const hasAlias = (field: Opened, alias: string) => includesAlias(aliasesOf(field), alias);
  if (described.some(({ written }) => hasAlias(written, value))) return undefined;
  const renamed = changed.find(({ replaced }) => hasAlias(replaced, value));
  const isAlias = isAliasField(name) || (!key && renamed);
  if (isAlias && changed.some(({ written }) => hasAlias(written, earlier))) return earlier;
  return renamed && isAliasField(name) ? aliasesOf(renamed.written)[0] : undefined;
}

function typeFor({ name, value, earlier, described, changed }: Description): string | undefined {
  const hasType = ({ container }: Opened, type: string) => TYPE_NAMES[container]?.includes(type.toUpperCase());
  const isType = isTypeName(name) && Object.values(TYPE_NAMES).flat().includes(value.toUpperCase());
  if (!isType || described.some(({ written }) => hasType(written, value))) return undefined;
  if (changed.some(({ written }) => hasType(written, earlier))) return earlier;
  const converted = changed.find(({ replaced }) => hasType(replaced, value));
  return converted && TYPE_NAMES[converted.written.container]?.[0];
}

/** A job measures its file before or after base64. A `max_size` could be the same by chance, and a `key_size` counts bits. */
function sizeFor({ name, value, described }: Description): string | undefined {
  const sizesOf = ({ bytes }: Opened) => [bytes.length, Buffer.byteLength(`${bytes}`, "base64")].map(String);
  const isNamedFor = ({ pointer }: Opened) => otherPurposesOf(name, [pointer]).every(isSizeName);
  if (!isSizeName(name) || /key[_.-]?(size|len)/i.test(name)) return undefined;
  if (described.some(({ written }) => sizesOf(written).includes(value))) return undefined;
  const resized = described.find(({ replaced }) => isNamedFor(replaced) && sizesOf(replaced).includes(value));
  return resized && sizesOf(resized.written)[sizesOf(resized.replaced).indexOf(value)];
}

/** A CRC is too short to be looked for in any text, as other checksums are. */
function crcFor({ name, value, described }: Description): string | undefined {
  const spellingsOf = ({ bytes }: Opened) => [`${crc32(bytes)}`, crc32(bytes).toString(16).padStart(8, "0")];
  const summed = /crc/i.test(name) && described.find(({ replaced }) => spellingsOf(replaced).includes(value));
  return summed ? spellingsOf(summed.written)[spellingsOf(summed.replaced).indexOf(value)] : undefined;
}
