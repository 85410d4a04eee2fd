import * as z from "zod";
import { MIB } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { caFile, text, timeoutSeconds, url } from "../options.ts";
import { secondSecretAdvice, USUAL_TRAITS } from "../traits.ts";

/** A store's own namespace beats the environment's. */
export const namespaceOf = ({ namespace }: { namespace?: string }): string | undefined =>
  namespace ?? (process.env.VAULT_NAMESPACE?.trim() || undefined);

export const vault = defineStore({
  title: "Vault",
  options: z.strictObject({
    type: z.literal("vault"),
    url,
    mount: text.default("secret"),
    namespace: text.optional(),
    token: text.optional().describe("A reference, such as env:VAULT_TOKEN."),
    role: text.optional().describe("Log in with the pod's service account, as this role."),
    authMount: text.default("kubernetes").describe("Where the Kubernetes auth method is mounted."),
    jwtFile: text.optional().describe("The service account token to log in with, if not the pod's usual one."),
    endpoint: url.optional(),
    caFile,
    create: z.boolean().default(true),
    timeoutSeconds,
  }),
  traits: {
    ...USUAL_TRAITS,
    inPlaceAdvice: secondSecretAdvice("Vault"),
    valueType: "fields",
    hasRacingMarks: true,
    sourceVersions: "ascending",
    removal: "destroyed",
    maxBytes: MIB,
    name: { pattern: /^[^/]*[^/.](\/[^/]*[^/.])*$/, rule: "a path with no part that is empty or ends in a dot" },
  },
  pathOptions: ["caFile", "jwtFile"],
  tokensIn: ({ token }) => (token ? [{ option: "token", reference: token }] : []),
  backendId: (options) =>
    JSON.stringify([options.type, options.endpoint, options.url, options.mount, namespaceOf(options)]),
});

export type VaultOptions = z.infer<typeof vault.options>;
