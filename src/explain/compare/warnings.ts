// certcanon reads values that a consumer may not, so the same material is not always as good as before.
import type { Sides } from "../plan/attributes.ts";
import { type Contents, textOf } from "../values/decoded.ts";
import { formOf } from "./cosmetic.ts";
import { brokenLineBreaks } from "../values/pem-blocks.ts";
import { isEncodedBinary } from "../values/encoding.ts";

const isEncrypted = ({ findings }: Contents) => findings.includes("key_decrypted");

const buriesLeaf = ({ certificates, values }: Contents) =>
  !values.some(isEncodedBinary) && certificates.findIndex(({ isCa }) => !isCa) > 0;

/** The ways in which the new value may fail where the old one worked. */
export function warningsOn({ before, after }: Sides<Contents>): string[] {
  if (before.values.length === 0 || after.values.length === 0) return [];
  const becomes = (test: (side: Contents) => unknown) => !test(before) && Boolean(test(after));
  const keepsKey = before.keys.length > 0 && after.keys.length > 0;
  const warnings = {
    "the leaf is no longer first, and servers take the first certificate for their own": becomes(buriesLeaf),
    "the line breaks are broken, and most readers of PEM refuse that": becomes((side) =>
      brokenLineBreaks(textOf(side)),
    ),
    "the key is no longer encrypted": keepsKey && becomes((side) => !isEncrypted(side)),
    "the key is now encrypted, so its reader needs the password": keepsKey && becomes(isEncrypted),
    "the value has another form, which its reader may not take": formOf(before) !== formOf(after),
  };
  return Object.entries(warnings).flatMap(([warning, applies]) => (applies ? `warning: ${warning}` : []));
}
