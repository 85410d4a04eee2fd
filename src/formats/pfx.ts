import type { FormatDefinition } from "./format.ts";
import { leafAndChain, requireKey } from "./parts.ts";
import { writePfx } from "./pkcs12-writer.ts";

declare module "./format.ts" {
  interface FormatNames {
    pfx: true;
  }
}

export const pfx: FormatDefinition = {
  container: "pkcs12",
  isBinary: true,
  isOrdered: false,
  contentType: "application/x-pkcs12",
  options: ["password", "encryption", "alias"],
  fileName: "certificate.pfx",
  certificate: {
    parts: { leaf: true, chain: true, key: true },
    render: (set, options) =>
      writePfx({
        certificates: leafAndChain(set, options).map(({ der }) => der),
        pkcs8: requireKey(set, "pfx").pkcs8,
        password: options.password ?? "",
        encryption: options.encryption ?? "3des",
        alias: options.alias,
      }),
    fits: ({ leaf }) => leaf !== undefined,
  },
};
