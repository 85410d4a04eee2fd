import * as z from "zod";
import { MIB } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { creating, tags, text, timeoutSeconds, url } from "../options.ts";
import { USUAL_TRAITS } from "../traits.ts";

export const kubernetes = defineStore({
  title: "Kubernetes",
  options: z.strictObject({
    type: z.literal("kubernetes"),
    namespace: text.optional(),
    selector: text.optional().describe("A label selector that limits what patterns match."),
    endpoint: url.optional(),
    create: creating({ tags: tags.optional() }),
    timeoutSeconds,
  }),
  traits: {
    ...USUAL_TRAITS,
    holds: "fields",
    holdsBinary: true,
    maxBytes: MIB,
    name: {
      pattern: /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/,
      rule: "up to 253 lower-case letters, digits, . and -, starting and ending with a letter or digit",
    },
    fieldName: { pattern: /^[\w.-]{1,253}$/, rule: "the keys of a Secret hold letters, digits, dots, - and _ only" },
    // Kubernetes has no capitals, and "Shop" should not become "-hop".
    respell: (match) => match.toLowerCase().replace(/[^a-z0-9.-]/gu, "-"),
  },
  backendId: ({ type, endpoint, namespace }) => JSON.stringify([type, endpoint, namespace]),
});

export type KubernetesOptions = z.infer<typeof kubernetes.options>;
