import * as z from "zod";
import { defineStore } from "../definition.ts";
import { awsAccess, creating, tags, text } from "../options.ts";
import { readAcceptedAdvice, USUAL_TRAITS } from "../traits.ts";
import { secretsManagerEvents } from "./events.ts";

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
