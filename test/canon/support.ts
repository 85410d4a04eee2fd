import { canonicalize } from "../../src/canon/canonical.ts";
import { decode } from "../../src/decode/decode.ts";

export const materialOf = (...texts) =>
  decode(texts.map((text, index) => ({ name: `file-${index}`, bytes: Buffer.from(text) })));

export const canonicalOf = async (text, options = {}) =>
  canonicalize(await materialOf(text), { kind: "certificate", now: Date.now(), ...options });

/** Makes the pair again until the first has the lower hash, so that a choice by hash alone takes the first. */
export function withLowerHashFirst(makePair) {
  for (;;) {
    const [first, second] = makePair();
    if (first.sha256 < second.sha256) return [first, second];
  }
}

export const hashes = (certificates) => certificates.map(({ sha256 }) => sha256);
