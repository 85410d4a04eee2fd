// The destination's settings with which a write would keep a secret's layout.
import type { Canonical } from "../canon/canonical.ts";
import { oid } from "../decode/asn1/der-writer.ts";
import { OID } from "../decode/asn1/oids.ts";
import { ALIAS, type FormatName, type RenderOptions } from "../formats/format.ts";
import { type Format, findFormat, formatNamesOf } from "../formats/table.ts";
import { Refusal } from "../model/errors.ts";
import { type Content, fieldsOf, JSON_KEYS, stringifyFields } from "../model/fields.ts";
import type { Kind } from "../model/kinds.ts";
import type { Member } from "./arrange.ts";
import { isKeyFirst } from "./layout.ts";
import { unwrapped } from "./survey.ts";

type Encoding = "base64" | "binary";

/** As a config spells them. Defaults are left out. */
export interface Fit extends Pick<RenderOptions, "includeRoot" | "keyEncoding" | "encryption" | "alias" | "keyFirst"> {
  format?: FormatName;
  encoding?: Encoding;
  fields?: Record<string, FormatName | { format: FormatName; encoding: Encoding }>;
}

/** A secret, and how its store keeps it. */
export interface Stored {
  content: Content;
  /** The store keeps text and bytes apart, and this value among the bytes. */
  isBinary?: boolean;
  /** The store takes binary formats as they are. */
  storesBinary: boolean;
}

/** Takes the members of one group that lie in one secret. Undefined if no format is laid out as one of them is. */
export function fitOf(kind: Kind, members: Member[], stored: Stored): Fit | undefined {
  const slots = slotsOf(kind, members);
  if (!slots) return undefined;
  const options: Fit = Object.assign({}, ...slots.map(optionsOf));
  const whole = wholeJsonFormat(kind, members, stored.content);
  if (whole) return { format: whole.name, encoding: stored.isBinary ? "binary" : undefined, ...options };

  const fields: [string, NonNullable<Fit["fields"]>[string]][] = [];
  for (const slot of slots) {
    const format = slot.format.name;
    const encoding = encodingOf(slot, stored);
    if (slot.value.field === undefined) return { format, encoding, ...options };
    fields.push([slot.value.field, encoding ? { format, encoding } : format]);
  }
  return { fields: Object.fromEntries(fields), ...options };
}

/** Whether two members of a certificate's set need different values of an option that a destination has only once. */
export function needOtherOptions(a: Member, b: Member): boolean {
  const slots = slotsOf("certificate", [a, b]) ?? [];
  const [first, second] = slots.map(optionsOf);
  const isPlainKey = ({ parts, value }: Slot) => parts.key && value.layout.container === "pem" && !value.password;
  const bothHave = (option: "keyFirst" | "encryption") => slots.every(({ format }) => format.options.includes(option));
  return (
    (slots.every(isPlainKey) && first?.keyEncoding !== second?.keyEncoding) ||
    (bothHave("keyFirst") && first?.keyFirst !== second?.keyFirst) ||
    (bothHave("encryption") && first?.encryption !== second?.encryption)
  );
}

