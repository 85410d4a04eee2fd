// What a plan says of the attributes that references lead to.
import type { Configuration, Target } from "../plan/configuration.ts";
import { referencesIn } from "../plan/expressions.ts";
import { isObject, type ResourceChange } from "../plan/plan.ts";
import { isMaterialName, mayHoldMaterial, stringsIn } from "../values/encoding.ts";

/** The unknown values that an expression may take. Attributes with the same ones share this, so it is traced once. */
export interface Inputs {
  targets: Target[];
  /** The way led through a local or a dynamic block, so these are all that could be behind it. */
  byElimination: boolean;
}

const hasUnknown = (mask: unknown): boolean =>
  mask === true || (typeof mask === "object" && mask !== null && Object.values(mask).some(hasUnknown));

const part = (values: unknown, attribute: string | undefined) =>
  attribute && isObject(values) ? values[attribute] : values;

export const isUnknown = ({ resource, attribute }: Target): boolean =>
  hasUnknown(part(resource.change.after_unknown, attribute));

export const oldValues = ({ resource, attribute }: Target): string[] =>
  stringsIn(part(resource.change.before, attribute));

/** A deferred data source has no old value to go by. */
export const mayBeMaterial = (target: Target): boolean =>
  target.resource.mode === "data" || isMaterialName(target.attribute ?? "") || oldValues(target).some(mayHoldMaterial);

/** The references of all the arguments of a resource that are unknown. */
export function unknownReferences(configuration: Configuration, resource: ResourceChange): string[] {
  return Object.entries(configuration.configOf(resource)?.expressions ?? {}).flatMap(([attribute, expression]) =>
    isUnknown({ resource, attribute }) ? referencesIn(expression) : [],
  );
}
