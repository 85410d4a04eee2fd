// Traces a value that is "known after apply" back to the resources at which it first becomes unknown.
import { cached, memoized } from "../collections.ts";
import type { Configuration } from "../plan/configuration.ts";
import { dependsOnInstance } from "../plan/expressions.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { isDataSource } from "../plan/resources.ts";
import {
  isUnknown,
  mayBeMaterial,
  oldValues,
  type UnknownInputs,
  unknownReferences,
  waitsOnlyForAPlace,
} from "./inputs.ts";
import { Locals } from "./locals.ts";
import { type Resolution, type ResourceAttribute, resolve } from "./references.ts";

export interface Origins {
  /** Data sources whose read is put off until apply, though it need not be. */
  deferredReads: Set<ResourceChange>;
  /** Resources that make a new value during apply, though all their arguments are known. */
  producers: Set<ResourceChange>;
  /** Some step of the way was a local or a dynamic block. */
  byElimination: boolean;
}

const onlyMaterial = memoized(
  (inputs: UnknownInputs): UnknownInputs => ({ ...inputs, attributes: inputs.attributes.filter(mayBeMaterial) }),
);

export class OriginFinder {
  readonly #configuration: Configuration;
  readonly #locals: Locals;
  readonly #origins = new WeakMap<UnknownInputs, Origins>();
  readonly #resolutions = new WeakMap<string[], Map<string, Resolution & UnknownInputs>>();

  constructor(configuration: Configuration) {
    this.#configuration = configuration;
    this.#locals = new Locals(configuration);
  }

  /** Traces an argument of `resource` that contained the values `old`. One in a dynamic block has no `references`. */
  find(resource: ResourceChange, references: string[] | undefined, old: string[] = []): Origins {
    const inputs = this.#inputsOf(resource, references, old);
    return cached(this.#origins, inputs, () => this.#trace(inputs));
  }

  #trace(start: UnknownInputs): Origins {
    const origins: Origins = { deferredReads: new Set(), producers: new Set(), byElimination: false };
    const visited = new Set<ResourceChange>();
    // Breadth first: the loop also reaches what is added to the set on the way.
    const queue = new Set([start]);
    for (const { attributes, byElimination } of queue) {
      if (byElimination && attributes.length > 0) origins.byElimination = true;
      for (const input of attributes) {
        const { resource } = input;
        if (visited.has(resource)) continue;
        visited.add(resource);
        const next = this.#visit(input, origins);
        if (next) queue.add(next);
      }
    }
    return origins;
  }

  /** Adds the resource to `origins` if it is one, and gives those of its inputs that are to be traced in turn. */
  #visit(input: ResourceAttribute, origins: Origins): UnknownInputs | undefined {
    const { resource } = input;
    const references = unknownReferences(this.#configuration, resource);
    if (references.length === 0) {
      if (isDataSource(resource)) origins.deferredReads.add(resource);
      else origins.producers.add(resource);
      return undefined;
    }
    const inputs = this.#inputsOf(resource, references, oldValues(input));
    if (!isDataSource(resource)) return inputs;

    if (waitsOnlyForAPlace(this.#configuration, resource) && inputs.byElimination) {
      origins.deferredReads.add(resource);
      return undefined;
    }
    // A data source that is given unknown material only passes it on, and no edit of its block would have it read
    // sooner. It is to blame only if it waits for something else, such as an id.
    const material = onlyMaterial(inputs);
    const waitsForMore = material.attributes.length < inputs.attributes.length;
    if (waitsForMore || inputs.byElimination) origins.deferredReads.add(resource);
    return material;
  }

  #inputsOf(resource: ResourceChange, references: string[] | undefined, old: string[]): UnknownInputs {
    if (!references) return this.#locals.possibleInputs([this.#configuration.moduleOf(resource)], resource, old);
    const resolved = this.#resolveUnknown(resource, references);
    // One expression, such as a map, may have an unknown id beside the material. The id then explains nothing.
    const material = isDataSource(resource) ? resolved : onlyMaterial(resolved);
    if (material.attributes.length > 0) return material;
    const hidden =
      resolved.modulesWithLocals.length > 0 && this.#locals.possibleInputs(resolved.modulesWithLocals, resource, old);
    if (!hidden) return resolved;
    return resolved.attributes.length === 0 || onlyMaterial(hidden).attributes.length > 0 ? hidden : resolved;
  }

  /** The keys of a map share one expression. So do the instances of a block, unless it uses `each` or `count`. */
  #resolveUnknown(resource: ResourceChange, references: string[]): Resolution & UnknownInputs {
    const byAddress = cached(this.#resolutions, references, () => new Map<string, Resolution & UnknownInputs>());
    const address = differsByInstance(references) ? resource.address : resource.module_address;
    return cached(byAddress, address, () => {
      const { attributes, modulesWithLocals } = resolve(this.#configuration, resource, references);
      return { attributes: attributes.filter(isUnknown), modulesWithLocals, byElimination: false };
    });
  }
}

const differsByInstance = memoized((references: string[]) => references.some(dependsOnInstance));
