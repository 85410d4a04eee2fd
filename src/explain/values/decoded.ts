// Hands the values of a changing resource to decode/, with the passwords that the resource contains.
import { decodeWithReport } from "../../decode/decode.ts";
import type { RefusalCode } from "../../model/codes.ts";
import { Refusal } from "../../model/errors.ts";
import type { FindingCode } from "../../model/findings.ts";
import type { Material } from "../../model/material.ts";
import { memoized, type Side, type Sides } from "../collections.ts";
import type { Judgement } from "../diagnosis.ts";
import { isObject, type JsonObject, stringsIn } from "../json.ts";
import { type Attribute, attributesOf, hasChanged, nameOf } from "../plan/attributes.ts";
import type { Change } from "../plan/plan.ts";
import { formOf, isHash, mayContainMaterial, SHORTEST_MATERIAL, textIn, unwrap } from "./encoding.ts";
import { isMaterialName, isPasswordName, writeOnlyArgumentOf } from "./names.ts";
import { hasStrongSign } from "./signs.ts";

/** What the old, or the new, values of an attribute contain. */
export interface DecodedValues extends Pick<Material, "certificates" | "keys" | "requests" | "distrusted"> {
  values: string[];
  findings: FindingCode[];
  /** They look like material, and this is why they could not be read. */
  refusal?: RefusalCode;
}

export interface DecodedAttribute extends Sides<DecodedValues> {
  attribute: Attribute;
}

export type Judgements = Map<DecodedAttribute, Judgement>;

/** Each try costs a key derivation. */
const MOST_PASSWORDS = 12;

export const hasMaterial = ({ certificates, keys, requests, distrusted = [], refusal }: DecodedValues): boolean =>
  certificates.length + keys.length + requests.length + distrusted.length > 0 || refusal !== undefined;

/** Whether an attribute is about material, even where the plan hides its value. `siblings` are those of its block. */
export function concernsMaterial(
  { attribute, before, after }: DecodedAttribute,
  siblings: DecodedAttribute[],
): boolean {
  if (hasMaterial(before) || hasMaterial(after)) return true;
  const name = nameOf(attribute);
  if (!writeOnlyArgumentOf(name)) return isMaterialName(name) && before.values.some(isHash);
  // A write-only password counts only beside material, since it may as well be a database's.
  return !isPasswordName(name) || siblings.some((sibling) => hasMaterial(sibling.after));
}

/** The values as one text. The items of a list each start a line, whether or not the one before ended its last. */
export function textOf({ values }: DecodedValues): string {
  let text = "";
  for (const value of values) {
    if (text && !/[\r\n]/.test(text.slice(-1))) text += "\n";
    text += textIn(value);
  }
  return text;
}

/** For people: `PEM`, `base64 of binary`. */
export function describeForm({ values: [first] }: DecodedValues): string {
  if (first === undefined) return "PEM";
  const { encoding, content } = formOf(first);
  return encoding ? `${encoding} of ${content}` : content;
}

/** The attributes of every block in which something changes or, with `withUnchanged`, of all blocks. */
export async function decodeChange(change: Change, withUnchanged = false): Promise<DecodedAttribute[]> {
  const attributes = attributesOf(change);
  const changingBlocks = new Set(attributes.filter(hasChanged).map(({ block }) => block));

  // Best guess first: a password beside the value, then any in the resource, then any other string beside the value.
  const anywhere = likeliestPasswords(passwordsIn([change.after, change.before]));
  const passwordsFor = memoized((parents: JsonObject[]) => {
    const strings = parents.flatMap(Object.values).filter((value) => typeof value === "string");
    return likeliestPasswords([...passwordsIn(parents), ...anywhere, ...stringsIn(strings)]);
  });
  async function decodeSide(attribute: Attribute, side: Side): Promise<DecodedValues> {
    const values = attribute[side];
    // A compressed value shows no sign of what it contains, so decode/ is asked about every long value that changes.
    const isChanged = hasChanged(attribute);
    const candidates = values.filter(
      (value) => mayContainMaterial(value) || (isChanged && value.length > SHORTEST_MATERIAL),
    );
    if (candidates.length === 0) return { ...NOTHING, values };
    return { ...(await decodeValues(candidates, passwordsFor(attribute.parents[side]))), values };
  }

  const decoded: DecodedAttribute[] = [];
  for (const attribute of attributes) {
    if (!withUnchanged && !changingBlocks.has(attribute.block)) continue;
    decoded.push({
      attribute,
      before: await decodeSide(attribute, "before"),
      after: await decodeSide(attribute, "after"),
    });
  }
  return decoded;
}

/** The strings under every key that is named like a password. */
export function passwordsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(passwordsIn);
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) => (isPasswordName(key) ? stringsIn(inner) : passwordsIn(inner)));
}

const likeliestPasswords = (guesses: string[]): string[] =>
  [...new Set(guesses)].filter((guess) => !mayContainMaterial(guess)).slice(0, MOST_PASSWORDS);

type Found = Omit<DecodedValues, "values">;

const NOTHING: Found = { certificates: [], keys: [], requests: [], findings: [] };

async function decodeValues(values: string[], passwords: string[]): Promise<Found> {
  const files = values.map((value) => ({ name: "value", bytes: unwrap(value)?.bytes ?? Buffer.from(value) }));
  const { outcome, forms } = await decodeWithReport(files, { passwords });
  const hasSign = () => values.some((value) => hasStrongSign(textIn(value)));

  if (outcome instanceof Refusal) {
    const reachedPem = forms.some((layers) => layers.includes("pem"));
    const isMaterial = reachedPem || hasSign() || values.some((value) => isRefusedMaterial(value, outcome.code));
    return isMaterial ? { ...NOTHING, refusal: outcome.code } : NOTHING;
  }
  const { certificates, keys, requests, distrusted = [], findings } = outcome;
  // decode/ does not read base64 that is joined to a word, for one. Its change must not pass for no change.
  const isEmpty = certificates.length + keys.length + requests.length + distrusted.length === 0;
  if (isEmpty && hasSign()) return { ...NOTHING, refusal: "no_material" };
  return { certificates, keys, requests, distrusted, findings: findings.map(({ code }) => code) };
}

/** decode/ also refuses values that are no material at all: a large archive, or a token that starts like DER by chance. */
function isRefusedMaterial(value: string, code: RefusalCode): boolean {
  if (code === "bad_password") return true;
  if (!mayContainMaterial(value)) return false;
  const mayBeToken = formOf(value).content === "binary" && !value.startsWith("MII");
  return code !== "malformed" || !mayBeToken;
}
