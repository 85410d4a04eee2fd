import type { Configuration, Scope } from "../plan/configuration.ts";
import { dependsOnInstance } from "../plan/expressions.ts";
import { Locals } from "./locals.ts";
import { cached, memoized } from "../collections.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { type Inputs, isUnknown, mayBeMaterial, unknownReferences } from "./inputs.ts";

/** Where an unknown value can come from. */
export interface Origins extends Pick<Inputs, "byElimination"> {
  /** Data sources whose read is put off, though it need not be. */
  reads: Set<ResourceChange>;
  /** Resources that make a new value during apply, though all their arguments are known. */
  makers: Set<ResourceChange>;
}

const materialAmong = memoized(
  (inputs: Inputs): Inputs => ({ ...inputs, targets: inputs.targets.filter(mayBeMaterial) }),
);

export class OriginFinder {
  readonly #configuration: Configuration;
  readonly #locals: Locals;

  constructor(configuration: Configuration) {
    this.#configuration = configuration;
    this.#locals = new Locals(configuration);
  }

  /** Traces back an argument of `start` that held `old`. Without references, the plan does not show its expression. */
  find(start: ResourceChange, references: string[] | undefined, old: string[] = []): Origins {
    return this.#trace(this.#inputsOf(start, references, old));
  }

  readonly #trace = memoized((first: Inputs): Origins => {
    const origins: Origins = { reads: new Set(), makers: new Set(), byElimination: false };
    const visited = new Set<ResourceChange>();
    const queue = new Set([first]);
    for (const { targets, byElimination } of queue) {
      origins.byElimination ||= byElimination && targets.length > 0;
      for (const { resource } of targets) {
        if (visited.has(resource)) continue;
        visited.add(resource);
        const references = unknownReferences(this.#configuration, resource);
        const inputs = references.length > 0 ? this.#inputsOf(resource, references, []) : undefined;
        if (!inputs) (resource.mode === "data" ? origins.reads : origins.makers).add(resource);
        else if (resource.mode !== "data") queue.add(inputs);
        else {
          // One that is given unknown material only passes it on: no edit of its block would have it read sooner.
          const material = materialAmong(inputs);
          if (inputs.byElimination || material.targets.length < inputs.targets.length) origins.reads.add(resource);
          queue.add(material);
        }
      }
    }
    return origins;
  });

  /** The keys of a map share one expression, and so do the instances of a block unless it tells them apart. */
  readonly #follow = memoized((references: string[]) => {
    const isByInstance = references.some(dependsOnInstance);
    const trails = new Map<string, Inputs & { lostIn: Scope[] }>();
    return (resource: ResourceChange) =>
      cached(trails, isByInstance ? resource.address : resource.module_address, () => {
        const { targets, lostIn } = this.#configuration.follow(resource, references);
        return { targets: targets.filter(isUnknown), byElimination: false, lostIn };
      });
  });

  #inputsOf(resource: ResourceChange, references: string[] | undefined, old: string[]): Inputs {
    const direct = references && this.#follow(references)(resource);
    // A local beside a reference that explains the unknown value need not be unknown itself.
    if (direct?.targets.length) return direct;
    return this.#locals.behind(direct?.lostIn ?? [this.#configuration.scopeOf(resource)], resource, old);
  }
}
