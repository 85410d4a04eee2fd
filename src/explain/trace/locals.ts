// A plan contains no expression of a local or a dynamic block, so what is behind one is found by elimination.
import { cached, grouped } from "../collections.ts";
import { isObject } from "../json.ts";
import type { Configuration } from "../plan/configuration.ts";
import { referencesIn } from "../plan/expressions.ts";
import { callersOf, type ModuleInstance } from "../plan/modules.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { instanceKey, isDataSource, isPending } from "../plan/resources.ts";
import { mayContainMaterial, textIn } from "../values/encoding.ts";
import { pemBlocksIn } from "../values/pem-blocks.ts";
import { isUnknown, mayBeMaterial, oldValues, type UnknownInputs } from "./inputs.ts";
import { type ResourceAttribute, reachableFromLocals, resolve } from "./references.ts";

/** The unknown values that the locals of some modules can reach. */
interface Candidates {
  /** Data sources that are not read until apply. */
  reads: ResourceAttribute[];
  readsByKey: Map<string, ResourceAttribute[]>;
  /** Material that a resource computes, by each PEM block or keystore that it contained before the change. */
  byOldMaterial: Map<string, ResourceAttribute[]>;
  /** Values that contained no material: those of a new resource, and ids. */
  others: ResourceAttribute[];
  material: ResourceAttribute[];
  /** The results of `narrow`, so that arguments with the same candidates are traced once. */
  narrowed: Map<string, UnknownInputs>;
}

/** Data sources of such types can give a certificate. A policy document, for one, is often deferred and cannot. */
const READS_STORED_VALUE = /secret|cert|vault|parameter|file|object|remote_state|output|http|external|config_map/;

function materialIn(values: string[]): string[] {
  return values.filter(mayContainMaterial).flatMap((value) => {
    const blocks = pemBlocksIn(textIn(value));
    return blocks.length > 0 ? blocks.map(({ der }) => der.toString("base64")) : value;
  });
}

export class Locals {
  readonly #configuration: Configuration;
  readonly #candidates = new Map<string, Candidates>();
  #suspects: Map<ResourceChange, ResourceAttribute[]> | undefined;

  constructor(configuration: Configuration) {
    this.#configuration = configuration;
  }

  /** What a local in one of `modules` could give to an argument of `consumer` that had the values `old`. */
  possibleInputs(modules: ModuleInstance[], consumer: ResourceChange, old: string[]): UnknownInputs {
    const key = JSON.stringify([...new Set(modules.map(({ address }) => address))]);
    const candidates = cached(this.#candidates, key, () => this.#findCandidates(modules));
    return narrow(candidates, materialIn(old), this.#keyOf(consumer));
  }

  /** The `for_each` or `count` key of the resource, or else of the nearest module around it that has one. */
  #keyOf(resource: ResourceChange): string {
    const keys = [instanceKey(resource), ...callersOf(this.#configuration.moduleOf(resource)).map(({ key }) => key)];
    return keys.find(Boolean) ?? "";
  }

  #findCandidates(modules: ModuleInstance[]): Candidates {
    this.#suspects ??= grouped(suspectsIn(this.#configuration), ({ resource }) => resource);
    const reachable = [...reachableFromLocals(this.#configuration, modules)];
    const all = reachable.flatMap((resource) => this.#suspects?.get(resource) ?? []);
    const reads = all.filter(({ resource }) => isDataSource(resource));
    const computed = all.filter(({ resource }) => !isDataSource(resource));

    const byOldMaterial = new Map<string, ResourceAttribute[]>();
    const others: ResourceAttribute[] = [];
    for (const candidate of computed) {
      const old = materialIn(oldValues(candidate));
      if (old.length === 0) others.push(candidate);
      for (const item of old) cached(byOldMaterial, item, (): ResourceAttribute[] => []).push(candidate);
    }
    const readsByKey = grouped(reads, ({ resource }) => this.#keyOf(resource));
    return { reads, readsByKey, byOldMaterial, others, material: computed.filter(mayBeMaterial), narrowed: new Map() };
  }
}

/**
 * An argument's old material came either from a resource that had the same material, or from a data source, of which a
 * plan has no old value. Only where there is neither can some other unknown value be behind it.
 */
function narrow(candidates: Candidates, old: string[], key: string): UnknownInputs {
  const { byOldMaterial, readsByKey, narrowed } = candidates;
  const matching = old.filter((item) => byOldMaterial.has(item));
  const sameKey = key ? readsByKey.get(key) : undefined;
  return cached(narrowed, JSON.stringify([old.length > 0, sameKey && key, matching]), () => {
    const producers = old.length > 0 ? matching.flatMap((item) => byOldMaterial.get(item) ?? []) : candidates.material;
    const likely = [...producers, ...(sameKey ?? candidates.reads)];
    return { attributes: likely.length > 0 ? likely : candidates.others, byElimination: true };
  });
}

/**
 * The plan's `relevant_attributes` lists the values that feed some change. These are the unknown ones, less those that
 * are plainly no material and whose listing a visible reference explains.
 */
function suspectsIn(configuration: Configuration): ResourceAttribute[] {
  const { resource_changes, relevant_attributes = [] } = configuration.plan;
  const pending = resource_changes.filter(isPending);
  const idOf = ({ resource, attribute }: ResourceAttribute) => `${resource.address} ${attribute}`;
  const visiblyUsed = new Set<string>();
  for (const resource of pending) {
    const references = referencesIn(configuration.configOf(resource)?.expressions);
    for (const used of resolve(configuration, resource, references).attributes) visiblyUsed.add(idOf(used));
  }

  // The list lacks what only a dynamic block uses, so these reads count whether or not they are in it.
  const isStoreRead = (resource: ResourceChange) => isDataSource(resource) && READS_STORED_VALUE.test(resource.type);
  const suspects: ResourceAttribute[] = pending.filter(isStoreRead).map((resource) => ({ resource }));
  for (const relevant of relevant_attributes) {
    // An address with no key stands for every instance of its block.
    for (const resource of configuration.resourcesAt(relevant.resource) ?? []) {
      const input = { resource, attribute: relevant.attribute?.[0]?.toString() };
      if (!isPending(resource) || isStoreRead(resource) || !isUnknown(input)) continue;
      const isExplained = visiblyUsed.has(idOf(input));
      const inputs = isDataSource(resource) ? [input] : computedParts(configuration, input);
      suspects.push(...inputs.filter((one) => !isExplained || (!isDataSource(resource) && mayBeMaterial(one))));
    }
  }
  return suspects;
}

/** An unknown argument only passes a value on, as in another resource that uses the same local. */
function computedParts(configuration: Configuration, { resource, attribute }: ResourceAttribute): ResourceAttribute[] {
  const unknown = resource.change.after_unknown;
  const configured = configuration.configOf(resource)?.expressions ?? {};
  const names = attribute ? [attribute] : Object.keys(isObject(unknown) ? unknown : {});
  const isComputed = (name: string) => !Object.hasOwn(configured, name) && isObject(unknown) && unknown[name] === true;
  return names.filter(isComputed).map((name) => ({ resource, attribute: name }));
}