/** Whether these members have the very bytes that a destination with their fit would be given. */
export function isCanonical(canonical: Canonical, members: Member[], { content }: Stored): boolean {
  const slots = slotsOf(canonical.kind, members);
  if (!slots || hasOwnSpacing(content)) return false;
  const options: RenderOptions = Object.assign({}, ...slots.map(optionsOf));
  const whole = wholeJsonFormat(canonical.kind, members, content);
  try {
    if (whole && Buffer.isBuffer(content)) {
      const keyPassword = members.find(({ parts }) => parts.key)?.value.password;
      return whole.render(canonical, { ...options, keyPassword }).equals(content);
    }
    return slots.every(({ format, value: { bytes, layout, password } }) => {
      const rendered = format.render(canonical, { ...options, password, keyPassword: password });
      return bytes.equals(layout.isBase64 ? Buffer.from(rendered.toString("base64")) : rendered);
    });
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

/** A write of some fields drops the JSON's indentation, which only a pin brings back. */
function hasOwnSpacing(content: Content): boolean {
  const fields = fieldsOf(content);
  return Buffer.isBuffer(content) && fields !== undefined && stringifyFields(fields) !== content.toString();
}

interface Slot extends Member {
  format: Format;
}

function slotsOf(kind: Kind, members: Member[]): Slot[] | undefined {
  // Beside a root and no chain, the leaf's own value is where a later intermediate would go.
  const leafTakesChain = members.some(({ parts }) => parts.root) && !members.some(({ parts }) => parts.chain);
  const slots: Slot[] = [];
  for (const member of members) {
    const format = formatOf(kind, member, member.parts.chain || (member.parts.leaf && leafTakesChain));
    if (!format) return undefined;
    slots.push({ ...member, format });
  }
  return slots;
}

const formatsOf = (kind: Kind): Format[] => formatNamesOf(kind).flatMap((name) => findFormat(name, kind) ?? []);

function formatOf(kind: Kind, { value, parts }: Member, wantsChain: boolean): Format | undefined {
  const { container, isBase64 } = value.layout;
  const isOtherJson = container === "json" && (isBase64 || value.jsonKeys.some((key) => !JSON_KEYS.includes(key)));
  if (value.hasPackedBlocks || value.hasOtherText || isOtherJson) return undefined;
  const fitting = formatsOf(kind).filter(
    (format) =>
      format.container === container &&
      format.parts.leaf === parts.leaf &&
      Boolean(format.parts.root) === Boolean(parts.root) &&
      (parts.key ? format.parts.key : !format.needsKey) &&
      (format.parts.chain || !parts.chain),
  );
  return fitting.find((format) => format.parts.chain === wantsChain) ?? fitting[0];
}

/** The format that is a JSON object, if the secret has its keys and no others, each with that key's part alone. */
function wholeJsonFormat(kind: Kind, members: Member[], content: Content): Format | undefined {
  const [leafKey = "", chainKey = "", keyKey = ""] = JSON_KEYS;
  const isInItsPlace = ({ value: { field, layout }, parts }: Member) =>
    layout.container === "pem" &&
    !layout.isBase64 &&
    parts.leaf === (field === leafKey) &&
    parts.chain === (field === chainKey) &&
    parts.key === (field === keyKey) &&
    !parts.root;
  if (!members.some(({ parts }) => parts.leaf) || !members.every(isInItsPlace)) return undefined;
  const fields = fieldsOf(content);
  const others = [...(fields ?? [])].filter(([key]) => !members.some(({ value }) => value.field === key));
  if (!fields?.has(chainKey) || others.some(([key, { bytes }]) => key !== chainKey || bytes.length)) return undefined;
  return formatsOf(kind).find(({ container }) => container === "json");
}

function encodingOf({ format, value }: Slot, { content, isBinary, storesBinary }: Stored): Encoding | undefined {
  const isInJson = Buffer.isBuffer(content) && value.field !== undefined;
  const isBase64ByDefault = format.isBinary && (isInJson || !storesBinary);
  if (value.layout.isBase64) return isBase64ByDefault ? undefined : "base64";
  return isBase64ByDefault || (isBinary && !isInJson) ? "binary" : undefined;
}

function optionsOf({ format, value, hasRoot }: Slot): Fit {
  const options: Fit = {};
  const bytes = unwrapped(value);
  const [alias] = value.keystore?.keyAliases ?? [];
  const hasTraditionalKey = bytes.includes("BEGIN RSA PRIVATE KEY") || bytes.includes("BEGIN EC PRIVATE KEY");
  if (hasRoot) options.includeRoot = true;
  if (format.options.includes("keyFirst") && isKeyFirst(bytes)) options.keyFirst = true;
  // The only encrypted key that is written is PKCS#8.
  if (hasTraditionalKey && !value.password) options.keyEncoding = "traditional";
  if (format.options.includes("encryption") && bytes.includes(oid(OID.pbes2))) options.encryption = "aes256";
  if (format.options.includes("alias") && alias && alias !== format.defaultAlias && ALIAS.pattern.test(alias)) {
    options.alias = alias;
  }
  return options;
}
