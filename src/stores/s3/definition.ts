import querystring from "node:querystring";
import * as z from "zod";
import { textAt } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { defineStore } from "../definition.ts";
import { awsAccess, settleSeconds, text } from "../options.ts";
import type { SecretEvent } from "../secret-event.ts";
import { USUAL_TRAITS } from "../traits.ts";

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

/** The change that an EventBridge event reports, if it is one in `bucket`. */
function s3Events(json: unknown, bucket: string): SecretEvent[] {
  const key = textAt(json, "detail", "object", "key");
  if (textAt(json, "source") !== "aws.s3" || textAt(json, "detail", "bucket", "name") !== bucket || !key) return [];
  // S3 form-encodes keys in its own notifications. Both spellings count, since a needless read costs little.
  const names = [querystring.unescape(key.replaceAll("+", " ")), key];
  return [{ names, exists: textAt(json, "detail-type") === "Object Created" }];
}
