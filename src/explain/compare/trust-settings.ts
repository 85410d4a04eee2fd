// OpenSSL's TRUSTED CERTIFICATE block says, after the certificate, what that is trusted or rejected for.
// decode/ drops those settings, but to a reader that heeds them their change is real.
import { bothSides, difference, mapSides, type Sides } from "../collections.ts";
import { type DecodedValues, textOf } from "../values/decoded.ts";
import { pemBlocksIn } from "../values/pem-blocks.ts";

interface TrustSettings {
  subject: string;
  /** The certificate and its settings, in base64. */
  content: string;
}

function settingsIn(side: DecodedValues): TrustSettings[] {
  const settings: TrustSettings[] = [];
  for (const { label, der: block } of pemBlocksIn(textOf(side))) {
    if (label !== "TRUSTED CERTIFICATE") continue;
    const owner = [...side.certificates, ...(side.distrusted ?? [])].find(
      ({ der }) => block.length > der.length && block.indexOf(der) === 0,
    );
    if (owner) settings.push({ subject: owner.subject, content: block.toString("base64") });
  }
  return settings;
}

/** Empty when every certificate keeps its settings. */
export function describeTrustSettings(values: Sides<DecodedValues>): string[] {
  const changed = bothSides(difference(mapSides(values, settingsIn), ({ content }) => content));
  const subjects = new Set(changed.map(({ subject }) => subject));
  const details = [...subjects].map((subject) => `OpenSSL's trust settings for "${subject}" change`);

  const isDistrusted = mapSides(values, ({ findings }) => findings.includes("distrust_dropped"));
  if (isDistrusted.before !== isDistrusted.after) {
    details.push(`a mark of distrust is ${isDistrusted.after ? "added" : "removed"}`);
  }
  return details;
}
