import querystring from "node:querystring";
import { textAt } from "../../model/json.ts";
import type { SecretEvent } from "../secret-event.ts";

/** The change that an EventBridge event tells of, if it is one in `bucket`. */
export function s3Events(json: unknown, bucket: string): SecretEvent[] {
  const key = textAt(json, "detail", "object", "key");
  if (textAt(json, "source") !== "aws.s3" || textAt(json, "detail", "bucket", "name") !== bucket || !key) return [];
  // S3 form-encodes keys in its own notifications. Both spellings count, since a needless read costs little.
  const names = [querystring.unescape(key.replaceAll("+", " ")), key];
  return [{ names, exists: textAt(json, "detail-type") === "Object Created" }];
}
