import { KEY_PATTERN } from "./expressions.ts";
import type { ModuleCall, ModuleConfig, Plan } from "./plan.ts";
import { inModule } from "./resources.ts";

export interface ModuleInstance {
  /** `module.site["a"]`; empty for the root module. */
  address: string;
  config?: ModuleConfig;
  caller?: Caller;
}

/** The `module` block that makes an instance. */
export interface Caller {
  parent: ModuleInstance;
  name: string;
  /** The instance's key: `["a"]`, `[0]` or empty. */
  key: string;
  call?: ModuleCall;
}

const MODULE_STEP = new RegExp(`module\\.([^.[]+)(${KEY_PATTERN})?`, "g");

export function moduleAt(plan: Plan, address: string): ModuleInstance {
  let module: ModuleInstance = { address: "", config: plan.configuration?.root_module };
  for (const [, name = "", key = ""] of address.matchAll(MODULE_STEP)) module = childModule(module, name, key);
  return module;
}

export function childModule(parent: ModuleInstance, name: string, key: string): ModuleInstance {
  const call = parent.config?.module_calls?.[name];
  return {
    address: inModule(parent.address, `module.${name}${key}`),
    config: call?.module,
    caller: { parent, name, key, call },
  };
}

/** The `module` blocks around an instance, innermost first. */
export function callersOf(module: ModuleInstance): Caller[] {
  return module.caller ? [module.caller, ...callersOf(module.caller.parent)] : [];
}
