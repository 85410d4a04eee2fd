// Finds the keys in one value for `scan --key`. A sync passes over what is commented out or in a form that it does not
// publish, but whoever reads the value can still use such a key.
import { isUtf8 } from "node:buffer";
import { createPublicKey, type JsonWebKey } from "node:crypto";
import { valuesIn } from "../inspect/survey.ts";
import { inspectValue, type ValueFacts } from "../inspect/value.ts";
import type { Content } from "../model/fields.ts";
import type { FindingCode } from "../model/findings.ts";
import type { Material } from "../model/material.ts";
import { sha256 } from "../model/text.ts";

export interface Traces {
  materials: Material[];
  /** The hashes of the private keys in OpenSSH's form, or as JWKs. */
  otherKeys: string[];
  /** Completes "it contains …", for a part that may hide a key. */
  hidden?: string;
  isLocked: boolean;
}

const COMMENT_MARKS =
  /^[ \t]*(?:(?:[#;!>*]+|\/\/(?=[ \t])|--(?=[ \t])|REM\b)[ \t]*)+|<!--|-->|(?<!\S)\/\*|\*\/|[ \t](?:#|\/\/)[ \t]/gm;
const OPENSSH_KEY = /BEGIN OPENSSH PRIVATE KEY-----([^-]+)/g;
const FLAT_JSON_OBJECT = /\{[^{}]*\}/g;
/** In hex: a zlib stream, as git keeps each object in, and git's pack file. */
const GIT_DATA = /^(78(01|9c|da)|5041434b000000)/;
const FEWEST_DAMAGED_BYTES = 200;
const HIDING: Partial<Record<FindingCode, string>> = {
  archive_skipped: "an archive that is no zip, tar or gzip",
  key_skipped: "a private key or encrypted text in a form that is not read",
  material_skipped: "a part of a certificate or key that cannot be read",
};

export async function findTraces(content: Content, passwords: string[]): Promise<Traces> {
  const traces: Traces = { materials: [], otherKeys: [], isLocked: false };
  const values = valuesIn(content);
  // A careless script can store a key as the name of a field. A JSON Pointer spells a slash as ~1.
  const names = values.flatMap(({ field = "" }) => (field.includes("-----BEGIN") ? field.replaceAll("~1", "/") : []));
  // The members of a JWK may be the secret's own fields.
  traces.otherKeys.push(...jwksIn(Buffer.isBuffer(content) ? `${content}` : jsonOf(values)));

  for (const bytes of [...values.map(({ bytes }) => bytes), ...names.map((name) => Buffer.from(name))]) {
    const text = bytes.toString("latin1");
    if (!isUtf8(bytes) && GIT_DATA.test(bytes.toString("hex", 0, 8)))
      traces.hidden ??= "compressed data, such as git's";
    const uncommented = text.replace(COMMENT_MARKS, "");
    const otherKeys = [...opensshKeysIn(uncommented), ...jwksIn(uncommented)];
    traces.otherKeys.push(...otherKeys);
    const spellings =
      uncommented === text || text.includes("\0") ? [bytes] : [bytes, Buffer.from(uncommented, "latin1")];
    let hidden: string | undefined;
    for (const spelling of spellings) {
      const facts = await inspectValue(spelling, passwords);
      if (!facts) continue;
      traces.materials.push(facts.material);
      traces.isLocked ||= facts.refusal === "bad_password";
      // A block that comment marks make look damaged is whole without them.
      const hasMaterial = facts.material.keys.length + facts.material.certificates.length > 0;
      hidden = whatHides(facts, text, otherKeys.length > 0) ?? (hasMaterial ? undefined : hidden);
    }
    traces.hidden ??= hidden;
  }
  return traces;
}

const jsonOf = (values: ReturnType<typeof valuesIn>): string =>
  JSON.stringify(Object.fromEntries(values.map(({ field, bytes }) => [field, `${bytes}`])));

function whatHides({ material, refusal, layout }: ValueFacts, text: string, hasOtherKeys: boolean): string | undefined {
  if (refusal === "too_large" || refusal === "unsupported") return `something that is not read (${refusal})`;
  // A random token may start as DER does, and is then reported as damaged too.
  const isBinary = !["pem", "json", "other"].includes(layout.container) && text.length >= FEWEST_DAMAGED_BYTES;
  if (refusal === "malformed" && (isBinary || text.includes("-----BEGIN"))) return "damaged material";
  const findings = material.findings.filter(({ code }) => !(hasOtherKeys && code === "key_skipped"));
  return findings.map(({ code }) => HIDING[code]).find(Boolean);
}

function hashOf(jwk: () => JsonWebKey): string[] {
  try {
    return [sha256(createPublicKey({ key: jwk(), format: "jwk" }).export({ type: "spki", format: "der" }))];
  } catch {
    return [];
  }
}

const jwksIn = (text: string): string[] =>
  (text.match(FLAT_JSON_OBJECT) ?? [])
    .filter((object) => object.includes('"kty"') && object.includes('"d"'))
    .flatMap((object) => hashOf(() => JSON.parse(object)));

const opensshKeysIn = (text: string): string[] =>
  [...text.matchAll(OPENSSH_KEY)].flatMap(([, body = ""]) =>
    hashOf(() => opensshPublicKey(Buffer.from(body, "base64"))),
  );

/** The public key comes first, and is in the clear even if the private one has a passphrase (OpenSSH's PROTOCOL.key). */
function opensshPublicKey(file: Buffer): JsonWebKey {
  let offset = "openssh-key-v1\0".length;
  function nextString(): Buffer {
    const start = offset + 4;
    offset = start + file.readUInt32BE(offset);
    return file.subarray(start, offset);
  }
  const nextNumber = () => {
    const bytes = nextString();
    return bytes.subarray(bytes[0] === 0 ? 1 : 0).toString("base64url");
  };
  for (const _ of ["cipher", "kdf", "kdf options"]) nextString();
  // The number of keys, and the length of the first.
  offset += 8;

  const type = `${nextString()}`;
  if (type === "ssh-rsa") return { kty: "RSA", e: nextNumber(), n: nextNumber() };
  if (type === "ssh-ed25519") return { kty: "OKP", crv: "Ed25519", x: nextString().toString("base64url") };
  const crv = `${nextString()}`.replace("nistp", "P-");
  const point = nextString().subarray(1);
  const [x, y] = [point.subarray(0, point.length / 2), point.subarray(point.length / 2)];
  return { kty: "EC", crv, x: x.toString("base64url"), y: y.toString("base64url") };
}
