import { decode } from "../../decode/decode.ts";
import type { RefusalCode } from "../../model/codes.ts";
import { Refusal } from "../../model/errors.ts";
import type { FindingCode } from "../../model/findings.ts";
import type { Material } from "../../model/material.ts";
import type { Attribute, Sides } from "../plan/attributes.ts";
import { memoized } from "../collections.ts";
import { isObject } from "../plan/plan.ts";
import { isEncodedBinary, isPasswordName, mayHoldMaterial, stringsIn, unwrapped } from "./encoding.ts";

/** What the values on one side of an attribute hold. */
export interface Contents extends Pick<Material, "certificates" | "keys" | "requests"> {
  values: string[];
  findings: FindingCode[];
  /** Why they could not be read. */
  refusal?: RefusalCode;
}

export interface Reading extends Sides<Contents> {
  attribute: Attribute;
}

const MOST_PASSWORDS = 12;

const withoutMaterial = (values: string[]): Contents => ({
  values,
  findings: [],
  certificates: [],
  keys: [],
  requests: [],
});

export const holdsMaterial = ({ certificates, keys, requests, refusal }: Contents): boolean =>
  certificates.length + keys.length + requests.length > 0 || refusal !== undefined;

/** The items of a list are separate texts, whether or not each ends its last line. */
const onNewLine = (text: string, item: string) => (text && !/[\r\n]/.test(text.slice(-1)) ? `${text}\n` : text) + item;

export const textOf = ({ values }: Contents): string => values.map(unwrapped).reduce(onNewLine, "");

/** Decodes both sides of each. `resource` is every value of the resource, where a password may be if not right beside it. */
export async function readAttributes(attributes: Attribute[], resource: unknown): Promise<Reading[]> {
  const anywhere = likeliest(passwordsIn(resource));
  const passwordsFor = memoized((parents: Record<string, unknown>[]) => {
    const beside = stringsIn(parents.flatMap(Object.values).filter((each) => typeof each === "string"));
    return likeliest([...passwordsIn(parents), ...anywhere, ...beside]);
  });
  const read = ({ parents, ...values }: Attribute, side: keyof Sides<unknown>) =>
    values[side].some(mayHoldMaterial)
      ? readValues(values[side], passwordsFor(parents[side]))
      : withoutMaterial(values[side]);

  const readings: Reading[] = [];
  for (const attribute of attributes) {
    readings.push({ attribute, before: await read(attribute, "before"), after: await read(attribute, "after") });
  }
  return readings;
}

const likeliest = (passwords: string[]) =>
  [...new Set(passwords)].filter((each) => !mayHoldMaterial(each)).slice(0, MOST_PASSWORDS);

export function passwordsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(passwordsIn);
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) => (isPasswordName(key) ? stringsIn(inner) : passwordsIn(inner)));
}

async function readValues(values: string[], passwords: string[]): Promise<Contents> {
  const files = values.filter(mayHoldMaterial).map((value) => ({
    name: "value",
    bytes: isEncodedBinary(value) ? Buffer.from(value, "base64") : Buffer.from(unwrapped(value)),
  }));
  try {
    const { certificates, keys, requests, findings } = await decode(files, { passwords });
    return { values, certificates, keys, requests, findings: findings.map(({ code }) => code) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // One random token in a few hundred starts like DER. It is no damaged certificate.
    const isChance =
      error.code === "malformed" && values.every((value) => isEncodedBinary(value) && !/^MII/.test(value));
    return { ...withoutMaterial(values), refusal: isChance ? undefined : error.code };
  }
}
