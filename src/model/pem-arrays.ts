// A JSON secret may keep certificates as an array with one in each element, as Vault's PKI does with `ca_chain`.
import { type Field, parseElements } from "./fields.ts";

/** The elements as one text, which `asPemArray` splits again. Undefined for any field but an array of strings. */
export function joinedElements({ json = "" }: Field): Buffer | undefined {
  const elements = parseElements(json);
  const all = [...(elements?.values() ?? [])];
  return elements && all.every((one) => one.json?.startsWith('"'))
    ? Buffer.concat(all.map(({ bytes }) => bytes))
    : undefined;
}

export function asPemArray(pem: Buffer): Field {
  const json = JSON.stringify(
    pem
      .toString()
      .split(/(?=-----BEGIN )/)
      .filter(Boolean),
  );
  return { bytes: Buffer.from(json), json };
}
