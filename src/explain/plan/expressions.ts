// A plan keeps no source text. Of each expression it has only a constant, or the list of what it refers to.
import { grouped, memoized } from "../collections.ts";
import { isObject, stringsIn } from "../json.ts";
import type { Step } from "./path.ts";

/** Matches a key as an address writes it: `["a"]` or `[0]`. */
export const KEY_PATTERN = /\[(?:"(?:[^"\\]|\\.)*"|\d+)\]/.source;

export const dependsOnInstance = (reference: string): boolean => /^(?:each\.|count\.index)/.test(reference);

interface Expression {
  references?: string[];
  constant_value?: unknown;
}

/** Any other node is a nested block, or a list of them. A call such as `uuid()` is an empty object. */
const isExpression = (node: unknown): node is Expression =>
  isObject(node) && (Array.isArray(node.references) || "constant_value" in node || Object.keys(node).length === 0);

/** Every reference under a node. One node always gives the same array, so callers can cache by it. */
export function referencesIn(node: unknown): string[] {
  return typeof node === "object" && node !== null ? referencesInObject(node) : [];
}

const referencesInObject = memoized((node: object): string[] => {
  if (!isExpression(node)) return Object.values(node).flatMap(referencesIn);
  const references = (node.references ?? []).map(String);
  // Terraform follows `a.b.c` with its parent `a.b`, which the expression does not use as a whole.
  return references.filter((reference, index) => {
    const previous = references[index - 1] ?? "";
    return !previous.startsWith(`${reference}.`) && !previous.startsWith(`${reference}[`);
  });
});

/**
 * What the configuration says of an attribute: the references of its expression; "computed" if it does not set it;
 * or "dynamic" if the block is not there, since a plan leaves dynamic blocks out.
 */
export type Argument = string[] | "computed" | "dynamic";

export function argumentAt(expressions: unknown, path: Step[]): Argument {
  let nodes = [expressions];
  for (const [depth, step] of path.entries()) {
    // The rest of the path lies within the value of one expression.
    if (depth > 0 && nodes.some(isExpression)) break;
    if (typeof step === "string") {
      const holders = nodes.filter(isObject).filter((node) => Object.hasOwn(node, step));
      const isBlockType = typeof path[depth + 1] === "object";
      if (holders.length === 0) return isBlockType ? "dynamic" : "computed";
      nodes = holders.map((node) => node[step]);
    } else {
      nodes = nodes.flatMap((node) => (Array.isArray(node) ? blocksNamed(node, step.name) : [node]));
      if (nodes.length === 0) return "dynamic";
    }
  }
  return referencesIn(nodes.length === 1 ? nodes[0] : nodes);
}

function constantName(block: unknown): unknown {
  return isObject(block) && isExpression(block.name) ? block.name.constant_value : undefined;
}

const byConstantName = memoized((blocks: unknown[]) => grouped(blocks, constantName));

/** A block whose name is no constant may have any name, so it is included. */
function blocksNamed(blocks: unknown[], name: string | undefined): unknown[] {
  if (name === undefined) return blocks;
  const groups = byConstantName(blocks);
  return [...(groups.get(name) ?? []), ...(groups.get(undefined) ?? [])];
}

/** The names of arguments and nested blocks, and each constant `name` of a block. */
export function configuredNames(node: unknown): string[] {
  if (Array.isArray(node)) return node.flatMap(configuredNames);
  if (!isObject(node) || isExpression(node)) return [];
  return [...Object.keys(node), ...stringsIn(constantName(node)), ...Object.values(node).flatMap(configuredNames)];
}
