import * as z from "zod";
import { keys, mostSubjectCharacters } from "../../consumers/limits.ts";
import { MIB } from "../../model/limits.ts";
import { azure } from "../azure/definition.ts";
import { defineStore } from "../definition.ts";
import { USUAL_TRAITS } from "../traits.ts";

export const azureCertificates = defineStore({
  title: "azure-certificates",
  options: azure.options.extend({ type: z.literal("azure-certificates") }),
  traits: {
    ...USUAL_TRAITS,
    valueType: "certificate",
    hasCompareAndSwap: false,
    caseInsensitive: true,
    removal: "disabled",
    maxBytes: MIB,
    importLimits: {
      rules: [keys([2048, 3072, 4096], ["P-256", "P-384", "P-521", "secp256k1"]), mostSubjectCharacters(200)],
    },
    name: azure.traits.name,
    respell: azure.traits.respell,
  },
  pathOptions: ["caFile"],
  backendId: (options) => JSON.stringify([options.type, options.endpoint, options.url]),
});

export type AzureCertificatesOptions = z.infer<typeof azureCertificates.options>;
