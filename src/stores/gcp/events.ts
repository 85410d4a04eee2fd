import { textAt, valueAt } from "../../model/json.ts";
import type { SecretEvent } from "../secret-event.ts";

const SECRET_ID = /^projects\/([^/]+)(?:\/locations\/([^/]+))?\/secrets\/([^/]+)$/;

/** The change that a Pub/Sub message tells of, if it is one in the store's project and location. */
export function secretManagerEvents(json: unknown, store: { project: string; location?: string }): SecretEvent[] {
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
