// Edits the text of the user's config. Comments, quotes and spacing stay as they are wherever they can.
import { isAbsolute, resolve } from "node:path";
import { isAlias, isCollection, isMap, isNode, isPair, isScalar, isSeq, type Node, parseDocument, visit } from "yaml";
import { flowYaml } from "../inspect/flow-yaml.ts";
import { STORE_KINDS } from "../stores/registry.ts";

const PATH_OPTIONS = new Set<unknown>(STORE_KINDS.flatMap(({ pathOptions = [] }) => pathOptions));

const parse = (text: string) => parseDocument(text, { merge: true, logLevel: "error" });

/** The stores' relative paths start at `folder`, and must go on doing so wherever the text is saved. */
export function withAbsolutePaths(text: string, folder: string): string {
  const document = parse(text);
  const edits: { start: number; end: number; path: string }[] = [];
  visit(document.get("stores") as Node, {
    Pair(_index, { key, value }, ancestors) {
      // An option lies right under its store's name, or under a `<<` that is merged into the store.
      const keysAbove = ancestors.filter(
        (one) => isPair(one) && isScalar(one.key) && typeof one.key.value !== "symbol",
      );
      if (keysAbove.length !== 1 || !isScalar(key) || !PATH_OPTIONS.has(key.value) || !isNode(value)) return;
      const path = String(isAlias(value) ? value.resolve(document) : value);
      const [start = 0, end = 0] = value.range ?? [];
      if (!isAbsolute(path)) edits.push({ start, end, path: resolve(folder, path) });
    },
  });
  let edited = text;
  for (const { start, end, path } of edits.toReversed()) {
    const lineEnd = edited[end - 1] === "\n" ? "\n" : "";
    edited = edited.slice(0, start) + flowYaml(path) + lineEnd + edited.slice(end);
  }
  return edited;
}

/** Adds lines to the end of `syncs`. They come without indentation, and get that of the entries that are there. */
export function withSyncLines(given: string, lines: string[]): string {
  const text = inBlockStyle(given);
  const document = parse(text);
  const syncs = document.get("syncs");
  const last = isSeq(syncs) ? syncs : (document.contents as Node);
  const indent = " ".repeat(isSeq(syncs) ? columnOf(syncs, text) : 2);
  const added = lines.map((line) => (line ? `${indent}${line}\n` : "\n")).join("");
  const end = text.indexOf("\n", (last.range?.[1] ?? 0) - 1) + 1;
  return `${text.slice(0, end)}\n${isSeq(syncs) ? "" : "syncs:\n"}${added}${text.slice(end)}`;
}

const columnOf = ({ range }: Node, text: string): number => {
  const start = range?.[0] ?? 0;
  return start - (text.lastIndexOf("\n", start - 1) + 1);
};

/** Lines cannot be added to JSON or to a list in brackets, so such a config is laid out anew. */
function inBlockStyle(text: string): string {
  const document = parse(text);
  const { contents } = document;
  const syncs = document.get("syncs");
  const isBlock = isMap(contents) && !contents.flow && columnOf(contents, text) === 0;
  if (isBlock && (syncs === undefined || (isSeq(syncs) && !syncs.flow))) return text;

  if (isSeq(syncs) && !syncs.items.length) document.delete("syncs");
  for (const node of [contents, document.get("stores"), syncs]) {
    if (isCollection(node)) node.flow = false;
  }
  return document.toString({ lineWidth: 0 });
}
