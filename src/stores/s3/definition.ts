import * as z from "zod";
import { LIMITS } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { awsAccess, settleSeconds, text } from "../options.ts";
import { USUAL_TRAITS } from "../traits.ts";
import { s3Events } from "./events.ts";

export const s3 = defineStore({
  title: "S3",
  options: z.strictObject({ type: z.literal("s3"), bucket: text, settleSeconds, ...awsAccess }),
  traits: {
    ...USUAL_TRAITS,
    hasFolders: true,
    isSourceOnly: true,
    maxBytes: LIMITS.fileBytes,
    name: { pattern: /^.{1,1024}$/s, rule: "up to 1,024 characters" },
  },
  backendId: ({ type, region, roleArn, endpoint, bucket }) => JSON.stringify([type, region, roleArn, endpoint, bucket]),
  events: { webhook: "eventbridge", read: (json, { bucket }) => s3Events(json, bucket) },
});

export type S3Options = z.infer<typeof s3.options>;
