// certcanon reads values that a consumer may not, so the same material is not always as good as before.
import type { Sides } from "../collections.ts";
import { type DecodedValues, describeForm, textOf } from "../values/decoded.ts";
import { formOf } from "../values/encoding.ts";
import { brokenLineBreaks } from "../values/pem-blocks.ts";

const isEncrypted = ({ findings }: DecodedValues): boolean => findings.includes("key_decrypted");

const hasBrokenLines = (side: DecodedValues): boolean => brokenLineBreaks(textOf(side)) !== undefined;

function hasLeafAfterCa({ certificates, values }: DecodedValues): boolean {
  // The reader of a PFX, an archive or XML does not go by order.
  const isOrdered = values.every((value) => !["binary", "archive", "XML"].includes(formOf(value).content));
  return isOrdered && certificates.findIndex(({ isCa }) => !isCa) > 0;
}

/** The ways in which the new value may fail where the old one worked. */
export function warningsOn({ before, after }: Sides<DecodedValues>): string[] {
  if (before.values.length === 0 || after.values.length === 0) return [];
  const warnings: string[] = [];
  if (hasLeafAfterCa(after) && !hasLeafAfterCa(before)) {
    warnings.push("the leaf is no longer first, and servers take the first certificate for their own");
  }
  if (hasBrokenLines(after) && !hasBrokenLines(before)) {
    warnings.push("the line breaks are broken, and most readers of PEM refuse that");
  }
  const keepsKey = before.keys.length > 0 && after.keys.length > 0;
  if (keepsKey && isEncrypted(before) && !isEncrypted(after)) warnings.push("the key is no longer encrypted");
  if (keepsKey && !isEncrypted(before) && isEncrypted(after)) {
    warnings.push("the key is now encrypted, so its reader needs the password");
  }
  if (describeForm(before) !== describeForm(after)) {
    warnings.push("the value has another form, which its reader may not take");
  }
  return warnings.map((warning) => `warning: ${warning}`);
}
