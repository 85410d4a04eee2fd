// A needless change seldom comes alone, and its verdict must not read as one on the whole resource.
import { listed } from "../../model/text.ts";
import { isNeedless } from "../diagnosis.ts";
import { type Attribute, hasChanged } from "../plan/attributes.ts";
import { showPath } from "../plan/path.ts";
import type { ResourceChange } from "../plan/plan.ts";
import type { DecodedAttribute, Judgements } from "../values/decoded.ts";
import { otherTextChanges } from "./compare.ts";

const MOST_NAMES = 10;

const REPLACED_ANYWAY = new Map([
  ["replace_because_tainted", "it is tainted"],
  ["replace_by_request", "-replace names it"],
  ["replace_by_triggers", "of its replace_triggered_by"],
]);

type Resource = Pick<ResourceChange, "change" | "action_reason">;

/** Qualifies the verdicts of a resource by what else changes in it. */
export function withOtherChanges(
  resource: Resource,
  attributes: DecodedAttribute[],
  judgements: Judgements,
): Judgements {
  const unjudged = attributes.filter((decoded) => !judgements.has(decoded));
  const others = unjudged.map(({ attribute }) => attribute).filter(hasChanged);
  const changedDocuments = new Set(others.filter(({ field }) => field).map(({ path }) => showPath(path)));
  const notes = describeOthers(resource, others);

  const qualified = new Map(judgements);
  for (const [decoded, judgement] of judgements) {
    if (judgement.verdict === "cosmetic" && changedDocuments.has(showPath(decoded.attribute.path))) {
      qualified.set(decoded, otherTextChanges(judgement.details));
    } else if (isNeedless(judgement)) {
      qualified.set(decoded, { ...judgement, details: [...judgement.details, ...notes] });
    }
  }
  return qualified;
}

function describeOthers({ change, action_reason = "" }: Resource, others: Attribute[]): string[] {
  const forcingReplacement = new Set(change.replace_paths?.map(([name]) => name));
  const names = new Set<string>();
  for (const { path, isUnknown } of others) {
    // Only top-level names are given, because those come from the provider's schema and contain no secret.
    const [name] = path;
    if (forcingReplacement.has(name)) names.add(`${name} (forces replacement)`);
    // An unknown value that forces nothing is mostly one that the provider computes, such as an id.
    else if (!isUnknown) names.add(`${name}`);
  }

  const notes: string[] = [];
  if (names.size > 0) notes.push(`other values change too, in ${listed([...names], MOST_NAMES)}`);
  const reason = REPLACED_ANYWAY.get(action_reason);
  if (reason) notes.push(`the resource is replaced anyway, because ${reason}`);
  return notes;
}
