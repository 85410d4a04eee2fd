import * as z from "zod";
import { LIMITS } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { caFile, text, timeoutSeconds, url } from "../options.ts";
import { USUAL_TRAITS } from "../traits.ts";
import { isLoopback } from "../transport/endpoint.ts";

function whyUnusable(address: string): string | undefined {
  const { protocol, username, password, search, hash } = new URL(address);
  if (protocol === "http:" && !isLoopback(address)) return "plain http is for loopback only, so use https";
  if (username || password) return "it must not contain a password. Put an Authorization header in `headers`";
  return search || hash ? "it must end with a path. Put a query after the path in `from`" : undefined;
}

export const https = defineStore({
  title: "HTTPS",
  options: z.strictObject({
    type: z.literal("https"),
    url: url
      .superRefine((address, context) => {
        const message = URL.canParse(address) && whyUnusable(address);
        if (message) context.addIssue({ code: "custom", message });
      })
      .describe("STORE:PATH is a GET below this address."),
    caFile,
    headers: z
      .record(z.string().regex(/^[\w-]+$/, "expected the name of a header, such as X-Vault-Token"), text)
      .optional()
      .describe("Each value is a reference, such as env:VAULT_TOKEN."),
    timeoutSeconds,
  }),
  traits: {
    ...USUAL_TRAITS,
    isSourceOnly: true,
    maxBytes: LIMITS.fileBytes,
    name: {
      // A server may decode %2e and %2f before it resolves the path.
      pattern: /^(?!(.*(\/|%2f))?(\.|%2e){2}(\/|%2f|\?| *$))[^\\\p{Cc}]{0,2000}$/iu,
      rule: "a path below the store's `url`, with no .. in it",
    },
  },
  pathOptions: ["caFile"],
  tokensIn: ({ headers = {} }) =>
    Object.entries(headers).map(([name, reference]) => ({ option: `headers.${name}`, reference })),
  backendId: ({ type, url }) => JSON.stringify([type, url]),
});

export type HttpsOptions = z.infer<typeof https.options>;
