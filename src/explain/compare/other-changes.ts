// A needless change seldom comes alone, and its verdict must not read as one on the whole resource.
import { listed } from "../../model/text.ts";
import { hasChanged, showPath } from "../plan/attributes.ts";
import { otherTextChanges } from "./compare.ts";
import type { Reading } from "../values/decoded.ts";
import { isNeedless, type Judgement } from "../diagnosis.ts";
import type { ResourceChange } from "../plan/plan.ts";

const MOST_NAMES = 10;

const REPLACED_ANYWAY = new Map([
  ["replace_because_tainted", "it is tainted"],
  ["replace_by_request", "-replace names it"],
  ["replace_by_triggers", "of its replace_triggered_by"],
]);

/** Qualifies the verdicts of a resource by what else changes in it. */
export function withOtherChanges(
  { change, action_reason = "" }: Pick<ResourceChange, "change" | "action_reason">,
  readings: Reading[],
  judged: Map<Reading, Judgement>,
): [Reading, Judgement][] {
  const others = readings
    .filter((each) => !judged.has(each) && hasChanged(each.attribute))
    .map((each) => each.attribute);
  const documents = new Set(others.filter(({ field }) => field).map(({ path }) => showPath(path)));

  const forcing = new Set(change.replace_paths?.map(([name]) => name));
  // Only top-level names, which come from the schema and hold no secret. An unknown that forces nothing is mostly computed.
  const names = others.flatMap(({ path: [name], isUnknown }) => {
    if (forcing.has(name)) return `${name} (forces replacement)`;
    return isUnknown ? [] : `${name}`;
  });
  const reason = REPLACED_ANYWAY.get(action_reason);
  const notes = [
    ...(names.length > 0 ? [`other values change too, in ${listed([...new Set(names)], MOST_NAMES)}`] : []),
    ...(reason ? [`the resource is replaced anyway, because ${reason}`] : []),
  ];

  return [...judged].map(([reading, judgement]) => {
    const { verdict, details } = judgement;
    if (verdict === "cosmetic" && documents.has(showPath(reading.attribute.path)))
      return [reading, otherTextChanges(details)];
    return [reading, isNeedless(judgement) ? { ...judgement, details: [...details, ...notes] } : judgement];
  });
}
