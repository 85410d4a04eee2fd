import { isDeepStrictEqual } from "node:util";
import { type Contents, passwordsIn, type Reading, textOf } from "../values/decoded.ts";
import { comparePemText } from "./pem-style.ts";
import { exclusive } from "./rotation.ts";
import { documentIn, isEncodedBinary, unwrapped } from "../values/encoding.ts";

/**
 * How two values of the same material differ in their bytes.
 * Undefined if text around the material changed too, since only its reader knows whether that matters.
 */
export function describeCosmetic(reading: Reading): string[] | undefined {
  const { before, after } = reading;
  const values = [...before.values, ...after.values];
  const forms = [before, after].map(formOf);
  const differences = [...compareItems(reading), ...(forms[0] === forms[1] ? [] : [`form: ${forms.join(" -> ")}`])];

  if (values.every(documentIn)) {
    const isSameDocument = isDeepStrictEqual(before.values.map(documentIn), after.values.map(documentIn));
    return isSameDocument ? [...differences, "layout of the JSON or YAML: spacing, quoting or key order"] : undefined;
  }
  if (values.every(isEncodedBinary)) return [...differences, ...compareBinary(reading, differences.length > 0)];
  if (values.some((value) => isEncodedBinary(value) || documentIn(value))) return differences;

  const [old, now] = [textOf(before), textOf(after)];
  const text = comparePemText(old, now);
  if (!text) return undefined;
  const wrapping =
    old === now && forms[0] === forms[1] && unwrapped(values[0] ?? "") !== values[0]
      ? ["line breaks in the base64"]
      : [];
  return [...text, ...differences, ...wrapping];
}

export function formOf({ values: [value = ""] }: Contents): string {
  if (isEncodedBinary(value)) return "base64 of binary";
  const form = documentIn(value) ? "JSON or YAML" : "PEM";
  return unwrapped(value) === value ? form : `base64 of ${form}`;
}

function compareItems({ before, after }: Reading): string[] {
  const [old = [], now = []] = [before, after].map(({ certificates }) => certificates.map(({ sha256 }) => sha256));
  const shared = (hashes: string[], others: string[]) => [...new Set(hashes)].filter((hash) => others.includes(hash));
  const [oldRepeats, repeats] = [old, now].map((hashes) => hashes.length - new Set(hashes).size);
  const resigned = exclusive(before.requests, after.requests, ({ der }) => der.toString("base64"));
  return [
    ...(isDeepStrictEqual(shared(old, now), shared(now, old)) ? [] : ["order of the certificates"]),
    ...(oldRepeats === repeats ? [] : [`duplicate certificates: ${oldRepeats} -> ${repeats}`]),
    ...(resigned.after.length ? ["re-signed request: the same content under a new signature"] : []),
  ];
}

function compareBinary({ before, after, attribute }: Reading, isExplained: boolean): string[] {
  const [old, now] = [before, after].map(({ values }) => values.join().replace(/\s/g, ""));
  if (old === now) return isExplained ? [] : ["line breaks in the base64"];
  if (before.requests.length > 0) return [];
  if (before.certificates.length === 0) return ["key encoding"];
  const isKeystore = /^(?:\/u3\+7|zs7Oz)/.test(after.values[0] ?? "");
  const repacked = before.keys.length ? `re-salted ${isKeystore ? "keystore" : "PFX"}` : "re-exported container";
  const { parents } = attribute;
  const samePassword = isDeepStrictEqual(passwordsIn(parents.before), passwordsIn(parents.after));
  return [`${repacked}: the same content, packed again${samePassword ? "" : " under another password"}`];
}
