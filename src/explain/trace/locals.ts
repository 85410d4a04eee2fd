// A plan holds no expression of a local or a dynamic block, so what is behind one is found by elimination.
import type { Configuration, Scope, Target } from "../plan/configuration.ts";
import { referencesIn } from "../plan/expressions.ts";
import { cached, grouped } from "../collections.ts";
import { blocksOf } from "../values/pem-blocks.ts";
import { isPending, type ResourceChange } from "../plan/plan.ts";
import { type Inputs, isUnknown, mayBeMaterial, oldValues } from "./inputs.ts";
import { unwrapped } from "../values/encoding.ts";

/** The unknown values within reach of some scopes. */
interface Candidates {
  targets: Target[];
  resources: Set<ResourceChange>;
  /** By each PEM block that they held before, or by NO_PEM. */
  byOldPem: Map<string, { target: Target }[]>;
  narrowed: Map<string, Inputs>;
}

const NO_PEM = "";

const pemIn = (values: string[]) => values.flatMap((value) => blocksOf(unwrapped(value)).map(({ base64 }) => base64));

export class Locals {
  readonly #configuration: Configuration;
  readonly #candidates = new Map<string, Candidates>();
  #relevant: Map<ResourceChange, Target[]> | undefined;

  constructor(configuration: Configuration) {
    this.#configuration = configuration;
  }

  /** What a local in one of `scopes` could give to an argument of `user` that held `old`. */
  behind(scopes: Scope[], user: ResourceChange, old: string[]): Inputs {
    const key = JSON.stringify([...new Set(scopes.map(({ address }) => address))]);
    const candidates = cached(this.#candidates, key, () => this.#candidatesIn(scopes));
    const inputs = narrow(candidates, pemIn(old));
    if (!candidates.resources.has(user)) return inputs;
    return { ...inputs, targets: inputs.targets.filter(({ resource }) => resource !== user) };
  }

  #candidatesIn(scopes: Scope[]): Candidates {
    this.#relevant ??= grouped(unknownInputs(this.#configuration), ({ resource }) => resource);
    const targets = [...this.#configuration.withinReach(scopes)].flatMap((each) => this.#relevant?.get(each) ?? []);
    const held = targets.flatMap((target) => {
      const pems = pemIn(oldValues(target));
      return (pems.length > 0 ? pems : [NO_PEM]).map((pem) => ({ pem, target }));
    });
    const resources = new Set(targets.map(({ resource }) => resource));
    return { targets, resources, byOldPem: grouped(held, ({ pem }) => pem), narrowed: new Map() };
  }
}

/** A resource whose old PEM is nowhere in an attribute's old PEM was not its source. */
function narrow({ targets, byOldPem, narrowed }: Candidates, old: string[]): Inputs {
  const pems = old.length > 0 ? [NO_PEM, ...old.filter((pem) => byOldPem.has(pem))] : [];
  return cached(narrowed, JSON.stringify(pems), () => {
    const matching = pems.flatMap((pem) => byOldPem.get(pem) ?? []).map(({ target }) => target);
    return { targets: old.length > 0 ? matching : targets, byElimination: true };
  });
}

/** The unknown values that feed some change, less those that are plainly no material and have another visible use. */
function unknownInputs(configuration: Configuration): Target[] {
  const pending = configuration.plan.resource_changes.filter(isPending);
  const byAddress = new Map(pending.map((resource) => [resource.address, resource]));
  const relevant: Target[] =
    configuration.plan.relevant_attributes?.flatMap(({ resource: address, attribute }) => {
      const resource = byAddress.get(address);
      return resource ? { resource, attribute: attribute?.[0]?.toString() } : [];
    }) ?? [];

  const id = ({ resource, attribute }: Target) => `${resource.address} ${attribute}`;
  const uses = (each: ResourceChange) =>
    configuration.follow(each, referencesIn(configuration.configOf(each)?.expressions));
  const visiblyUsed = new Set(pending.flatMap((each) => uses(each).targets.map(id)));
  return relevant.filter((target) => isUnknown(target) && (mayBeMaterial(target) || !visiblyUsed.has(id(target))));
}
