// What a plan does to whole resources.
import { grouped } from "../collections.ts";
import type { Change, Plan, ResourceChange } from "./plan.ts";

type Action = "update" | "replace" | "created" | "deleted";

const HARMLESS_ACTIONS = ["no-op", "read", "forget"];

export function actionOf({ actions }: Change): Action | undefined {
  if (actions.includes("create")) return actions.length > 1 ? "replace" : "created";
  if (actions.includes("delete")) return "deleted";
  // A later Terraform may add an action. It counts as an update, so that it cannot slip through a CI gate.
  return actions.every((action) => HARMLESS_ACTIONS.includes(action)) ? undefined : "update";
}

export const isPending = ({ change }: ResourceChange): boolean => change.actions.some((action) => action !== "no-op");

export const isDataSource = ({ mode }: ResourceChange): boolean => mode === "data";

export const inModule = (module: string, address: string): string => (module ? `${module}.${address}` : address);

/** The address of a resource's block within its module. */
export const localAddress = (resource: ResourceChange): string =>
  `${isDataSource(resource) ? "data." : ""}${resource.type}.${resource.name}`;

/** The address of a resource's block, which its instances share. */
export const blockAddress = (resource: ResourceChange): string =>
  inModule(resource.module_address, localAddress(resource));

/** `["a"]` or `[0]`; empty without `for_each` or `count`. */
export const instanceKey = ({ index }: ResourceChange): string => (index == null ? "" : `[${JSON.stringify(index)}]`);

export const isKeyedByHash = ({ index }: ResourceChange): boolean =>
  typeof index === "string" && /[0-9a-f]{8}/.test(index);

/**
 * A `for_each` that is keyed by a hash of the content replaces its instance by deleting one key and creating another.
 * Such a pair is given as one replacement, so that its values can be compared.
 */
export function managedResources(plan: Plan): ResourceChange[] {
  const resources = plan.resource_changes.filter((resource) => !isDataSource(resource) && !resource.deposed);
  const keyedByHash = resources.filter(isKeyedByHash);
  const replaced = new Set<ResourceChange>();
  const replacements = new Map<ResourceChange, ResourceChange>();
  for (const instances of grouped(keyedByHash, blockAddress).values()) {
    const deleted = onlyOneThatIs("deleted", instances);
    const created = onlyOneThatIs("created", instances);
    if (!deleted || !created) continue;
    replaced.add(deleted);
    replacements.set(created, asReplacement(deleted, created));
  }
  const kept = resources.filter((resource) => !replaced.has(resource));
  return kept.map((resource) => replacements.get(resource) ?? resource);
}

/** Not one of Terraform's own reasons: it marks a deletion and a creation that were joined here. */
export const NEW_ADDRESS = "replace_because_new_address";

/** Joins a deletion and a creation into one replacement, at the new address. */
export function asReplacement(deleted: ResourceChange, created: ResourceChange): ResourceChange {
  const { before, before_sensitive } = deleted.change;
  const change = { ...created.change, actions: ["create", "delete"], before, before_sensitive };
  return { ...created, change, action_reason: NEW_ADDRESS, previous_address: deleted.address };
}

function onlyOneThatIs(action: Action, instances: ResourceChange[]): ResourceChange | undefined {
  const matching = instances.filter(({ change }) => actionOf(change) === action);
  return matching.length === 1 ? matching[0] : undefined;
}

/** The change of an output, as that of a resource with the one attribute `value`. */
export function outputAsResource(output: Change): Change {
  return {
    actions: output.actions,
    before: { value: output.before },
    after: { value: output.after },
    after_unknown: { value: output.after_unknown },
    before_sensitive: { value: output.before_sensitive },
    after_sensitive: { value: output.after_sensitive },
  };
}
