import * as z from "zod";
import { defineStore } from "../definition.ts";
import { creating, grpcAddress, tags, text, timeoutSeconds } from "../options.ts";
import { readAcceptedAdvice, USUAL_TRAITS } from "../traits.ts";
import { secretManagerEvents } from "./events.ts";

export const gcp = defineStore({
  title: "gcp",
  options: z.strictObject({
    type: z.literal("gcp"),
    project: text,
    location: text.optional().describe("For regional secrets."),
    endpoint: grpcAddress.optional(),
    create: creating({ kmsKeyId: text.optional(), tags: tags.optional(), locations: z.array(text).optional() }),
    timeoutSeconds,
  }),
  traits: {
    ...USUAL_TRAITS,
    inPlaceAdvice: readAcceptedAdvice("google_secret_manager_secret_version", 'version = "certcanon-accepted"'),
    hasCompareAndSwap: false,
    sourceVersions: "ascending",
    allowsBinary: true,
    removal: "destroyed",
    maxBytes: 65_536,
    name: { pattern: /^[\w-]{1,255}$/, rule: "up to 255 letters, digits, _ and -" },
    respell: (match) => match.replace(/[^\w-]/gu, "-"),
  },
  backendId: ({ type, endpoint, project, location }) => JSON.stringify([type, endpoint, project, location]),
  events: { webhook: "pubsub", read: secretManagerEvents },
});

export type GcpOptions = z.infer<typeof gcp.options>;
