// Follows references through variables, module outputs and for_each, to the resources of a plan.
import type { Configuration } from "../plan/configuration.ts";
import { dependsOnInstance, KEY_PATTERN, referencesIn } from "../plan/expressions.ts";
import { childModule, type ModuleInstance } from "../plan/modules.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { inModule, instanceKey } from "../plan/resources.ts";

/** An attribute of a resource or data source. Without `attribute`, all of it. */
export interface ResourceAttribute {
  resource: ResourceChange;
  attribute?: string;
}

export interface Resolution {
  attributes: ResourceAttribute[];
  /** The modules in which a reference ends at a local. No plan contains the expression of a local. */
  modulesWithLocals: ModuleInstance[];
}

/** The instance of a resource or module in whose arguments the references stand. */
interface Referrer {
  key: string;
  forEach?: unknown;
}

const NO_INSTANCE: Referrer = { key: "" };

/** Kind (`var`, `module`, a resource's type…), name, instance key and attribute. */
const REFERENCE = new RegExp(`^((?:data\\.)?[^.[]+)\\.([^.[]+)(${KEY_PATTERN})?(?:\\.([^.[]+))?`);

/** Where the references in one of a resource's arguments lead. */
export function resolve(configuration: Configuration, resource: ResourceChange, references: string[]): Resolution {
  const resolver = new Resolver(configuration);
  const referrer = { key: instanceKey(resource), forEach: configuration.configOf(resource)?.for_each_expression };
  resolver.follow(configuration.moduleOf(resource), references, referrer);
  return { attributes: resolver.attributes, modulesWithLocals: resolver.modulesWithLocals };
}

/** The resources that an entry of a `depends_on` in `module` stands for. */
export function resolveDependency(
  configuration: Configuration,
  module: ModuleInstance,
  entry: string,
): ResourceChange[] {
  const named = configuration.resourcesAt(inModule(module.address, entry));
  if (named) return named;
  const resolver = new Resolver(configuration);
  resolver.follow(module, [entry], NO_INSTANCE);
  return resolver.attributes.map(({ resource }) => resource);
}

/** Every resource that a local in one of these modules could refer to. */
export function reachableFromLocals(configuration: Configuration, modules: ModuleInstance[]): Set<ResourceChange> {
  const resolver = new Resolver(configuration);
  const searched = new Set<string>();
  // A variable or an output may lead to another module's local, so the resolver adds to this list during the loop.
  const queue = resolver.modulesWithLocals;
  for (const module of modules) queue.push(module);
  for (const module of queue) {
    if (searched.has(module.address)) continue;
    searched.add(module.address);
    const resources = (module.config?.resources ?? []).map(({ address }) => address);
    const variables = Object.keys(module.caller?.call?.expressions ?? {}).map((name) => `var.${name}`);
    const children = Object.keys(module.config?.module_calls ?? {}).map((name) => `module.${name}`);
    resolver.follow(module, [...resources, ...variables, ...children], NO_INSTANCE);
  }
  return new Set(resolver.attributes.map(({ resource }) => resource));
}

class Resolver implements Resolution {
  readonly attributes: ResourceAttribute[] = [];
  readonly modulesWithLocals: ModuleInstance[] = [];
  readonly #configuration: Configuration;
  readonly #followed = new Set<string>();

  constructor(configuration: Configuration) {
    this.#configuration = configuration;
  }

  follow(module: ModuleInstance, references: string[], referrer: Referrer): void {
    // A plan lists `x[each.key]` as `x` and `each.key`. The instance of `x` is then taken to have the referrer's key.
    const impliedKey = references.some(dependsOnInstance) ? referrer.key : undefined;

    for (const reference of references) {
      const id = `${module.address} ${referrer.key} ${reference}`;
      if (this.#followed.has(id)) continue;
      this.#followed.add(id);

      const [, kind, name = "", key, attribute] = reference.match(REFERENCE) ?? [];
      if (kind === "local") {
        this.modulesWithLocals.push(module);
      } else if (kind === "each" && name === "value") {
        this.follow(module, [...referencesIn(referrer.forEach), "each.key"], referrer);
      } else if (kind === "var") {
        this.#followVariable(module, name);
      } else if (kind === "module") {
        const known = this.#configuration.moduleKeysOf(inModule(module.address, `module.${name}`));
        for (const chosen of chooseKeys(known ?? new Set([key ?? ""]), key, impliedKey)) {
          this.#followOutput(childModule(module, name, chosen), attribute);
        }
      } else {
        const instances = this.#configuration.instancesOf(inModule(module.address, `${kind}.${name}`));
        if (!instances) continue;
        for (const chosen of chooseKeys(instances, key, impliedKey)) {
          const resource = instances.get(chosen);
          if (resource) this.attributes.push({ resource, attribute });
        }
      }
    }
  }

  /** A variable of the root module has no caller, and leads to no resource. */
  #followVariable({ caller }: ModuleInstance, name: string): void {
    if (!caller?.call) return;
    const referrer = { key: caller.key, forEach: caller.call.for_each_expression };
    this.follow(caller.parent, referencesIn(caller.call.expressions[name]), referrer);
  }

  /** Without a name, the reference is to the whole module, and so to every output. */
  #followOutput(module: ModuleInstance, name: string | undefined): void {
    const outputs = module.config?.outputs;
    this.follow(module, referencesIn(name ? outputs?.[name] : outputs), NO_INSTANCE);
  }
}

/** Which of a block's instances a reference means. */
function chooseKeys(keys: Set<string> | Map<string, unknown>, writtenKey?: string, impliedKey?: string): string[] {
  if (writtenKey !== undefined) {
    if (keys.has(writtenKey)) return [writtenKey];
    // On a block without `for_each` or `count`, the key picks a part of the one instance.
    return keys.has("") ? [""] : [];
  }
  if (impliedKey !== undefined && keys.has(impliedKey)) return [impliedKey];
  return [...keys.keys()];
}
