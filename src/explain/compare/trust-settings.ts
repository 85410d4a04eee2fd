// OpenSSL's TRUSTED CERTIFICATE carries, after the signed bytes, what a certificate is trusted or rejected for.
import type { Sides } from "../plan/attributes.ts";
import { type Contents, textOf } from "../values/decoded.ts";
import { blocksOf } from "../values/pem-blocks.ts";
import { exclusive } from "./rotation.ts";

const isDistrusted = ({ findings }: Contents) => findings.includes("distrust_dropped");

function settingsIn(side: Contents): { subject: string; base64: string }[] {
  return blocksOf(textOf(side)).flatMap(({ label, base64 }) => {
    if (label !== "TRUSTED CERTIFICATE") return [];
    const bytes = Buffer.from(base64, "base64");
    const owner = side.certificates.find(({ der }) => bytes.length > der.length && bytes.indexOf(der) === 0);
    return owner ? { subject: owner.subject, base64 } : [];
  });
}

/** Empty when every certificate keeps its settings. */
export function describeTrust({ before, after }: Sides<Contents>): string[] {
  const changed = exclusive(settingsIn(before), settingsIn(after), ({ base64 }) => base64);
  const subjects = new Set([...changed.before, ...changed.after].map(({ subject }) => subject));
  const details = [...subjects].map((subject) => `OpenSSL's trust settings for "${subject}" change`);
  if (isDistrusted(before) === isDistrusted(after)) return details;
  return [...details, `a mark of distrust is ${isDistrusted(after) ? "added" : "removed"}`];
}
