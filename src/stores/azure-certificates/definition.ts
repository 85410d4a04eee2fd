import * as z from "zod";
import { MIB } from "../../model/limits.ts";
import { azure } from "../azure/definition.ts";
import { defineStore } from "../definition.ts";
import { USUAL_TRAITS } from "../traits.ts";

export const azureCertificates = defineStore({
  title: "azure-certificates",
  options: azure.options.extend({ type: z.literal("azure-certificates") }),
  traits: {
    ...USUAL_TRAITS,
    holds: "certificate",
    hasCompareAndSwap: false,
    caseInsensitive: true,
    maxBytes: MIB,
    importLimits: { keys: ["RSA 2048", "RSA 3072", "RSA 4096", "EC P-256", "EC P-384", "EC P-521", "EC secp256k1"] },
    name: azure.traits.name,
    respell: azure.traits.respell,
  },
  pathOptions: ["caFile"],
  backendId: (options) => JSON.stringify([options.type, options.endpoint, options.url]),
});

export type AzureCertificatesOptions = z.infer<typeof azureCertificates.options>;
