import type { FormatDefinition } from "./format.ts";
import { fitsBundle } from "./parts.ts";
import { writeTruststore } from "./pkcs12-writer.ts";

declare module "./format.ts" {
  interface FormatNames {
    truststore: true;
  }
}

export const truststore: FormatDefinition = {
  container: "pkcs12",
  isBinary: true,
  isOrdered: false,
  contentType: "application/x-pkcs12",
  options: ["password", "encryption"],
  fileName: "truststore.p12",
  bundle: {
    render: ({ certificates }, { password = "", encryption = "3des", aliasesOf }) =>
      writeTruststore(certificates, { password, encryption }, aliasesOf),
    fits: fitsBundle,
  },
};
