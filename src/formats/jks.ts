import type { FormatDefinition } from "./format.ts";
import { keyEntry, trustedEntry, writeJks } from "./jks-writer.ts";
import { fitsBundle, hashAsAlias, requireKey } from "./parts.ts";

declare module "./format.ts" {
  interface FormatNames {
    jks: true;
  }
}

const DEFAULT_ALIAS = "certificate";

export const jks: FormatDefinition = {
  container: "jks",
  isBinary: true,
  isOrdered: false,
  contentType: "application/x-java-keystore",
  options: ["password", "alias"],
  keyNeedsPassword: true,
  defaultAlias: DEFAULT_ALIAS,
  fileName: "keystore.jks",
  certificate: {
    parts: { leaf: true, chain: true, key: true },
    render(set, { alias = DEFAULT_ALIAS, password = "", includeRoot }) {
      const { pkcs8 } = requireKey(set, "jks");
      return writeJks([keyEntry(alias, pkcs8, password, set.leaf, set.chain(includeRoot))], password);
    },
    // A keystore without a key is a truststore, and whoever can read it must not be handed one.
    fits: ({ leaf, hasKey }) => leaf !== undefined && hasKey,
  },
  bundle: {
    render({ certificates }, { password = "", aliasesOf = hashAsAlias }) {
      const entries = certificates.flatMap((one) =>
        aliasesOf(one, certificates).map((alias) => trustedEntry(alias, one)),
      );
      return writeJks(entries, password);
    },
    fits: fitsBundle,
  },
};
