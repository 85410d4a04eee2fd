import { createHmac, hash, timingSafeEqual } from "node:crypto";

/** Hashes first, so that the time taken shows neither content nor length. */
export const isSameSecret = (a: string, b: string): boolean =>
  timingSafeEqual(hash("sha256", a, "buffer"), hash("sha256", b, "buffer"));

/** A Standard Webhooks signature; undefined if the secret contains no key. */
export function standardSignature(secret: string, id: string, timestamp: string, body: Buffer): string | undefined {
  const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
  if (!key.length) return undefined;
  return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64")}`;
}
