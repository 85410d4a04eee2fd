import { decode } from "../decode/decode.ts";
import { MATERIAL_LABEL } from "../decode/text/pem.ts";
import type { RefusalCode } from "../model/codes.ts";
import { Refusal } from "../model/errors.ts";
import { fieldsOf, fieldValue, isBlank, JSON_KEYS } from "../model/fields.ts";
import type { Layout } from "../model/layout.ts";
import type { Material, SourceFile } from "../model/material.ts";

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
  /** Also when the key is locked or damaged. */
  hasKey: boolean;
  /** The one of the given passwords that opened it; undefined when none was needed. */
  password?: string;
  /** Why it could not be read whole. */
  refusal?: RefusalCode;
}

export const NO_MATERIAL: Material = { certificates: [], keys: [], requests: [], findings: [], skipped: [] };

const WHOLE_BLOCK = /-----BEGIN [A-Z0-9 ]+-----[^-]*(?:-[^-]+)*-----END [A-Z0-9 ]+-----/g;

/** Undefined for a value that is blank. The passwords are tried in their order. */
export async function inspectValue(bytes: Buffer, passwords: string[]): Promise<ValueFacts | undefined> {
  // The parts of format `json` are read in its order, so that "leaf first" does not depend on the order of the keys.
  const fields = fieldsOf(bytes);
  const isOurJson = fields && [...fields.keys()].every((key) => JSON_KEYS.includes(key));
  const parts = isOurJson ? JSON_KEYS.flatMap((key) => fieldValue(fields, key) ?? []) : [bytes];
  if (parts.every(isBlank)) return undefined;

  const files = parts.map((bytes) => ({ name: "the stored value", bytes }));
  const { material, refusal, password } = await open(files, passwords);
  const text = bytes.toString("latin1").replaceAll("\0", "").trim();
  const jsonKeys = jsonKeysOf(bytes, text);
  const isUnpacked = material.findings.some(({ code }) => code === "unpacked");
  const layout = jsonKeys
    ? { container: "json" as const, isBase64: !refusal && !text.includes("-----BEGIN") }
    : layoutOf(bytes, text, isUnpacked);
  return {
    material,
    layout,
    hasPackedBlocks: layout.container === "pem" && isUnpacked,
    jsonKeys: jsonKeys ?? [],
    foreignBlocks: foreignBlocksOf(bytes),
    hasKey: material.keys.length > 0 || (refusal !== undefined && bytes.includes("PRIVATE KEY-")),
    password,
    refusal,
  };
}

async function open(
  files: SourceFile[],
  passwords: string[],
): Promise<Pick<ValueFacts, "material" | "refusal" | "password">> {
  const attempt = (files: SourceFile[], passwords: string[]) =>
    decode(files, { passwords }).catch((error) => (error instanceof Refusal ? error : Promise.reject(error)));

  let result = await attempt(files, []);
  let password: string | undefined;
  for (const candidate of passwords) {
    if (!(result instanceof Refusal && result.code === "bad_password")) break;
    password = candidate;
    result = await attempt(files, [candidate]);
  }
  if (result instanceof Refusal && result.code === "bad_password") result = await attempt(files, passwords);
  if (!(result instanceof Refusal)) return { material: result, password };
  if (result.code !== "malformed") return { material: NO_MATERIAL, refusal: result.code };

  // The guards still protect whatever is whole in a damaged value.
  const whole: SourceFile[] = [];
  for (const { name, bytes } of files) {
    for (const block of bytes.toString("latin1").match(WHOLE_BLOCK) ?? []) {
      const file = { name, bytes: Buffer.from(block, "latin1") };
      if (!((await attempt([file], [])) instanceof Refusal)) whole.push(file);
    }
  }
  const salvaged = await attempt(whole, []);
  return { material: salvaged instanceof Refusal ? NO_MATERIAL : salvaged, refusal: result.code };
}

/** A curve's parameters say nothing that its key does not. */
function foreignBlocksOf(bytes: Buffer): string[] {
  const blocks = bytes.toString("latin1").matchAll(/^-----BEGIN ([A-Z0-9 ]{1,40})-----\s+[A-Za-z0-9+/]{40}/gm);
  const labels = [...blocks].map(([, label]) => label as string);
  return [...new Set(labels.filter((label) => !MATERIAL_LABEL.test(label) && label !== "EC PARAMETERS"))];
}

function jsonKeysOf(bytes: Buffer, text: string): string[] | undefined {
  const fields = fieldsOf(bytes);
  if (fields) return [...fields.keys()];
  if (!/^\{\s*"certificate"/.test(text)) return undefined;
  return [...text.matchAll(/[{,]\s*"([^"]{0,80})"\s*:/g)].map(([, key]) => key as string);
}

function layoutOf(bytes: Buffer, text: string, isUnpacked: boolean): Layout {
  const head = bytes.subarray(0, 16);
  const starts = [head, Buffer.from(head.toString("latin1"), "base64")];
  if (starts.some((start) => /^30(80|82....|83......)020103/.test(start.toString("hex")))) {
    return { container: "pkcs12", isBase64: text.startsWith("M") };
  }
  return { container: isPem(text, isUnpacked) ? "pem" : "other", isBase64: false };
}

function isPem(text: string, isUnpacked: boolean): boolean {
  if (/^(\{|\[\s*["{]|"|PK\p{Cc})/u.test(text)) return false;
  // A YAML document, whose blocks are indented or quoted, holds more than they.
  if (isUnpacked) return /^\S{0,3}-----BEGIN /m.test(text);
  return text.includes("-----BEGIN") || "-----BEGIN".startsWith(text);
}
