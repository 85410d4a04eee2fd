// Names the place of a change without giving away what the plan marks as sensitive.
import { type Attribute, type Step, showPath } from "../plan/attributes.ts";
import type { Diagnosis } from "../diagnosis.ts";
import { blockNamesIn } from "../plan/expressions.ts";
import { type Change, isObject } from "../plan/plan.ts";

/** A key made of these words alone, such as `tls.crt`, locates a change and cannot be anyone's secret. */
const COMMON_WORD =
  /^(?:body|bundle|ca|cert|certificates?|certs|chain|client|crt|csr|data|der|fullchain|jks|key|keystore|p12|pem|pfx|private|request|root|server|ssl|tls|truststore|value)$/;

const isCommon = (key: string) =>
  key.split(/[._-]|(?<=[a-z])(?=[A-Z])/).every((word) => COMMON_WORD.test(word.toLowerCase()));

/** `expressions` is the resource's configuration, whose block names and arguments are no secret. */
export function locator(
  change: Change,
  expressions?: unknown,
): (attribute: Attribute) => Pick<Diagnosis, "attribute" | "field"> {
  const masks = [change.before_sensitive, change.after_sensitive];
  const sensitive = new Set(masks.flatMap((mask) => markedIn(mask, [])));
  const configured = new Set(blockNamesIn(expressions));

  function hidden(step: Step): Step {
    if (typeof step !== "string") return configured.has(step.name ?? "") ? step : { label: step.label };
    return configured.has(step) || isCommon(step) ? step : { label: "(sensitive)" };
  }

  return ({ path, field = [] }) => {
    const keys: string[] = [];
    let isSensitive = false;
    const shown = [...path, ...field].map((step) => {
      const visible = isSensitive ? hidden(step) : step;
      if (typeof step === "string") keys.push(step);
      isSensitive ||= sensitive.has(JSON.stringify(keys));
      return visible;
    });
    return { attribute: showPath(shown.slice(0, path.length)), field: showPath(shown.slice(path.length)) || undefined };
  };
}

/** The keys that lead to each mark. Items of a list move, so a mark on one counts for all. */
function markedIn(mask: unknown, keys: string[]): string[] {
  if (mask === true) return [JSON.stringify(keys)];
  if (Array.isArray(mask)) return mask.flatMap((item) => markedIn(item, keys));
  return isObject(mask) ? Object.entries(mask).flatMap(([key, inner]) => markedIn(inner, [...keys, key])) : [];
}
