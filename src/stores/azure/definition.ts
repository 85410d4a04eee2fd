import { isIP } from "node:net";
import * as z from "zod";
import { textAt } from "../../model/json.ts";
import { defineStore } from "../definition.ts";
import { caFile, creating, tags, timeoutSeconds, url } from "../options.ts";
import type { SecretEvent } from "../secret-event.ts";
import { secondSecretAdvice, USUAL_TRAITS } from "../traits.ts";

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
    hasRacingMarks: true,
    replacesMarksTogether: true,
    name: { pattern: /^[A-Za-z0-9-]{1,127}$/, rule: "up to 127 letters, digits and -" },
    respell: (match) => match.replace(/[^A-Za-z0-9-]/gu, "-"),
  },
  pathOptions: ["caFile"],
  backendId: (options) => JSON.stringify([options.type, options.endpoint, options.url]),
  events: { webhook: "eventgrid", read: (json, options) => keyVaultEvents(json, options.url) },
});

export type AzureOptions = z.infer<typeof azure.options>;

const NEW_VERSION = /^Microsoft\.KeyVault\.(Secret|Certificate)NewVersionCreated$/;

/** The changes in the vault at `url`. Event Grid's own schema is an array, while CloudEvents may be one object. */
function keyVaultEvents(json: unknown, url: string): SecretEvent[] {
  return [json].flat().flatMap((event): SecretEvent[] => {
    const type = textAt(event, "eventType") ?? textAt(event, "type") ?? "";
    const name = textAt(event, "data", "ObjectName") ?? textAt(event, "subject");
    const topic = textAt(event, "topic") ?? textAt(event, "source");
    const vault = textAt(event, "data", "VaultName") ?? topic?.split("/").at(-1);
    if (!name || !NEW_VERSION.test(type) || !isVault(url, vault)) return [];
    return [{ names: [name], version: textAt(event, "data", "Version"), exists: true }];
  });
}

function isVault(url: string, vault: string | undefined): boolean {
  const { hostname } = new URL(url);
  // An emulator's address contains no vault name.
  return hostname.split(".")[0] === vault?.toLowerCase() || hostname === "localhost" || isIP(hostname) !== 0;
}
