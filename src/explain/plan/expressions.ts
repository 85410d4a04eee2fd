// A plan keeps no source text: of each expression, only the list of what it refers to.
import type { Step } from "./attributes.ts";
import { grouped, memoized } from "../collections.ts";
import { isObject } from "./plan.ts";
import { stringsIn } from "../values/encoding.ts";

/** An instance key as an address writes it: `["a"]` or `[0]`. */
export const KEY = /\[(?:"(?:[^"\\]|\\.)*"|\d+)\]/.source;

export const dependsOnInstance = (reference: string): boolean => /^(?:each\.|count\.index)/.test(reference);

interface Expression {
  references?: string[];
  constant_value?: unknown;
}

const isExpression = (node: unknown): node is Expression =>
  isObject(node) && (Array.isArray(node.references) || "constant_value" in node || Object.keys(node).length === 0);

/** Every reference under a node. Terraform lists each one's parents after it; those are left out. */
export const referencesIn = (node: unknown): string[] =>
  typeof node === "object" && node ? referencesUnder(node) : [];

const referencesUnder = memoized((node: object): string[] => {
  if (!isExpression(node)) return Object.values(node).flatMap(referencesIn);
  const references = (node.references ?? []).map(String);
  const isParent = (reference: string, at: number) =>
    [".", "["].some((next) => references[at - 1]?.startsWith(reference + next));
  return references.filter((reference, at) => !isParent(reference, at));
});

/**
 * The references of the argument at `path`; "computed" if the configuration does not set it; or "dynamic" if
 * its block is not there, since a plan leaves dynamic blocks out.
 */
export function argumentAt(expressions: unknown, path: Step[]): string[] | "computed" | "dynamic" {
  let nodes = [expressions];
  for (const [depth, step] of path.entries()) {
    if (depth > 0 && nodes.some(isExpression)) break;
    if (typeof step === "string") {
      nodes = nodes.flatMap((node) => (isObject(node) && Object.hasOwn(node, step) ? [node[step]] : []));
      if (nodes.length === 0) return typeof path[depth + 1] === "object" ? "dynamic" : "computed";
    } else {
      nodes = nodes.flatMap((node) => (Array.isArray(node) ? blocksNamed(node, step.name) : [node]));
      if (nodes.length === 0) return "dynamic";
    }
  }
  return referencesIn(nodes.length === 1 ? nodes[0] : nodes);
}

const nameOf = (block: unknown) =>
  isObject(block) && isExpression(block.name) ? block.name.constant_value : undefined;
const byName = memoized((blocks: unknown[]) => grouped(blocks, nameOf));

/** A block whose name is no constant may have any. */
const blocksNamed = (blocks: unknown[], name: string | undefined) =>
  name === undefined ? blocks : [name, undefined].flatMap((each) => byName(blocks).get(each) ?? []);

/** The names of arguments and nested blocks, and each constant `name` of a block. */
export function blockNamesIn(node: unknown): string[] {
  if (Array.isArray(node)) return node.flatMap(blockNamesIn);
  if (!isObject(node) || isExpression(node)) return [];
  return [...Object.keys(node), ...stringsIn(nameOf(node)), ...Object.values(node).flatMap(blockNamesIn)];
}
