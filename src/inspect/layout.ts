import type { Form } from "../decode/context.ts";
import type { DecodeReport } from "../decode/decode.ts";
import { toText } from "../decode/text/charset.ts";
import { Refusal } from "../model/errors.ts";
import type { Layout } from "../model/layout.ts";

const OTHER: Layout = { container: "other", isBase64: false };

/** The layout of a value that is no JSON object. If its parts are laid out in different ways, that is `other`. */
export function layoutOf({ forms }: DecodeReport): Layout {
  const [first = OTHER, ...others] = forms.map(layoutOfPart);
  const isUniform = others.every(
    ({ container, isBase64 }) => container === first.container && isBase64 === first.isBase64,
  );
  return isUniform ? first : OTHER;
}

function layoutOfPart(nested: readonly Form[]): Layout {
  const isBase64 = nested[0] === "base64";
  const [outer, inner] = isBase64 ? nested.slice(1) : nested;
  if (outer === "pem" || outer === "jks") return { container: outer, isBase64 };
  if (outer !== "der") return OTHER;
  if (inner === undefined) return { container: "der", isBase64 };
  return inner === "pkcs12" || inner === "pkcs7" ? { container: inner, isBase64 } : OTHER;
}

export function jsonLayoutOf({ forms, outcome }: DecodeReport): Layout {
  const hasPlainPem = forms.some((nested) => nested.includes("pem") && !nested.includes("base64"));
  return { container: "json", isBase64: !hasPlainPem && !(outcome instanceof Refusal) };
}

/** Whether PEM has its private key before its first certificate, as Postfix needs it. */
export function isKeyFirst(pem: Buffer): boolean {
  const { text } = toText(pem);
  const key = text.lastIndexOf("PRIVATE KEY-");
  return key >= 0 && key < text.indexOf("CERTIFICATE-");
}
