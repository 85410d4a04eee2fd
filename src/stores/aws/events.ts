import { textAt, valueAt } from "../../model/json.ts";
import type { SecretEvent } from "../secret-event.ts";

// Reads are logged to CloudTrail too, and acting on those would never end.
const CHANGES = [
  "PutSecretValue",
  "UpdateSecret",
  "CreateSecret",
  "UpdateSecretVersionStage",
  "RestoreSecret",
  "RotationSucceeded",
];

/** The change that an EventBridge event tells of, if it is one in `region`. */
export function secretsManagerEvents(json: unknown, region: string | undefined): SecretEvent[] {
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
