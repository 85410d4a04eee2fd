import * as z from "zod";
import { rulesOf } from "../../consumers/profiles.ts";
import { MIB } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { creating, grpcAddress, tags, text, timeoutSeconds } from "../options.ts";
import { USUAL_TRAITS } from "../traits.ts";

export const gcpCertificates = defineStore({
  title: "gcp-certificates",
  options: z.strictObject({
    type: z.literal("gcp-certificates"),
    project: text,
    location: text.default("global").describe("A region, for regional load balancers."),
    endpoint: grpcAddress.optional(),
    create: creating({ tags: tags.optional(), scope: z.enum(["DEFAULT", "EDGE_CACHE", "ALL_REGIONS"]).optional() }),
    timeoutSeconds,
  }),
  traits: {
    ...USUAL_TRAITS,
    valueType: "certificate",
    hasCompareAndSwap: false,
    maxBytes: MIB,
    importLimits: { rules: rulesOf("google-certificate-manager") },
    name: { pattern: /^[a-z0-9-]{1,63}$/, rule: "up to 63 lower-case letters, digits and -" },
    respell: (match) => match.toLowerCase().replace(/[^a-z0-9-]/gu, "-"),
  },
  backendId: ({ type, endpoint, project, location }) => JSON.stringify([type, endpoint, project, location]),
});

export type GcpCertificatesOptions = z.infer<typeof gcpCertificates.options>;
