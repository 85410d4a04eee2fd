// A plan holds no expression of a local or a dynamic block, so what is behind one is found by elimination.
import { cached, grouped } from "../collections.ts";
import type { Configuration } from "../plan/configuration.ts";
import { referencesIn } from "../plan/expressions.ts";
import type { ModuleInstance } from "../plan/modules.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { isPending } from "../plan/resources.ts";
import { textIn } from "../values/encoding.ts";
import { pemBlocksIn } from "../values/pem-blocks.ts";
import { isUnknown, mayBeMaterial, oldValues, type UnknownInputs } from "./inputs.ts";
import { type ResourceAttribute, reachableFromLocals, resolve } from "./references.ts";

/** The unknown values that the locals of some modules can reach. */
interface Candidates {
  all: ResourceAttribute[];
  resources: Set<ResourceChange>;
  /** By each PEM block that they held before the change, or by NO_PEM. */
  byOldBlock: Map<string, ResourceAttribute[]>;
  /** The results of `narrowByOldValue`. */
  narrowed: Map<string, UnknownInputs>;
}

const NO_PEM = "";

const blockContentsIn = (values: string[]): string[] =>
  values.flatMap((value) => pemBlocksIn(textIn(value))).map(({ der }) => der.toString("base64"));

export class Locals {
  readonly #configuration: Configuration;
  readonly #candidates = new Map<string, Candidates>();
  #suspects: Map<ResourceChange, ResourceAttribute[]> | undefined;

  constructor(configuration: Configuration) {
    this.#configuration = configuration;
  }

  /** What a local in one of `modules` could give to an argument of `consumer` that held the values `old`. */
  possibleInputs(modules: ModuleInstance[], consumer: ResourceChange, old: string[]): UnknownInputs {
    const key = JSON.stringify([...new Set(modules.map(({ address }) => address))]);
    const candidates = cached(this.#candidates, key, () => this.#findCandidates(modules));
    const inputs = narrowByOldValue(candidates, blockContentsIn(old));
    if (!candidates.resources.has(consumer)) return inputs;
    // A resource cannot be its own input.
    return { ...inputs, attributes: inputs.attributes.filter(({ resource }) => resource !== consumer) };
  }

  #findCandidates(modules: ModuleInstance[]): Candidates {
    this.#suspects ??= grouped(suspectsIn(this.#configuration), ({ resource }) => resource);
    const reachable = [...reachableFromLocals(this.#configuration, modules)];
    const all = reachable.flatMap((resource) => this.#suspects?.get(resource) ?? []);

    const byOldBlock = new Map<string, ResourceAttribute[]>();
    for (const candidate of all) {
      const blocks = blockContentsIn(oldValues(candidate));
      if (blocks.length === 0) blocks.push(NO_PEM);
      for (const block of blocks) cached(byOldBlock, block, (): ResourceAttribute[] => []).push(candidate);
    }
    return { all, resources: new Set(all.map(({ resource }) => resource)), byOldBlock, narrowed: new Map() };
  }
}

/** A candidate that held PEM before, none of which is in the argument's old value, was not its input. */
function narrowByOldValue({ all, byOldBlock, narrowed }: Candidates, oldBlocks: string[]): UnknownInputs {
  if (oldBlocks.length === 0) return cached(narrowed, "all", () => ({ attributes: all, byElimination: true }));
  const matching = [NO_PEM, ...oldBlocks.filter((block) => byOldBlock.has(block))];
  return cached(narrowed, JSON.stringify(matching), () => ({
    attributes: matching.flatMap((block) => byOldBlock.get(block) ?? []),
    byElimination: true,
  }));
}

/**
 * The plan's `relevant_attributes` lists every value that feeds some change. These are the unknown ones, less those
 * that are plainly no material and whose listing a visible reference explains.
 */
function suspectsIn(configuration: Configuration): ResourceAttribute[] {
  const pending = configuration.plan.resource_changes.filter(isPending);
  const idOf = ({ resource, attribute }: ResourceAttribute) => `${resource.address} ${attribute}`;
  const visiblyUsed = new Set<string>();
  for (const resource of pending) {
    const references = referencesIn(configuration.configOf(resource)?.expressions);
    for (const used of resolve(configuration, resource, references).attributes) visiblyUsed.add(idOf(used));
  }

  const pendingByAddress = new Map(pending.map((resource) => [resource.address, resource]));
  const suspects: ResourceAttribute[] = [];
  for (const relevant of configuration.plan.relevant_attributes ?? []) {
    const resource = pendingByAddress.get(relevant.resource);
    if (!resource) continue;
    const input = { resource, attribute: relevant.attribute?.[0]?.toString() };
    if (isUnknown(input) && (mayBeMaterial(input) || !visiblyUsed.has(idOf(input)))) suspects.push(input);
  }
  return suspects;
}
