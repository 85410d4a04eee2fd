// Tells a stored value that is ours to replace from one that somebody put there for another purpose.
// Each reason completes "it holds …".
import { isSelfSigned } from "../canon/certificates.ts";
import type { Destination, Sync } from "../config/sync.ts";
import { MATERIAL_LABEL } from "../decode/text/pem.ts";
import type { Content } from "../model/fields.ts";
import type { Material } from "../model/material.ts";
import { listed } from "../model/text.ts";
import { fieldsOf, JSON_KEYS, storesBinary } from "./content.ts";
import type { Examination, Held } from "./held.ts";

const RAW_PFX = "a binary PFX";
const BASE64_PFX = "a PFX in base64";

export function whyForeignFields({ slots, sharesSecret }: Destination, content?: Content): string | undefined {
  const fields = fieldsOf(content);
  if (!fields) return "something that is not a JSON object in UTF-8, so it has no fields";
  const others = [...fields.keys()].filter((key) => !slots.some(({ field }) => field === key));
  return others.length && !sharesSecret ? otherKeys(others) : undefined;
}

export function whyForeignValue(bytes: Buffer, held: Held, { sync, destination }: Examination): string | undefined {
  const { slot, material, refusal } = held;
  const text = bytes.toString("latin1").replaceAll("\0", "").trim();
  const keys = jsonKeysOf(bytes, text);
  const others = keys?.filter((key) => !JSON_KEYS.includes(key)) ?? [];
  if (others.length) return otherKeys(others);

  const layout = layoutOf(bytes, text, keys !== undefined, held);
  const pfx = storesBinary(destination, slot) ? RAW_PFX : BASE64_PFX;
  const wanted = slot.format === "json" ? "JSON" : slot.format === "pfx" ? pfx : "PEM";
  if (refusal && (refusal !== "malformed" || isPfx(bytes))) return `${layout} that cannot be opened`;
  if (!refusal && !contentsOf(material)) return "no certificate material";
  if (layout !== wanted) return `${layout} rather than ${wanted}`;
  return refusal || fitsFormat(held, sync) ? undefined : `${contentsOf(material)} rather than format ${slot.format}`;
}

/** A curve's parameters say nothing that its key does not. */
export function extrasOf(bytes: Buffer, { findings }: Material): string[] {
  const blocks = bytes.toString("latin1").matchAll(/^-----BEGIN ([A-Z0-9 ]{1,40})-----\s+[A-Za-z0-9+/]{40}/gm);
  const labels = [...blocks].map(([, label]) => label as string);
  const others = labels.filter((label) => !MATERIAL_LABEL.test(label) && label !== "EC PARAMETERS");
  const isDistrusted = findings.some(({ code }) => code === "distrust_dropped");
  return [...new Set(others.map((label) => `a block of ${label}`)), ...(isDistrusted ? ["a mark of distrust"] : [])];
}

const otherKeys = (keys: string[]): string => `other keys (${listed(keys)}), which \`fields\` would leave alone`;

/** Also of format `json` once it is cut short or has had line breaks pasted into it. */
function jsonKeysOf(bytes: Buffer, text: string): string[] | undefined {
  const fields = fieldsOf(bytes);
  if (fields) return [...fields.keys()];
  if (!/^\{\s*"certificate"/.test(text)) return undefined;
  return [...text.matchAll(/[{,]\s*"([^"]{0,80})"\s*:/g)].map(([, key]) => key as string);
}

/** Readers decode what they expect, so the same material in another layout breaks them. */
function layoutOf(bytes: Buffer, text: string, isJson: boolean, held: Held): string {
  if (isJson) return held.refusal || text.includes("-----BEGIN") ? "JSON" : "JSON with base64 values";
  if (isPfx(bytes)) return text.startsWith("M") ? BASE64_PFX : RAW_PFX;
  return isPem(text, held) ? "PEM" : "material in another encoding";
}

export function isPfx(bytes: Buffer): boolean {
  const head = bytes.subarray(0, 16);
  const starts = [head, Buffer.from(head.toString("latin1"), "base64")];
  return starts.some((start) => /^30(80|82....|83......)020103/.test(start.toString("hex")));
}

function isPem(text: string, { material, inPlace }: Held): boolean {
  if (/^(\{|\[\s*["{]|"|PK\p{Cc})/u.test(text)) return false;
  if (!material.findings.some(({ code }) => code === "unpacked")) {
    return text.includes("-----BEGIN") || "-----BEGIN".startsWith(text);
  }
  // A PKCS#7 block is unpacked in place. A YAML document, whose blocks are indented or quoted, holds more than they.
  return inPlace && /^\S{0,3}-----BEGIN /m.test(text);
}

function fitsFormat({ slot, material, leaf, hasKey, inPlace }: Held, sync: Sync): boolean {
  const { certificates, requests } = material;
  switch (slot.format) {
    case "csr":
      return requests.length > 0 && !certificates.length;
    case "private_key":
      return hasKey && !certificates.length;
    case "bundle":
      return certificates.length > 0 && !hasKey;
    case "chain": {
      const onlyCas = certificates.every((one) => one.isCa || (one.isVersion1 && isSelfSigned(one)));
      const isTrustBundle = certificates.length > 1 && certificates.every(isSelfSigned);
      return certificates.length > 0 && onlyCas && !isTrustBundle && !hasKey;
    }
    case "certificate": {
      // Taking the issuers out of a body is safe only when this sync also writes them somewhere.
      const splitsChain = sync.to.some(({ slots }) => slots.some(({ format }) => format === "chain"));
      const hasIssuers = certificates.some(({ isCa, sha256 }) => isCa && sha256 !== leaf?.sha256);
      return leaf !== undefined && (splitsChain || !hasIssuers);
    }
    case "combined":
      // Whoever may read a public certificate is not handed its key.
      return leaf !== undefined && (hasKey || inPlace);
    default:
      return leaf !== undefined;
  }
}

function contentsOf({ certificates, keys, requests }: Material): string {
  return [
    certificates.some(({ isCa }) => !isCa) && "a leaf",
    certificates.some(({ isCa }) => isCa) && "CA certificates",
    keys.length && "a private key",
    requests.length && "a request",
  ]
    .filter(Boolean)
    .join(" and ");
}
