import * as z from "zod";
import { rulesOf } from "../../consumers/profiles.ts";
import { MIB } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { awsAccess, creating, tags } from "../options.ts";
import { USUAL_TRAITS } from "../traits.ts";

export const acm = defineStore({
  title: "acm",
  options: z.strictObject({
    type: z.literal("acm"),
    ...awsAccess,
    create: creating({ tags: tags.optional() }),
  }),
  traits: {
    ...USUAL_TRAITS,
    valueType: "certificate",
    hasCompareAndSwap: false,
    maxBytes: 2 * MIB,
    importLimits: { rules: rulesOf("aws-acm") },
    name: {
      pattern: /^(arn:[\w-]+:acm:[\w-]+:\d+:certificate\/[\w-]+|(?!arn:|aws:)[\w.:/=+@-]{1,256})$/,
      rule: "a certificate's ARN, or up to 256 letters, digits and _.:/=+@-",
    },
    respell: (match) => match.replace(/[^\w./=+@-]/gu, "-"),
  },
  traitsWith: ({ region }) => ({ region: region ?? process.env.AWS_REGION }),
  backendId: ({ type, region, roleArn, endpoint }) => JSON.stringify([type, region, roleArn, endpoint]),
});

export type AcmOptions = z.infer<typeof acm.options>;
