import * as z from "zod";
import { textAt, valueAt } from "../../model/json.ts";
import { defineStore } from "../definition.ts";
import { awsAccess, creating, tags, text } from "../options.ts";
import type { SecretEvent } from "../secret-event.ts";
import { readAcceptedAdvice, USUAL_TRAITS } from "../traits.ts";

export const aws = defineStore({
  title: "aws",
  options: z.strictObject({
    type: z.literal("aws"),
    ...awsAccess,
    create: creating({ kmsKeyId: text.optional(), tags: tags.optional(), locations: z.array(text).optional() }),
  }),
  traits: {
    ...USUAL_TRAITS,
    inPlaceAdvice: readAcceptedAdvice("aws_secretsmanager_secret_version", 'version_stage = "CERTCANON_ACCEPTED"'),
    allowsBinary: true,
    removal: "unlabelled",
    versionsPerDay: 100,
    maxBytes: 65_536,
    name: { pattern: /^[\w/+=.@-]{1,512}$/, rule: "up to 512 letters, digits and /_+=.@-" },
    otherSourceNames: /^arn:/,
    respell: (match) => match.replace(/[^\w/+=.@-]/gu, "-"),
  },
  backendId: ({ type, region, roleArn, endpoint }) => JSON.stringify([type, region, roleArn, endpoint]),
  events: { webhook: "eventbridge", read: (json, { region }) => secretsManagerEvents(json, region) },
});

export type AwsOptions = z.infer<typeof aws.options>;

// Reads are logged to CloudTrail too, and acting on those would never end.
const CHANGES = [
  "PutSecretValue",
  "UpdateSecret",
  "CreateSecret",
  "UpdateSecretVersionStage",
  "RestoreSecret",
  "RotationSucceeded",
];

/** The change that an EventBridge event reports, if it is one in `region`. */
function secretsManagerEvents(json: unknown, region: string | undefined): SecretEvent[] {
  if (textAt(json, "source") !== "aws.secretsmanager") return [];
  const eventRegion = textAt(json, "region");
  if (region && eventRegion && eventRegion !== region) return [];

  const detail = valueAt(json, "detail");
  const label = textAt(detail, "labelUpdated");
  const isChange = label ? label === "AWSCURRENT" : CHANGES.includes(textAt(detail, "eventName") ?? "");
  const ids = [
    textAt(detail, "name"),
    textAt(detail, "responseElements", "arn"),
    textAt(detail, "responseElements", "aRN"),
    textAt(detail, "requestParameters", "secretId"),
    textAt(detail, "requestParameters", "name"),
    textAt(detail, "additionalEventData", "SecretId"),
    textAt(json, "resources", 0),
  ].filter((id) => id !== undefined);
  const name = ids[0]?.replace(/^arn:.*?:secret:(.+?)(-\w{6})?$/, "$1");
  if (!name || !isChange || valueAt(detail, "errorCode")) return [];
  return [{ names: [name, ...ids], version: textAt(detail, "versionId"), exists: true }];
}
