// Says how two values that contain the same material differ in their bytes.
import { isDeepStrictEqual } from "node:util";
import { bothSides, difference, mapSides, type Sides } from "../collections.ts";
import { type DecodedAttribute, describeForm, passwordsIn, textOf } from "../values/decoded.ts";
import { documentIn, type Form, formOf, isKeystore, unwrap } from "../values/encoding.ts";
import { comparePemText } from "./pem-style.ts";

/** Undefined if anything but the material may have changed too, since only the value's reader knows whether that matters. */
export function describeCosmetic(decoded: DecodedAttribute): string[] | undefined {
  const forms = bothSides(decoded.attribute).map(formOf);
  const all = (wanted: Form["content"]) => forms.every(({ content }) => content === wanted);
  const some = (wanted: Form["content"]) => forms.some(({ content }) => content === wanted);

  const differences = compareItems(decoded);
  const form = mapSides(decoded, describeForm);
  if (form.before !== form.after) differences.push(`form: ${form.before} -> ${form.after}`);

  if (all("JSON or YAML")) {
    const documents = mapSides(decoded.attribute, (values) => values.map(documentIn));
    return areEqual(documents)
      ? [...differences, "layout of the JSON or YAML: spacing, quoting or key order"]
      : undefined;
  }
  if (all("XML")) {
    const texts = mapSides(decoded, (side) => withoutXmlSpacing(textOf(side)));
    return areEqual(texts) ? [...differences, "white space in the XML"] : undefined;
  }
  if (some("XML") || some("archive")) return undefined;
  // A keystore can have entries that are not read, such as a secret key, and those may be what changed.
  const hasUnreadEntry = bothSides(mapSides(decoded, (side) => side.findings)).includes("entry_skipped");
  if (some("binary") && hasUnreadEntry) return undefined;

  const respelled = forms[0]?.encoding === "hex" ? "letter case or spacing of the hex" : "line breaks in the base64";
  if (all("binary")) {
    const bytes = mapSides(decoded.attribute, (values) => values.map((value) => unwrap(value)?.bytes));
    if (!areEqual(bytes)) return [...differences, ...describeRepacking(decoded, bytes.after[0])];
    return differences.length > 0 ? differences : [respelled];
  }
  if (some("binary") || some("JSON or YAML")) return some("text") ? undefined : differences;

  const texts = mapSides(decoded, textOf);
  const style = comparePemText(texts);
  if (!style) return undefined;
  const isEncoded = forms[0]?.encoding === "base64" || forms[0]?.encoding === "hex";
  if (isEncoded && areEqual(texts) && areEqual(form)) differences.push(respelled);
  return [...style, ...differences];
}

const areEqual = ({ before, after }: Sides<unknown>): boolean => isDeepStrictEqual(before, after);

/** Drops the white space between elements, and that within the base64 of a certificate. */
function withoutXmlSpacing(xml: string): string {
  const unwrapped = xml.replace(/X509Certificate>[^<]*/g, (element) => element.replace(/\s|&#(?:13|10|xD|xA);/gi, ""));
  return unwrapped.replaceAll("\r\n", "\n").replace(/>\s+</g, "><").trim();
}

function compareItems(decoded: DecodedAttribute): string[] {
  const details: string[] = [];
  const hashes = mapSides(decoded, ({ certificates }) => certificates.map(({ sha256 }) => sha256));
  const distinct = mapSides(hashes, (side) => new Set(side));
  const isShared = (hash: string) => distinct.before.has(hash) && distinct.after.has(hash);
  if (!areEqual(mapSides(distinct, (side) => [...side].filter(isShared)))) details.push("order of the certificates");

  const repeats = mapSides(hashes, (side) => side.length - new Set(side).size);
  if (!areEqual(repeats)) details.push(`duplicate certificates: ${repeats.before} -> ${repeats.after}`);

  const requests = mapSides(decoded, (side) => side.requests);
  const resigned = difference(requests, ({ der }) => der.toString("base64")).after;
  if (resigned.length > 0) details.push("re-signed request: the same content under a new signature");
  return details;
}

/** For DER, a PFX or a keystore that has the same content in other bytes. */
function describeRepacking({ before, attribute }: DecodedAttribute, newBytes: Buffer | undefined): string[] {
  // `compareItems` has already said that the request was signed again.
  if (before.requests.length > 0) return [];
  if (before.certificates.length === 0) return ["key encoding"];
  const container = newBytes && isKeystore(newBytes) ? "keystore" : "PFX";
  const what = before.keys.length > 0 ? `re-salted ${container}` : "re-exported container";
  const hasSamePassword = areEqual(mapSides(attribute.parents, passwordsIn));
  return [`${what}: the same content, packed again${hasSamePassword ? "" : " under another password"}`];
}
