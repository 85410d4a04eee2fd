import type { Form } from "../decode/context.ts";
import { type DecodeReport, decodeWithReport } from "../decode/decode.ts";
import { hasKeyMarker, salvage } from "../decode/salvage.ts";
import { toText } from "../decode/text/charset.ts";
import { isStorePassword } from "../formats/jks-writer.ts";
import type { RefusalCode } from "../model/codes.ts";
import { Refusal } from "../model/errors.ts";
import { fieldsOf, fieldValue, isBlank, JSON_KEYS } from "../model/fields.ts";
import type { Layout } from "../model/layout.ts";
import type { Material, SourceFile } from "../model/material.ts";
import { withoutFinalNewline } from "../model/text.ts";
import { type KeystoreFacts, keystoreOf } from "./keystore.ts";
import { isKeyFirst, jsonLayoutOf, layoutOf } from "./layout.ts";
import { hasTextBesidePem, type PemFacts } from "./other-text.ts";

/** What a stored value is. It says nothing of whose it is. */
export interface ValueFacts {
  /** Of a damaged value, its whole blocks. */
  material: Material;
  /** Also of a value that is locked or damaged. */
  layout: Layout;
  /** Its PEM blocks had to be unpacked further, as PKCS#7 has to be. */
  hasPackedBlocks: boolean;
  /** The top-level keys of JSON, also where it is cut short. */
  jsonKeys: string[];
  /** The labels of the PEM blocks that are no material, such as a revocation list's. */
  foreignBlocks: string[];
  /** Its material stands among text that is more than notes on it, as in a .env file. */
  hasOtherText?: boolean;
  /** It is PEM, with the key before the certificates. */
  isKeyFirst?: boolean;
  /** Also when the key is locked or damaged. */
  hasKey: boolean;
  /** The one of the given passwords that opened it; undefined when none was needed. Of several, the last given. */
  password?: string;
  /** It is a JKS whose key has another password than the whole. */
  hasKeyPassword?: boolean;
  /** Present for PKCS#12, JKS and JCEKS. */
  keystore?: KeystoreFacts;
  /** Why it could not be read whole. */
  refusal?: RefusalCode;
}

export const NO_MATERIAL: Material = { certificates: [], keys: [], requests: [], findings: [], skipped: [] };

/** Undefined for a value that is blank. The passwords are tried in their order, and `name` is its place in messages. */
export async function inspectValue(
  bytes: Buffer,
  passwords: string[],
  name = "the stored value",
): Promise<ValueFacts | undefined> {
  // The parts of format `json` are read in its order, so that "leaf first" does not depend on the order of the keys.
  const fields = fieldsOf(bytes);
  const isOurJson = fields && [...fields.keys()].every((key) => JSON_KEYS.includes(key));
  const parts = isOurJson ? JSON_KEYS.flatMap((key) => fieldValue(fields, key) ?? []) : [bytes];
  if (parts.every(isBlank)) return undefined;

  const files = parts.map((bytes) => ({ name, bytes }));
  const report = await decodeWithReport(files, { passwords });
  const { material, otherLabels, refusal } = await readable(report, files);
  const jsonKeys = fields ? [...fields.keys()] : keysOfDamagedJson(bytes);
  const layout = jsonKeys ? jsonLayoutOf(report) : layoutOf(report);
  const keystore = keystoreOf(report, material);
  const hasUnreadKey = refusal !== undefined && (hasKeyMarker(bytes) || Boolean(keystore?.keyCount));
  const facts: ValueFacts = {
    material,
    layout,
    hasPackedBlocks: layout.container === "pem" && report.forms.some((nested) => nested.at(-1) !== "pem"),
    jsonKeys: jsonKeys ?? [],
    // A curve's parameters say nothing that its key does not.
    foreignBlocks: otherLabels.filter((label) => label !== "EC PARAMETERS"),
    hasOtherText: hasOtherText(parts, layout, report, {
      certificates: material.certificates,
      otherLabels,
      isDamaged: refusal !== undefined,
    }),
    isKeyFirst: layout.container === "pem" && isKeyFirst(withoutBase64(bytes, layout)),
    hasKey: material.keys.length > 0 || hasUnreadKey,
    password: refusal ? undefined : passwords.findLast((given) => given !== "" && report.passwordsUsed.includes(given)),
    keystore,
    refusal,
  };
  return layout.container === "jks" && !refusal ? withStorePassword(facts, bytes, passwords) : facts;
}

/** A value's bytes without the base64 around them. */
export const withoutBase64 = (bytes: Buffer, { isBase64, container }: Layout): Buffer =>
  isBase64 && container !== "json" ? Buffer.from(bytes.toString(), "base64") : bytes;

const DOCUMENT_FORMS: Form[] = ["yaml", "json", "text"];

function hasOtherText(parts: Buffer[], layout: Layout, { forms }: DecodeReport, pem: PemFacts): boolean {
  const { isDamaged } = pem;
  const hasTextInPem = (part: Buffer) => hasTextBesidePem(withoutBase64(part, layout), pem);
  switch (layout.container) {
    case "pem":
      return parts.some(hasTextInPem);
    case "json":
      return !isDamaged && !layout.isBase64 && parts.some((part) => part.includes("-----BEGIN") && hasTextInPem(part));
    case "other":
      return forms.flat().some((form) => DOCUMENT_FORMS.includes(form));
    default:
      return false;
  }
}

/** Decoding needs no password for a JKS's certificates, but Java refuses the whole file unless that password is right. */
function withStorePassword(facts: ValueFacts, bytes: Buffer, passwords: string[]): ValueFacts {
  const keystore = withoutBase64(bytes, facts.layout);
  const password = [...passwords, ""].find(
    (given) => isStorePassword(keystore, given) || isStorePassword(keystore, withoutFinalNewline(given)),
  );
  if (password === undefined) return { ...facts, password, refusal: "bad_password" };
  // Of a keystore whose key has another password, the later given counts, as for any value that needs two.
  const used = passwords.findLast((given) => given !== "" && (given === password || given === facts.password));
  const hasKeyPassword = facts.password !== undefined && facts.password.trimEnd() !== password.trimEnd();
  return { ...facts, password: used, hasKeyPassword };
}

interface Readable extends Pick<ValueFacts, "material" | "refusal"> {
  otherLabels: string[];
}

/** The guards still protect whatever is whole in a damaged value. */
async function readable({ outcome, otherLabels }: DecodeReport, files: SourceFile[]): Promise<Readable> {
  if (!(outcome instanceof Refusal)) return { material: outcome, otherLabels };
  if (outcome.code !== "malformed") return { material: NO_MATERIAL, otherLabels, refusal: outcome.code };
  const whole = await salvage(files);
  return { material: whole.material ?? NO_MATERIAL, otherLabels: whole.otherLabels, refusal: outcome.code };
}

/** A value of format `json` is still known by its first key once it is cut short, or has had line breaks pasted in. */
function keysOfDamagedJson(bytes: Buffer): string[] | undefined {
  const text = toText(bytes).text;
  if (!/^\s*\{\s*"certificate"/.test(text)) return undefined;
  return [...text.matchAll(/[{,]\s*"([^"]{0,80})"\s*:/g)].map(([, key]) => key as string);
}
