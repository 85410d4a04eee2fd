// Walks the old and the new state of a resource together, and pairs each old value with its new one.
import { isDeepStrictEqual } from "node:util";
import { bothSides, mapSides, type Sides } from "../collections.ts";
import { isObject, type JsonObject, stringsIn } from "../json.ts";
import { documentIn, mayContainMaterial } from "../values/encoding.ts";
import { isPasswordName } from "../values/names.ts";
import { type Step, showPath } from "./path.ts";
import type { Change } from "./plan.ts";

interface Position {
  path: Step[];
  /** The path within a JSON or YAML value. */
  field?: Step[];
  /** The path of the named block that it is in, or "". A block describes one thing, so it is judged as a whole. */
  block: string;
  /** The objects that contain it, where its password may be. */
  parents: Sides<JsonObject[]>;
}

/** One position in a resource, with its non-empty values. A list whose items cannot be told apart gives several. */
export interface Attribute extends Position, Sides<string[]> {
  /** The new value is "known after apply". */
  isUnknown: boolean;
  /** It was there before as null or "", unlike a new block or map key. */
  wasBlank: boolean;
  /** The new value is "", unlike an argument that is removed. */
  isEmptied?: boolean;
}

const UNKNOWN = Symbol("known after apply");
const DEEPEST_FIELD = 32;

export function attributesOf({ before, after, after_unknown }: Change): Attribute[] {
  const top: Position = { path: [], block: "", parents: { before: [], after: [] } };
  return [...pairValues({ before: [before], after: [markUnknown(after, after_unknown)] }, top)];
}

export const hasChanged = ({ before, after, isUnknown }: Attribute): boolean =>
  isUnknown || !isDeepStrictEqual(before, after);

/** The last key on the way to it: `pem` in `tls[0].pem`. */
export const nameOf = ({ path, field = [] }: Attribute): string =>
  [...path, ...field].findLast((step) => typeof step === "string") ?? "";

/** A plan leaves unknown values out of `after`, and marks them in a mask of the same shape. This merges the two. */
function markUnknown(value: unknown, mask: unknown): unknown {
  if (mask === true) return UNKNOWN;
  if (Array.isArray(mask) && Array.isArray(value)) return value.map((item, index) => markUnknown(item, mask[index]));
  if (!isObject(mask) || !isObject(value)) return value;
  const marked = Object.entries(mask).map(([key, innerMask]) => [key, markUnknown(value[key], innerMask)]);
  return { ...value, ...Object.fromEntries(marked) };
}

function* pairValues(values: Sides<unknown[]>, position: Position): Generator<Attribute> {
  const items = mapSides(values, (side) => side.flat(Number.POSITIVE_INFINITY));
  const wasBlank = items.before.some((item) => item === null || item === "");
  if (items.after.includes(UNKNOWN)) {
    yield { ...position, before: stringsIn(items.before), after: [], isUnknown: true, wasBlank };
    return;
  }

  const texts = mapSides(items, (side) => side.filter((item) => isSetScalar(item, position)).map(String));
  const isEmptied = items.after.includes("") && texts.after.length === 0;
  if (bothSides(texts).length > 0) yield* pairTexts({ ...position, ...texts, isUnknown: false, wasBlank, isEmptied });

  const objects = mapSides(items, (side) => side.filter(isObject));
  if (bothSides(objects).length === 0) return;
  if (bothSides(values).some(Array.isArray)) yield* pairBlocks(objects, position);
  else yield* pairKeys(objects, position);
}

function isSetScalar(item: unknown, { field }: Position): boolean {
  if (typeof item === "object") return false;
  // Providers turn null into false or 0 and back. That is no change, except inside a document.
  return field ? item !== "" : Boolean(item);
}

/** Goes on into the fields of values that are JSON or YAML documents. */
function* pairTexts(attribute: Attribute): Generator<Attribute> {
  const { field = [] } = attribute;
  const documents = mapSides(attribute, (side) => side.map(documentIn));
  const areDocuments = !bothSides(documents).includes(undefined) && field.length < DEEPEST_FIELD;
  // Equal documents in other bytes differ in layout alone, which no field would show.
  const differInLayoutOnly = hasChanged(attribute) && isDeepStrictEqual(documents.before, documents.after);
  if (areDocuments && !differInLayoutOnly) yield* pairValues(documents, { ...attribute, field });
  else yield attribute;
}

function stepInto(position: Position, step: Step): Position {
  if (position.field) return { ...position, field: [...position.field, step] };
  return { ...position, path: [...position.path, step] };
}

function* pairKeys(objects: Sides<JsonObject[]>, position: Position): Generator<Attribute> {
  for (const key of new Set(bothSides(objects).flatMap(Object.keys))) {
    const holders = mapSides(objects, (side) => side.filter((object) => Object.hasOwn(object, key)));
    const values = mapSides(holders, (side) => side.map((object) => object[key]));
    yield* pairValues(values, { ...stepInto(position, key), parents: objects });
  }
}

/** The blocks of a set move when their content changes, so they are matched by an identifying key, never by index. */
function* pairBlocks(blocks: Sides<JsonObject[]>, position: Position): Generator<Attribute> {
  const key = identifyingKey(blocks);
  if (!key) {
    yield* pairUnmatched(blocks, blocks.after, position);
    return;
  }

  const oldBlocks = new Map(blocks.before.map((block) => [block[key], block]));
  const added: JsonObject[] = [];
  for (const [index, block] of blocks.after.entries()) {
    const old = oldBlocks.get(block[key]);
    if (!old) {
      added.push(block);
      continue;
    }
    oldBlocks.delete(block[key]);
    const inner = stepInto(position, { label: `${index}`, name: key === "name" ? String(block.name) : undefined });
    const blockPath = showPath([...inner.path, ...(inner.field ?? [])]);
    yield* pairKeys({ before: [old], after: [block] }, { ...inner, block: blockPath });
  }
  yield* pairUnmatched({ before: [...oldBlocks.values()], after: added }, blocks.after, position);
}

/** Blocks with no counterpart are compared as one list. A single new one is shown by its index in `list`. */
function pairUnmatched(blocks: Sides<JsonObject[]>, list: JsonObject[], position: Position): Generator<Attribute> {
  const [first] = blocks.after;
  const label = first && blocks.after.length === 1 ? `${list.indexOf(first)}` : "*";
  return pairKeys(blocks, stepInto(position, { label }));
}

/** `name`, or else a key whose values tell the blocks apart and all stay. */
function identifyingKey({ before, after }: Sides<JsonObject[]>): string | undefined {
  const countValues = (key: string, blocks: JsonObject[]) => new Set(blocks.map((block) => block[key])).size;
  const identifies = (key: string) =>
    before.every((block) => typeof block[key] === "string" && !mayContainMaterial(block[key])) &&
    countValues(key, before) === before.length &&
    countValues(key, after) === after.length;
  if (identifies("name")) return "name";

  const [first, second] = before;
  if (!first || !second) return undefined;
  const valuesStay = (key: string) => countValues(key, before.concat(after)) === after.length;
  return Object.keys(first).find((key) => !isPasswordName(key) && identifies(key) && valuesStay(key));
}
