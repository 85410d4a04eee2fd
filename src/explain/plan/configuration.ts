import { dependsOnInstance, KEY, referencesIn } from "./expressions.ts";
import { cached, memoized } from "../collections.ts";
import type { ModuleCall, ModuleConfig, Plan, ResourceChange, ResourceConfig } from "./plan.ts";

/** One instance of a module. */
export interface Scope {
  /** Empty for the root. */
  address: string;
  module?: ModuleConfig;
  caller?: { scope: Scope; name: string; key: string; call?: ModuleCall };
}

/** An attribute of a resource or data source; without `attribute`, all of it. */
export interface Target {
  resource: ResourceChange;
  attribute?: string;
}

interface Trail {
  targets: Target[];
  /** Where it ends at a local, whose expression no plan holds. */
  lostIn: Scope[];
}

const MODULE_STEP = new RegExp(`module\\.([^.[]+)(${KEY})?`, "g");
const REFERENCE = new RegExp(`^((?:data\\.)?[^.[]+)\\.([^.[]+)(${KEY})?(?:\\.([^.[]+))?`);

const join = (scope: string, name: string) => (scope ? `${scope}.${name}` : name);
const localAddress = ({ mode, type, name }: ResourceChange) => `${mode === "data" ? "data." : ""}${type}.${name}`;
const instanceKey = ({ index }: ResourceChange) => (index == null ? "" : `[${JSON.stringify(index)}]`);

/** The address of a resource's block, which its instances share. */
export const blockAddress = (resource: ResourceChange): string => join(resource.module_address, localAddress(resource));

const blocksIn = memoized(({ resources }: ModuleConfig) => new Map(resources.map((each) => [each.address, each])));

/** Follows references through variables, outputs and for_each, to the resources of a plan. */
export class Configuration {
  readonly plan: Plan;
  /** The instances of each resource block, by key. */
  readonly #instances = new Map<string, Map<string, ResourceChange>>();
  /** The instance keys of each module call. */
  readonly #moduleKeys = new Map<string, Set<string>>();
  /** The resources that each address stands for: of an instance, a block or a module. */
  readonly #within = new Map<string, ResourceChange[]>();

  constructor(plan: Plan) {
    this.plan = plan;
    for (const resource of plan.resource_changes) {
      const addresses = new Set([resource.address, blockAddress(resource)]);
      for (let { caller } = this.scopeOf(resource); caller; { caller } = caller.scope) {
        const call = join(caller.scope.address, `module.${caller.name}`);
        cached(this.#moduleKeys, call, () => new Set<string>()).add(caller.key);
        addresses.add(call).add(call + caller.key);
      }
      for (const address of addresses) cached(this.#within, address, () => []).push(resource);
      if (resource.deposed) continue;
      cached(this.#instances, blockAddress(resource), () => new Map()).set(instanceKey(resource), resource);
    }
  }

  scopeOf({ module_address }: ResourceChange): Scope {
    const root: Scope = { address: "", module: this.plan.configuration?.root_module };
    return [...module_address.matchAll(MODULE_STEP)].reduce(
      (scope, [, name = "", key = ""]) => child(scope, name, key),
      root,
    );
  }

  configOf(resource: ResourceChange): ResourceConfig | undefined {
    const { module } = this.scopeOf(resource);
    return module && blocksIn(module).get(localAddress(resource));
  }

  /** Where the references in one of a resource's arguments lead. */
  follow(resource: ResourceChange, references: string[]): Trail {
    const trail: Trail = { targets: [], lostIn: [] };
    const instance = { key: instanceKey(resource), forEach: this.configOf(resource)?.for_each_expression };
    this.#follow(this.scopeOf(resource), references, instance, trail, new Set());
    return trail;
  }

  /** Every resource that a local in one of these scopes could refer to. */
  withinReach(scopes: Scope[]): Set<ResourceChange> {
    const trail: Trail = { targets: [], lostIn: [...scopes] };
    const seen = new Set<string>();
    for (const scope of trail.lostIn) {
      if (seen.has(scope.address)) continue;
      seen.add(scope.address);
      const everything = [
        ...(scope.module?.resources ?? []).map(({ address }) => address),
        ...Object.keys(scope.caller?.call?.expressions ?? {}).map((name) => `var.${name}`),
        ...Object.keys(scope.module?.module_calls ?? {}).map((name) => `module.${name}`),
      ];
      this.#follow(scope, everything, { key: "" }, trail, seen);
    }
    return new Set(trail.targets.map(({ resource }) => resource));
  }

  /** The resources that an entry of a depends_on in `scope` stands for. */
  dependedOn(scope: Scope, entry: string): ResourceChange[] {
    const named = this.#within.get(join(scope.address, entry));
    if (named) return named;
    const trail: Trail = { targets: [], lostIn: [] };
    this.#follow(scope, [entry], { key: "" }, trail, new Set());
    return trail.targets.map(({ resource }) => resource);
  }

  #follow(scope: Scope, references: string[], instance: Instance, trail: Trail, seen: Set<string>): void {
    // `x[each.key]` is listed as `x` and `each.key`.
    const isIndexed = references.some(dependsOnInstance);
    const chosen = (keys: Set<string> | Map<string, unknown>, key: string | undefined) => {
      if (key !== undefined) return [keys.has(key) ? key : ""].filter((each) => keys.has(each));
      return isIndexed && keys.has(instance.key) ? [instance.key] : [...keys.keys()];
    };

    for (const reference of references) {
      const visit = `${scope.address} ${instance.key} ${reference}`;
      if (seen.has(visit)) continue;
      seen.add(visit);
      const [, kind, name = "", key, attribute] = reference.match(REFERENCE) ?? [];

      if (kind === "local") trail.lostIn.push(scope);
      else if (kind === "each" && name === "value") {
        this.#follow(scope, [...referencesIn(instance.forEach), "each.key"], instance, trail, seen);
      } else if (kind === "var" && scope.caller?.call) {
        const { call, ...caller } = scope.caller;
        const calling = { key: caller.key, forEach: call.for_each_expression };
        this.#follow(caller.scope, referencesIn(call.expressions[name]), calling, trail, seen);
      } else if (kind === "module") {
        const keys = this.#moduleKeys.get(join(scope.address, `module.${name}`)) ?? new Set([key ?? ""]);
        for (const inner of chosen(keys, key).map((each) => child(scope, name, each))) {
          const outputs = attribute ? inner.module?.outputs[attribute] : inner.module?.outputs;
          this.#follow(inner, referencesIn(outputs), { key: "" }, trail, seen);
        }
      } else {
        const instances = this.#instances.get(join(scope.address, `${kind}.${name}`));
        for (const each of instances ? chosen(instances, key) : []) {
          const resource = instances?.get(each);
          if (resource) trail.targets.push({ resource, attribute });
        }
      }
    }
  }
}

interface Instance {
  key: string;
  forEach?: unknown;
}

function child(scope: Scope, name: string, key: string): Scope {
  const call = scope.module?.module_calls?.[name];
  return {
    address: join(scope.address, `module.${name}${key}`),
    module: call?.module,
    caller: { scope, name, key, call },
  };
}
