import { listed } from "../../model/text.ts";
import type { Configuration, Scope } from "../plan/configuration.ts";
import { referencesIn } from "../plan/expressions.ts";
import { memoized } from "../collections.ts";
import { isPending, type ResourceChange } from "../plan/plan.ts";
import { isUnknown } from "./inputs.ts";

interface Cause {
  detail: string;
  /** The line to change. */
  cure: string;
}

/** Why Terraform put off the read of a data source. */
export function causesOfDeferral(configuration: Configuration, read: ResourceChange): Cause[] {
  const causes = [...byArguments(configuration, read), ...byDependsOn(configuration, read)];
  if (causes.length > 0) return causes;
  const detail = `${read.address} is not read until apply (${read.action_reason ?? "no reason given"})`;
  const cure = `In ${describeBlock(configuration, read)}, remove any depends_on, precondition or postcondition: each makes the read wait for pending changes.`;
  return [{ detail, cure }];
}

const inModule = ({ address }: Scope) => (address ? ` of ${address}` : "");

const describeBlock = (configuration: Configuration, read: ResourceChange) =>
  `data "${read.type}" "${read.name}"${inModule(configuration.scopeOf(read))}`;

const pendingAmong = memoized((resources: ResourceChange[]) => [
  ...new Set(resources.filter((each) => each.mode !== "data" && isPending(each)).map(({ address }) => address)),
]);

function byArguments(configuration: Configuration, read: ResourceChange): Cause[] {
  return Object.entries(configuration.configOf(read)?.expressions ?? {}).flatMap(([name, expression]) => {
    const references = referencesIn(expression);
    const block = describeBlock(configuration, read);
    const argument = `${read.address} is not read until apply, because its ${name} refers to`;
    if (
      isUnknown({ resource: read, attribute: name }) &&
      (references.length > 0 || read.action_reason === "read_because_config_unknown")
    ) {
      const cure = `In ${block}, set \`${name}\` to a literal or to a variable that is known at plan time.`;
      return { detail: `${argument} ${listed(references) || "a function"}, whose value is not known yet`, cure };
    }
    // Terraform takes a direct reference to a resource as a depends_on, even when the value is known.
    const direct = references.filter((reference) => !/^(?:var|local|module|each|data)\./.test(reference));
    const changing = direct.filter(
      (each) => pendingAmong(configuration.follow(read, [each]).targets.map(({ resource }) => resource)).length,
    );
    const cure = `In ${block}, set \`${name}\` to a literal, or pass ${listed(changing)} through a local.`;
    return changing.length > 0
      ? { detail: `${argument} ${listed(changing)}, whose resource has a change pending`, cure }
      : [];
  });
}

function byDependsOn(configuration: Configuration, read: ResourceChange): Cause[] {
  const scope = configuration.scopeOf(read);
  const holders = [
    { scope, block: describeBlock(configuration, read), entries: configuration.configOf(read)?.depends_on },
  ];
  for (let { caller } = scope; caller; { caller } = caller.scope) {
    const block = `module "${caller.name}"${inModule(caller.scope)}`;
    holders.push({ scope: caller.scope, block, entries: caller.call?.depends_on });
  }

  const waits = holders.flatMap(({ scope, block, entries = [] }) =>
    entries.map((entry) => ({ block, entry, entries, on: configuration.dependedOn(scope, entry) })),
  );
  const onChanges = waits.filter(({ on }) => pendingAmong(on).length > 0);
  // With no change pending in what it names, a depends_on still passes on whatever that waits for.
  const culprits = onChanges.length > 0 || read.action_reason === "read_because_config_unknown" ? onChanges : waits;
  return culprits.map(({ block, entry, entries, on }) => {
    const pending = pendingAmong(on);
    const where = pending.length > 0 ? `, and a change is pending in ${listed(pending)}` : "";
    const line = `\`depends_on = [${entries.join(", ")}]\``;
    return {
      detail: `${read.address} is not read until apply, because ${block} has depends_on ${entry}${where}`,
      cure: `In ${block}, remove ${entries.length > 1 ? `${entry} from ${line}` : line}. If the order matters, put it on the resource that uses the value.`,
    };
  });
}
