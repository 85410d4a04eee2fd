import * as z from "zod";
import { CONSUMER_NAMES } from "../consumers/profiles.ts";
import { ALIAS } from "../formats/format.ts";
import { FORMAT_NAMES } from "../formats/table.ts";
import { GUARD_CODES } from "../model/codes.ts";
import { KINDS } from "../model/kinds.ts";
import { storeOptions } from "../stores/registry.ts";
import { servingKeys } from "./endpoints.ts";
import { notifyKeys } from "./notify.ts";

const text = z.string().min(1);
const flag = (description: string) => z.boolean().default(false).describe(description);
const oneOrMore = (description: string) => z.union([z.array(text), text]).describe(description);
const format = z.enum(FORMAT_NAMES);
const consumer = z.enum(CONSUMER_NAMES);
const secret = text.describe("A reference: env:VARIABLE, STORE:NAME or STORE:NAME#FIELD.");

const encoding = z
  .enum(["base64", "binary"])
  .describe("base64 wraps the format's bytes; binary stores them as they are.");
const userOrGroup = z.union([text, z.int().min(0)]);
const sha256 = z.string().regex(/^([0-9a-fA-F]{2}:?){32}$/, "must be a SHA-256 hash in hex, as certcanon prints it.");

const pin = z.strictObject({
  version: z.union([text, z.int()]).describe("In place: the version to accept first."),
  identity: sha256.describe("What that version means. With other material, the pin does nothing."),
});

const destination = z.strictObject({
  secret: text.describe("STORE:NAME, or STORE:NAME#FIELD for one key of a JSON or map secret."),
  format: format.optional().describe("By default json, bundle or csr, after the kind."),
  encoding: encoding.optional(),
  fields: z
    .record(text, z.union([format, z.strictObject({ format, encoding: encoding.optional() })]))
    .optional()
    .describe("The keys or JSON Pointers to write, each with its format. Others are left alone."),
  for: z
    .union([z.array(consumer), consumer])
    .optional()
    .describe("The consumers, whose defaults and limits apply."),
  includeRoot: z.boolean().optional().describe("End the chain with its self-signed root."),
  keyEncoding: z.enum(["pkcs8", "traditional"]).default("pkcs8").describe("traditional is PKCS#1 or SEC1."),
  password: secret.optional(),
  encryption: z.enum(["3des", "aes256"]).optional().describe("The cipher of a PFX; 3des by default."),
  alias: z
    .string()
    .regex(ALIAS.pattern, `must have ${ALIAS.rule}.`)
    .optional()
    .describe("The name of the key's entry in a PFX or JKS."),
  keyFirst: z.boolean().optional().describe("Put the key before the certificates in format combined."),
  adopt: z
    .union([z.boolean(), pin])
    .default(false)
    .describe("true keeps the stored bytes for as long as they mean the same as the source."),
  keepVersions: z.int().min(1).optional().describe("After a write, remove all but this many versions."),
  mode: z
    .string()
    .regex(/^0?[0-7]{3}$/, 'must be an octal mode such as "0640".')
    .optional()
    .describe("Of a file: its mode, as a quoted octal string."),
  owner: userOrGroup.optional().describe("Of a file: its owner's name or number."),
  group: userOrGroup.optional().describe("Of a file: its group's name or number."),
  allowRaces: flag("Share this secret with other writers on a store without compare-and-swap."),
});

const WARN_BEFORE_RULE = 'must be days, hours or a share of the life, such as "10d", "36h" or "50%".';

