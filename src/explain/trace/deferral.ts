// Finds why Terraform put off the read of a data source until apply, and the line that would have it read sooner.
import { listed } from "../../model/text.ts";
import { memoized } from "../collections.ts";
import type { Configuration } from "../plan/configuration.ts";
import { referencesIn } from "../plan/expressions.ts";
import { callersOf, type ModuleInstance } from "../plan/modules.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { isDataSource, isPending } from "../plan/resources.ts";
import { isUnknown } from "./inputs.ts";
import { resolve, resolveDependency } from "./references.ts";

interface Cause {
  detail: string;
  fix: string;
}

export function causesOfDeferral(configuration: Configuration, read: ResourceChange): Cause[] {
  const causes = [...argumentCauses(configuration, read), ...dependsOnCauses(configuration, read)];
  if (causes.length > 0) return causes;
  const detail = `${read.address} is not read until apply (${read.action_reason ?? "no reason given"})`;
  const fix =
    `In ${describeDataBlock(configuration, read)}, remove any depends_on, precondition or postcondition: ` +
    "each makes the read wait for pending changes.";
  return [{ detail, fix }];
}

const ofModule = ({ address }: ModuleInstance): string => (address ? ` of ${address}` : "");

const describeDataBlock = (configuration: Configuration, read: ResourceChange): string =>
  `data "${read.type}" "${read.name}"${ofModule(configuration.moduleOf(read))}`;

const waitsForArguments = (read: ResourceChange): boolean => read.action_reason === "read_because_config_unknown";

/** The addresses of the managed resources among them that have a change pending. */
const pendingAmong = memoized((resources: ResourceChange[]): string[] => {
  const pending = resources.filter((resource) => !isDataSource(resource) && isPending(resource));
  return [...new Set(pending.map(({ address }) => address))];
});

function argumentCauses(configuration: Configuration, read: ResourceChange): Cause[] {
  const block = describeDataBlock(configuration, read);
  const causes: Cause[] = [];
  for (const [name, expression] of Object.entries(configuration.configOf(read)?.expressions ?? {})) {
    const references = referencesIn(expression);
    const because = `${read.address} is not read until apply, because its ${name} refers to`;
    if (isUnknown({ resource: read, attribute: name }) && (references.length > 0 || waitsForArguments(read))) {
      causes.push({
        detail: `${because} ${listed(references) || "a function"}, whose value is not known yet`,
        fix: `In ${block}, set \`${name}\` to a literal or to a variable that is known at plan time.`,
      });
      continue;
    }
    const changing = references.filter((reference) => namesChangingResource(configuration, read, reference));
    if (changing.length > 0) {
      causes.push({
        detail: `${because} ${listed(changing)}, whose resource has a change pending`,
        fix: `In ${block}, set \`${name}\` to a literal, or pass ${listed(changing)} through a local.`,
      });
    }
  }
  return causes;
}

/** Terraform takes a direct reference to a managed resource as a `depends_on`, even when the value is known. */
function namesChangingResource(configuration: Configuration, read: ResourceChange, reference: string): boolean {
  if (/^(?:var|local|module|each|data)\./.test(reference)) return false;
  const { attributes } = resolve(configuration, read, [reference]);
  return pendingAmong(attributes.map(({ resource }) => resource)).length > 0;
}

/** One entry of a `depends_on` that applies to the read. */
interface Dependency {
  /** The block that has the `depends_on`, for people. */
  block: string;
  entry: string;
  allEntries: string[];
  pending: string[];
}

function dependsOnCauses(configuration: Configuration, read: ResourceChange): Cause[] {
  const dependencies = dependenciesOf(configuration, read);
  const changing = dependencies.filter(({ pending }) => pending.length > 0);
  if (changing.length > 0 || waitsForArguments(read)) return changing.map((one) => describeDependency(read, one));
  // With no change pending in what it names, a `depends_on` still passes on whatever that waits for.
  return dependencies.map((one) => describeDependency(read, one));
}

/** A `depends_on` applies from the data block itself, and from every `module` block around it. */
function dependenciesOf(configuration: Configuration, read: ResourceChange): Dependency[] {
  const dependencies: Dependency[] = [];
  function add(block: string, module: ModuleInstance, allEntries: string[] = []): void {
    for (const entry of allEntries) {
      const pending = pendingAmong(resolveDependency(configuration, module, entry));
      dependencies.push({ block, entry, allEntries, pending });
    }
  }
  const module = configuration.moduleOf(read);
  add(describeDataBlock(configuration, read), module, configuration.configOf(read)?.depends_on);
  for (const { name, parent, call } of callersOf(module)) {
    add(`module "${name}"${ofModule(parent)}`, parent, call?.depends_on);
  }
  return dependencies;
}

function describeDependency(read: ResourceChange, { block, entry, allEntries, pending }: Dependency): Cause {
  const where = pending.length > 0 ? `, and a change is pending in ${listed(pending)}` : "";
  const line = `\`depends_on = [${allEntries.join(", ")}]\``;
  const toRemove = allEntries.length > 1 ? `${entry} from ${line}` : line;
  return {
    detail: `${read.address} is not read until apply, because ${block} has depends_on ${entry}${where}`,
    fix: `In ${block}, remove ${toRemove}. If the order matters, put it on the resource that uses the value.`,
  };
}
