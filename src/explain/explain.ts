import { attributesOf, hasChanged, showPath } from "./plan/attributes.ts";
import { compareBlock } from "./compare/compare.ts";
import { blockAddress, Configuration } from "./plan/configuration.ts";
import { holdsMaterial, type Reading, readAttributes } from "./values/decoded.ts";
import type { Diagnosis, Explanation, Judgement } from "./diagnosis.ts";
import { locator } from "./report/location.ts";
import { grouped } from "./collections.ts";
import { withOtherChanges } from "./compare/other-changes.ts";
import type { Change, Plan, ResourceChange } from "./plan/plan.ts";
import { UnknownValues } from "./trace/unknown-value.ts";

const DRIFTED = "the old value is not what Terraform last wrote: the service or another writer changed it";

/** Says why a plan changes each attribute that holds a certificate, key or request. It never looks at the clock. */
export async function explainPlan(plan: Plan): Promise<Explanation> {
  const configuration = new Configuration(plan);
  const unknownValues = new UnknownValues(configuration);
  const drifts = new Map(plan.resource_drift.map(({ address, change }) => [address, change]));
  const explanation: Explanation = { changes: [], created: [], deleted: [] };

  const managed = plan.resource_changes.filter(({ mode, deposed }) => mode !== "data" && !deposed);
  for (const resource of joinRekeyed(managed)) {
    const { address, change } = resource;
    const action = actionOf(change);
    if (!action) continue;
    const readings = await readChange(change);
    if (action === "created" || action === "deleted") {
      if (readings.some(({ before, after }) => holdsMaterial(before) || holdsMaterial(after)))
        explanation[action].push(address);
      continue;
    }
    const known = compareBlocks(readings);
    const judged = new Map([...known, ...unknownValues.judge(resource, readings, [...known.keys()])]);
    const locate = locator(change, configuration.configOf(resource)?.expressions);
    const drifted = changedPaths(drifts.get(address));
    for (const [{ attribute }, judgement] of withOtherChanges(resource, readings, judged)) {
      const details = [...judgement.details, ...(drifted.has(showPath(attribute.path)) ? [DRIFTED] : [])];
      explanation.changes.push({ address, action, ...locate(attribute), ...judgement, details });
    }
  }
  // Outputs mostly repeat what resources hold, so they count only when nothing else does.
  if (explanation.changes.length === 0) explanation.changes = await explainOutputs(plan);
  return explanation;
}

function actionOf({ actions }: Change): Diagnosis["action"] | "created" | "deleted" | undefined {
  if (actions.includes("create")) return actions.length > 1 ? "replace" : "created";
  if (actions.includes("delete")) return "deleted";
  // An action that a later Terraform adds must not slip through a gate.
  return actions.every((action) => ["no-op", "read", "forget"].includes(action)) ? undefined : "update";
}

/** A for_each keyed by a hash of the content replaces its instance by deleting one key and creating another. */
function joinRekeyed(resources: ResourceChange[]): ResourceChange[] {
  const keyed = resources.filter(({ index }) => typeof index === "string" && /[0-9a-f]{8}/.test(index));
  const successors = new Map<ResourceChange, ResourceChange | undefined>();
  for (const instances of grouped(keyed, blockAddress).values()) {
    const having = (action: string) => instances.filter(({ change }) => actionOf(change) === action);
    const [[old, ...moreOld], [created, ...moreCreated]] = [having("deleted"), having("created")];
    if (!old || !created || moreOld.length + moreCreated.length > 0) continue;
    const { before, before_sensitive } = old.change;
    const change = { ...created.change, actions: ["create", "delete"], before, before_sensitive };
    successors.set(old, undefined).set(created, { ...created, change });
  }
  return resources.flatMap((resource) => (successors.has(resource) ? (successors.get(resource) ?? []) : resource));
}

/** Decodes the blocks in which something changes. */
function readChange(change: Change): Promise<Reading[]> {
  const attributes = attributesOf(change);
  const changing = new Set(attributes.filter(hasChanged).map(({ block }) => block));
  return readAttributes(
    attributes.filter(({ block }) => changing.has(block)),
    [change.after, change.before],
  );
}

function compareBlocks(readings: Reading[]): Map<Reading, Judgement> {
  const blocks = grouped(readings, ({ attribute }) => attribute.block);
  return new Map([...blocks.values()].flatMap((block) => [...compareBlock(block)]));
}

const changedPaths = (change: Change | undefined) =>
  new Set((change ? attributesOf(change) : []).filter(hasChanged).map(({ path }) => showPath(path)));

async function explainOutputs({ output_changes }: Plan): Promise<Diagnosis[]> {
  const diagnoses: Diagnosis[] = [];
  for (const [name, { actions, replace_paths: _, ...sides }] of Object.entries(output_changes)) {
    if (!actions.includes("update")) continue;
    // As a resource with one attribute, `value`.
    const change = { actions, ...Object.fromEntries(Object.entries(sides).map(([side, value]) => [side, { value }])) };
    const readings = await readChange(change);
    const locate = locator(change);
    for (const [{ attribute }, judgement] of withOtherChanges({ change }, readings, compareBlocks(readings))) {
      diagnoses.push({ address: `output.${name}`, action: "update", ...locate(attribute), ...judgement });
    }
  }
  return diagnoses;
}