const sync = z.strictObject({
  name: text,
  kind: z.enum(KINDS).default("certificate"),
  from: oneOrMore(
    "The sources, pooled. A placeholder such as {name} or {name**} in the first makes one sync for each match.",
  ),
  to: z.array(destination).min(1),
  passwords: oneOrMore("References to the passwords of keys and keystores.").default([]),
  exclude: oneOrMore("Globs of files in a source, and of {name} matches, to leave out.").default([]),
  select: text.optional().describe("The host name whose certificate is wanted."),
  keyType: z.enum(["rsa", "ec"]).optional().describe("Which leaf is wanted, where the source has one of each type."),
  trust: oneOrMore("References to roots, one of which the chain must reach.").default([]),
  fetchIssuers: oneOrMore("Globs of the hosts from which a missing issuer may be fetched.").default([]),
  checkRevocation: oneOrMore("Globs of the hosts from which a certificate's revocation list may be fetched.").default(
    [],
  ),
  warnBefore: z
    .string({ error: WARN_BEFORE_RULE })
    .regex(/^(\d+(\.\d+)?[dh]|(100|\d{1,2}(\.\d+)?)%)$/, WARN_BEFORE_RULE)
    .optional()
    .describe("How long before a certificate's end the warning `expiring` begins."),
  dropExpired: flag("Drop a bundle's certificates a day after they expire."),
  maxRemoved: z.int().min(0).default(1).describe("How many unexpired certificates one write may take from a bundle."),
  overlapHours: z
    .number()
    .min(0)
    .optional()
    .describe("Keep a CA that left a bundle's source until no leaf needs it, and for this many hours more."),
  allow: z.array(z.enum(GUARD_CODES)).default([]).describe("The guards to lift."),
  optional: flag("A pattern with no match is no error."),
  paused: flag("Write nothing."),
  ...servingKeys,
});

const syncs = oneOrMore("Globs of the syncs that this webhook may run; all by default.").optional();

const webhook = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("token"), secret, syncs }),
  z.strictObject({ type: z.literal("standard"), secret, syncs }),
  z.strictObject({
    type: z.literal("eventbridge"),
    secret,
    header: z
      .string()
      .regex(/^[\w-]+$/)
      .default("x-api-key")
      .describe("The connection's API key header, where it is not Authorization."),
    syncs,
  }),
  z.strictObject({
    type: z.literal("pubsub"),
    audience: text.describe("The audience set on the push subscription."),
    serviceAccount: text.describe("The e-mail address of the subscription's service account."),
    jwksUrl: z.url({ protocol: /^https?$/ }).default("https://www.googleapis.com/oauth2/v3/certs"),
    syncs,
  }),
  z.strictObject({ type: z.literal("eventgrid"), secret, syncs }),
]);

const lease = z.strictObject({
  type: z.literal("kubernetes"),
  namespace: text.optional().describe("The pod's own by default."),
  prefix: text.default("certcanon").describe("Each store's Lease is named PREFIX-STORE."),
  leaseSeconds: z.int().min(2).max(300).optional().describe("How long a dead holder delays the others."),
  endpoint: z.url({ protocol: /^https?$/ }).optional(),
});

export const configSchema = z.strictObject({
  schedule: text.optional().describe("When the daemon runs a pass, in cron syntax; every five minutes by default."),
  server: z
    .strictObject({ host: text.default("127.0.0.1"), port: z.int().min(0).max(65_535).default(8080) })
    .prefault({}),
  concurrency: z.int().min(1).max(256).default(16).describe("How many syncs on the same stores run at once."),
  lock: z
    .union([z.literal("kubernetes"), lease])
    .optional()
    .describe("Hold a Kubernetes Lease while writing, so that replicas take turns."),
  denyKeys: z.array(sha256).default([]).describe("The SHA-256 hashes of public keys that must never be written."),
  stores: z.record(text, storeOptions),
  syncs: z.array(sync).min(1),
  webhooks: z.record(text, webhook).default({}),
  ...notifyKeys,
});

/** For the commands that only look at stores. */
export const storesConfigSchema = configSchema.extend({ syncs: z.array(sync).default([]) });

export type RawConfig = z.infer<typeof configSchema>;
export type RawSync = RawConfig["syncs"][number];
export type RawDestination = RawSync["to"][number];
export type WebhookOptions = RawConfig["webhooks"][string];
export type LeaseOptions = z.infer<typeof lease>;
