// What a plan says of the attributes that references lead to.
import { isObject, stringsIn } from "../json.ts";
import type { Configuration } from "../plan/configuration.ts";
import { referencesIn } from "../plan/expressions.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { isDataSource } from "../plan/resources.ts";
import { mayContainMaterial } from "../values/encoding.ts";
import { isMaterialName } from "../values/names.ts";
import type { ResourceAttribute } from "./references.ts";

/** The unknown values that an expression may take. Expressions with the same ones share one object, which is traced once. */
export interface UnknownInputs {
  attributes: ResourceAttribute[];
  /** The way led through a local or a dynamic block, so these are merely all that could be behind it. */
  byElimination: boolean;
}

function marksAnything(mask: unknown): boolean {
  if (typeof mask === "object" && mask !== null) return Object.values(mask).some(marksAnything);
  return mask === true;
}

const partOf = (values: unknown, attribute: string | undefined): unknown =>
  attribute && isObject(values) ? values[attribute] : values;

export const isUnknown = ({ resource, attribute }: ResourceAttribute): boolean =>
  marksAnything(partOf(resource.change.after_unknown, attribute));

export const oldValues = ({ resource, attribute }: ResourceAttribute): string[] =>
  stringsIn(partOf(resource.change.before, attribute));

export function mayBeMaterial(input: ResourceAttribute): boolean {
  // A deferred data source has no old value to go by.
  if (isDataSource(input.resource)) return true;
  return isMaterialName(input.attribute ?? "") || oldValues(input).some(mayContainMaterial);
}

/** An argument with such a name says where to read, so material is not passed in through it. */
const NAMES_A_PLACE = /(?:^|_)(?:id|arn|name|path|secret|version|url|config|metadata)$/;

const unknownArguments = (configuration: Configuration, resource: ResourceChange): [string, unknown][] =>
  Object.entries(configuration.configOf(resource)?.expressions ?? {}).filter(([attribute]) =>
    isUnknown({ resource, attribute }),
  );

export const waitsOnlyForAPlace = (configuration: Configuration, read: ResourceChange): boolean =>
  unknownArguments(configuration, read).every(([name]) => NAMES_A_PLACE.test(name));

/** The references of a resource's unknown arguments. If some of those are material, the others do not count. */
export function unknownReferences(configuration: Configuration, resource: ResourceChange): string[] {
  const all = unknownArguments(configuration, resource);
  const material = all.filter(([attribute]) => mayBeMaterial({ resource, attribute }));
  return (material.length > 0 ? material : all).flatMap(([, expression]) => referencesIn(expression));
}
