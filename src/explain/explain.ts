import { compareAttributes } from "./compare/compare.ts";
import { withConsumerLimits } from "./compare/consumers.ts";
import { withOtherChanges } from "./compare/other-changes.ts";
import {
  asDeferredRename,
  type DecodedResource,
  findRenames,
  isReplacedByChoice,
  possibleRenames,
  withRecreation,
} from "./compare/recreated.ts";
import { withRegressions } from "./compare/regressions.ts";
import type { Diagnosis, Explanation } from "./diagnosis.ts";
import { attributesOf, hasChanged } from "./plan/attributes.ts";
import { Configuration } from "./plan/configuration.ts";
import { showPath } from "./plan/path.ts";
import type { Change, Plan, ResourceChange } from "./plan/plan.ts";
import { actionOf, managedResources, outputAsResource } from "./plan/resources.ts";
import { locator } from "./report/location.ts";
import { UnknownValues } from "./trace/unknown-value.ts";
import { decodeChange, hasMaterial } from "./values/decoded.ts";

const DRIFTED = "the old value is not what Terraform last wrote: the service or another writer changed it";

/**
 * Says why a plan changes each attribute that contains a certificate, key or request. A new value that is in the plan is
 * compared with the old one (compare/). One that is "known after apply" is traced to its origin (trace/).
 */
export async function explainPlan(plan: Plan, timeOfDay = Date.now()): Promise<Explanation> {
  // Validity is judged when the plan was made, so that one plan always gets the same verdicts.
  const now = Date.parse(plan.timestamp ?? "") || timeOfDay;
  const configuration = new Configuration(plan);
  const unknownValues = new UnknownValues(configuration);
  const drifts = new Map(plan.resource_drift.map(({ address, change }) => [address, change]));

  async function explainResource(resource: ResourceChange): Promise<Diagnosis[]> {
    const { address, change } = resource;
    const action = actionOf(change) === "replace" ? "replace" : "update";
    const attributes = await decodeChange(change, isReplacedByChoice(resource));
    const guarded = withRegressions(attributes, compareAttributes(attributes), now);
    const compared = withRecreation(resource, attributes, guarded);
    const traced = unknownValues.judge(resource, attributes, [...compared.keys()]);
    const judgements = withOtherChanges(resource, attributes, new Map([...compared, ...traced]));
    const locate = locator(change, configuration.configOf(resource)?.expressions);
    const drifted = changedPaths(drifts.get(address));
    return [...withConsumerLimits(resource, attributes, judgements)].map(([{ attribute }, judgement]) => {
      const details = drifted.has(showPath(attribute.path)) ? [...judgement.details, DRIFTED] : judgement.details;
      return { address, action, ...locate(attribute), ...judgement, details };
    });
  }

  const resources = managedResources(plan);
  const thatAre = (...actions: string[]) => resources.filter(({ change }) => actions.includes(actionOf(change) ?? ""));
  const { renames, created, deleted } = findRenames(
    await withMaterial(thatAre("deleted")),
    await withMaterial(thatAre("created")),
  );
  const changes: Diagnosis[][] = [];
  for (const resource of [...thatAre("update", "replace"), ...renames]) changes.push(await explainResource(resource));
  const renamed = new Set(renames.map(({ address }) => address));
  for (const resource of possibleRenames(
    deleted,
    thatAre("created").filter(({ address }) => !renamed.has(address)),
  )) {
    const deferred = (await explainResource(resource)).filter(({ verdict }) => verdict === "deferred_read");
    changes.push(deferred.map((diagnosis) => asDeferredRename(resource, diagnosis)));
  }
  const addressesOf = (some: DecodedResource[]) => some.map(({ resource }) => resource.address);
  return {
    // Outputs mostly repeat what resources contain, so they count only when nothing else does.
    changes: changes.some(({ length }) => length > 0) ? changes.flat() : await explainOutputs(plan, now),
    created: addressesOf(created),
    deleted: addressesOf(deleted),
  };
}

async function withMaterial(resources: ResourceChange[]): Promise<DecodedResource[]> {
  const decoded: DecodedResource[] = [];
  for (const resource of resources) {
    const attributes = await decodeChange(resource.change);
    if (attributes.some(({ before, after }) => hasMaterial(before) || hasMaterial(after)))
      decoded.push({ resource, attributes });
  }
  return decoded;
}

function changedPaths(change: Change | undefined): Set<string> {
  if (!change) return new Set();
  const changed = attributesOf(change).filter(hasChanged);
  return new Set(changed.map(({ path }) => showPath(path)));
}

async function explainOutputs(plan: Plan, now: number): Promise<Diagnosis[]> {
  const diagnoses: Diagnosis[] = [];
  for (const [name, output] of Object.entries(plan.output_changes)) {
    if (!output.actions.includes("update")) continue;
    const change = outputAsResource(output);
    const attributes = await decodeChange(change);
    const locate = locator(change);
    const compared = withRegressions(attributes, compareAttributes(attributes), now);
    for (const [{ attribute }, judgement] of withOtherChanges({ change }, attributes, compared)) {
      diagnoses.push({ address: `output.${name}`, action: "update", ...locate(attribute), ...judgement });
    }
  }
  return diagnoses;
}
