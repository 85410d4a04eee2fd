import type { FormatDefinition } from "./format.ts";
import { certificatesPem, keyPem, requireKey } from "./parts.ts";

declare module "./format.ts" {
  interface FormatNames {
    json: true;
  }
}

export const json: FormatDefinition = {
  container: "json",
  isBinary: false,
  isOrdered: true,
  contentType: "application/json",
  options: [],
  fileName: "certificate.json",
  certificate: {
    parts: { leaf: true, chain: true, key: true },
    worksWithoutKey: true,
    render(set, options) {
      const value = {
        certificate: certificatesPem([set.leaf]),
        chain: certificatesPem(set.chain(options.includeRoot)),
        private_key: (set.key ?? set.unreadKey) && keyPem(requireKey(set, "json"), options),
      };
      return Buffer.from(JSON.stringify(value));
    },
    fits: ({ leaf }) => leaf !== undefined,
  },
};
