import * as z from "zod";
import { textAt, valueAt } from "../../model/json.ts";
import { defineStore } from "../definition.ts";
import { creating, grpcAddress, tags, text, timeoutSeconds } from "../options.ts";
import type { SecretEvent } from "../secret-event.ts";
import { readAcceptedAdvice, USUAL_TRAITS } from "../traits.ts";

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

const SECRET_ID = /^projects\/([^/]+)(?:\/locations\/([^/]+))?\/secrets\/([^/]+)$/;

/** The change that a Pub/Sub message reports, if it is one in the store's project and location. */
function secretManagerEvents(json: unknown, store: { project: string; location?: string }): SecretEvent[] {
  const attributes = valueAt(json, "message", "attributes");
  const type = textAt(attributes, "eventType") ?? "";
  const [, project = "", location, name] = textAt(attributes, "secretId")?.match(SECRET_ID) ?? [];
  // SECRET_ROTATE is only a timer, and SECRET_CREATE comes before there is a version.
  const isChange = type.startsWith("SECRET_VERSION_") || type === "SECRET_DELETE";
  if (!name || !isChange || !mayBeSameProject(store.project, project) || store.location !== location) return [];
  const exists = type === "SECRET_VERSION_ADD";
  const version = exists ? textAt(attributes, "versionId")?.split("/").at(-1) : undefined;
  return [{ names: [name], version, exists }];
}

/** Events name a project by its number and configs mostly by its id, and the two cannot be compared. */
function mayBeSameProject(a: string, b: string): boolean {
  const isNumber = (project: string) => /^\d+$/.test(project);
  return a === b || isNumber(a) !== isNumber(b);
}
