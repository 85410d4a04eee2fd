import { compareAttributes } from "./compare/compare.ts";
import { withConsumerWarnings } from "./compare/consumers.ts";
import { withOtherChanges } from "./compare/other-changes.ts";
import type { Diagnosis, Explanation } from "./diagnosis.ts";
import { attributesOf, hasChanged } from "./plan/attributes.ts";
import { Configuration } from "./plan/configuration.ts";
import { showPath } from "./plan/path.ts";
import type { Change, Plan } from "./plan/plan.ts";
import { actionOf, managedResources, outputAsResource } from "./plan/resources.ts";
import { locator } from "./report/location.ts";
import { UnknownValues } from "./trace/unknown-value.ts";
import { decodeChange, holdsMaterial } from "./values/decoded.ts";

const DRIFTED = "the old value is not what Terraform last wrote: the service or another writer changed it";

/**
 * Says why a plan changes each attribute that holds a certificate, key or request. A new value that is in the plan is
 * compared with the old one (compare/). One that is "known after apply" is traced to its origin (trace/).
 */
export async function explainPlan(plan: Plan): Promise<Explanation> {
  const configuration = new Configuration(plan);
  const unknownValues = new UnknownValues(configuration);
  const drifts = new Map(plan.resource_drift.map(({ address, change }) => [address, change]));
  const explanation: Explanation = { changes: [], created: [], deleted: [] };

  for (const resource of managedResources(plan)) {
    const { address, change } = resource;
    const action = actionOf(change);
    if (!action) continue;
    const attributes = await decodeChange(change);
    if (action === "created" || action === "deleted") {
      const hasMaterial = attributes.some(({ before, after }) => holdsMaterial(before) || holdsMaterial(after));
      if (hasMaterial) explanation[action].push(address);
      continue;
    }

    const compared = compareAttributes(attributes);
    const traced = unknownValues.judge(resource, attributes, [...compared.keys()]);
    const judgements = withOtherChanges(resource, attributes, new Map([...compared, ...traced]));
    const locate = locator(change, configuration.configOf(resource)?.expressions);
    const drifted = changedPaths(drifts.get(address));
    for (const [{ attribute }, judgement] of withConsumerWarnings(resource, attributes, judgements)) {
      const details = drifted.has(showPath(attribute.path)) ? [...judgement.details, DRIFTED] : judgement.details;
      explanation.changes.push({ address, action, ...locate(attribute), ...judgement, details });
    }
  }
  // Outputs mostly repeat what resources hold, so they count only when nothing else does.
  if (explanation.changes.length === 0) explanation.changes = await explainOutputs(plan);
  return explanation;
}

function changedPaths(change: Change | undefined): Set<string> {
  if (!change) return new Set();
  const changed = attributesOf(change).filter(hasChanged);
  return new Set(changed.map(({ path }) => showPath(path)));
}

async function explainOutputs(plan: Plan): Promise<Diagnosis[]> {
  const diagnoses: Diagnosis[] = [];
  for (const [name, output] of Object.entries(plan.output_changes)) {
    if (!output.actions.includes("update")) continue;
    const change = outputAsResource(output);
    const attributes = await decodeChange(change);
    const locate = locator(change);
    for (const [{ attribute }, judgement] of withOtherChanges({ change }, attributes, compareAttributes(attributes))) {
      diagnoses.push({ address: `output.${name}`, action: "update", ...locate(attribute), ...judgement });
    }
  }
  return diagnoses;
}
