// Names the attribute that changes, without giving away the keys inside a value that the plan marks as sensitive.
import type { Diagnosis } from "../diagnosis.ts";
import { isObject } from "../json.ts";
import type { Attribute } from "../plan/attributes.ts";
import { configuredNames } from "../plan/expressions.ts";
import { type Step, showPath } from "../plan/path.ts";
import type { Change } from "../plan/plan.ts";

/** A key made of these words alone, such as `tls.crt`, locates a change and cannot be anyone's secret. */
const COMMON_WORD =
  /^(?:body|bundle|ca|cert|certificates?|certs|chain|client|crt|csr|data|der|fullchain|jks|key|keystore|p12|pem|pfx|private|request|root|server|ssl|tls|truststore|value)$/;

function isMadeOfCommonWords(key: string): boolean {
  const words = key.split(/[._-]|(?<=[a-z])(?=[A-Z])/);
  return words.every((word) => COMMON_WORD.test(word.toLowerCase()));
}

type Location = Pick<Diagnosis, "attribute" | "field">;

/** `expressions` is the resource's configuration. The names that it spells out are no secret. */
export function locator(change: Change, expressions?: unknown): (attribute: Attribute) => Location {
  const sensitivePaths = new Set([...markedPaths(change.before_sensitive), ...markedPaths(change.after_sensitive)]);
  const publicNames = new Set(configuredNames(expressions));

  function concealed(step: Step): Step {
    if (typeof step !== "string") return publicNames.has(step.name ?? "") ? step : { label: step.label };
    return publicNames.has(step) || isMadeOfCommonWords(step) ? step : { label: "(sensitive)" };
  }

  return ({ path, field = [] }) => {
    const shown: Step[] = [];
    const keys: string[] = [];
    let isInsideSensitive = false;
    for (const step of [...path, ...field]) {
      shown.push(isInsideSensitive ? concealed(step) : step);
      if (typeof step === "string") keys.push(step);
      if (sensitivePaths.has(JSON.stringify(keys))) isInsideSensitive = true;
    }
    return { attribute: showPath(shown.slice(0, path.length)), field: showPath(shown.slice(path.length)) || undefined };
  };
}

/** The keys that lead to each mark, as JSON. The items of a list can move, so a mark on one counts for all. */
function markedPaths(mask: unknown, keys: string[] = []): string[] {
  if (mask === true) return [JSON.stringify(keys)];
  if (Array.isArray(mask)) return mask.flatMap((item) => markedPaths(item, keys));
  if (!isObject(mask)) return [];
  return Object.entries(mask).flatMap(([key, inner]) => markedPaths(inner, [...keys, key]));
}
