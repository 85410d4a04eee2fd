import { cached, memoized } from "../collections.ts";
import { callersOf, type ModuleInstance, moduleAt } from "./modules.ts";
import type { ModuleConfig, Plan, ResourceChange, ResourceConfig } from "./plan.ts";
import { blockAddress, inModule, instanceKey, localAddress } from "./resources.ts";

const blocksByAddress = memoized(
  ({ resources }: ModuleConfig) => new Map(resources.map((block) => [block.address, block])),
);

/** Links the resources of a plan to the blocks that declare them, and looks them up by address. */
export class Configuration {
  readonly plan: Plan;
  readonly #instances = new Map<string, Map<string, ResourceChange>>();
  readonly #moduleKeys = new Map<string, Set<string>>();
  readonly #resourcesAt = new Map<string, ResourceChange[]>();

  constructor(plan: Plan) {
    this.plan = plan;
    for (const resource of plan.resource_changes) this.#add(resource);
  }

  moduleOf(resource: ResourceChange): ModuleInstance {
    return moduleAt(this.plan, resource.module_address);
  }

  configOf(resource: ResourceChange): ResourceConfig | undefined {
    const { config } = this.moduleOf(resource);
    return config && blocksByAddress(config).get(localAddress(resource));
  }

  /** The instances of a `resource` or `data` block, by key. */
  instancesOf(address: string): Map<string, ResourceChange> | undefined {
    return this.#instances.get(address);
  }

  /** The instance keys of a `module` block. Only instances that have resources are known. */
  moduleKeysOf(address: string): Set<string> | undefined {
    return this.#moduleKeys.get(address);
  }

  /** All that an address stands for, whether it is that of an instance, a block or a module. */
  resourcesAt(address: string): ResourceChange[] | undefined {
    return this.#resourcesAt.get(address);
  }

  #add(resource: ResourceChange): void {
    const addresses = new Set([resource.address, blockAddress(resource)]);
    for (const { parent, name, key } of callersOf(this.moduleOf(resource))) {
      const call = inModule(parent.address, `module.${name}`);
      cached(this.#moduleKeys, call, () => new Set<string>()).add(key);
      addresses.add(call).add(call + key);
    }
    for (const address of addresses) cached(this.#resourcesAt, address, (): ResourceChange[] => []).push(resource);
    if (resource.deposed) return;
    cached(this.#instances, blockAddress(resource), () => new Map()).set(instanceKey(resource), resource);
  }
}
