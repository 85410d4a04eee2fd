import * as z from "zod";
import { defineStore } from "../definition.ts";
import { caFile, creating, tags, timeoutSeconds, url } from "../options.ts";
import { secondSecretAdvice, USUAL_TRAITS } from "../traits.ts";
import { keyVaultEvents } from "./events.ts";

export const azure = defineStore({
  title: "azure",
  options: z.strictObject({
    type: z.literal("azure"),
    url,
    endpoint: url.optional(),
    caFile,
    create: creating({ tags: tags.optional() }),
    timeoutSeconds,
  }),
  traits: {
    ...USUAL_TRAITS,
    inPlaceAdvice: secondSecretAdvice("Key Vault"),
    hasCompareAndSwap: false,
    caseInsensitive: true,
    removal: "disabled",
    maxBytes: 25_600,
    name: { pattern: /^[A-Za-z0-9-]{1,127}$/, rule: "up to 127 letters, digits and -" },
    respell: (match) => match.replace(/[^A-Za-z0-9-]/gu, "-"),
  },
  pathOptions: ["caFile"],
  backendId: (options) => JSON.stringify([options.type, options.endpoint, options.url]),
  events: { webhook: "eventgrid", read: (json, options) => keyVaultEvents(json, options.url) },
});

export type AzureOptions = z.infer<typeof azure.options>;
