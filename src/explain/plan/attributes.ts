import { isDeepStrictEqual } from "node:util";
import { type Change, isObject } from "./plan.ts";
import { documentIn, isPasswordName, mayHoldMaterial, stringsIn } from "../values/encoding.ts";

/** A key of an object, or one block of a list: `label` is how it is shown when it has no `name`. */
export type Step = string | { label: string; name?: string };

export interface Sides<Value> {
  before: Value;
  after: Value;
}

/** One place in a resource, with its non-empty values. A list that has nothing to tell its items apart gives several. */
export interface Attribute extends Sides<string[]> {
  path: Step[];
  /** The path within a JSON or YAML value. */
  field?: Step[];
  /** Attributes of one block describe one thing, and are judged together. */
  block: string;
  isUnknown: boolean;
  /** The place was there before, with no value: unlike a new block or map key. */
  wasBlank: boolean;
  /** The objects that hold it, where a password may be. */
  parents: Sides<Record<string, unknown>[]>;
}

type Place = Pick<Attribute, "path" | "field" | "block" | "parents">;

const UNKNOWN = Symbol("known after apply");
const DEEPEST_FIELD = 32;

/** Pairs each old value of a change with its new one. */
export function attributesOf({ before, after, after_unknown }: Change): Attribute[] {
  const top = { path: [], block: "", parents: { before: [], after: [] } };
  return [...pair({ before: [before], after: [markUnknown(after, after_unknown)] }, top)];
}

export const hasChanged = ({ before, after, isUnknown }: Attribute): boolean =>
  isUnknown || !isDeepStrictEqual(before, after);

export const keyOf = ({ path, field = [] }: Attribute): string =>
  [...path, ...field].findLast((step) => typeof step === "string") ?? "";

export function showPath(path: Step[]): string {
  const show = (step: Step) => {
    if (typeof step !== "string") return `[${step.name ? JSON.stringify(step.name) : step.label}]`;
    // A long key is quoted even if it could pass for a name, so that the report can tell where it ends.
    return /^[A-Za-z_][\w-]{0,58}$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  };
  return path.map(show).join("").replace(/^\./, "");
}

function markUnknown(value: unknown, unknown: unknown): unknown {
  if (unknown === true) return UNKNOWN;
  if (Array.isArray(unknown) && Array.isArray(value)) return value.map((item, at) => markUnknown(item, unknown[at]));
  if (!isObject(unknown) || !isObject(value)) return value;
  const marked = Object.entries(unknown).map(([key, inner]) => [key, markUnknown(value[key], inner)]);
  return { ...value, ...Object.fromEntries(marked) };
}

const both = <From, To>({ before, after }: Sides<From>, map: (side: From) => To): Sides<To> => ({
  before: map(before),
  after: map(after),
});

function* pair(values: Sides<unknown[]>, place: Place): Generator<Attribute> {
  const items = both(values, (side) => side.flat(Number.POSITIVE_INFINITY));
  const leaf = { ...place, isUnknown: false, wasBlank: items.before.some((item) => item === null || item === "") };
  if (items.after.includes(UNKNOWN)) {
    yield { ...leaf, before: stringsIn(items.before), after: [], isUnknown: true };
    return;
  }

  // Providers turn null into false or 0 and back, which is no change outside a document.
  const isSet = (item: unknown) => (place.field ? item !== null && item !== "" : Boolean(item));
  const texts = both(items, (side) => side.filter((item) => typeof item !== "object" && isSet(item)).map(String));
  if (texts.before.length + texts.after.length > 0) yield* pairTexts({ ...leaf, ...texts });

  const objects = both(items, (side) => side.filter(isObject));
  if (objects.before.length + objects.after.length === 0) return;
  const isList = [...values.before, ...values.after].some(Array.isArray);
  yield* isList ? pairBlocks(objects, place) : pairKeys(objects, place);
}

function* pairTexts(attribute: Attribute): Generator<Attribute> {
  const documents = both(attribute, (side) => side.map(documentIn));
  const { field = [] } = attribute;
  const isStructured = ![...documents.before, ...documents.after].includes(undefined) && field.length < DEEPEST_FIELD;
  // Equal documents in other bytes differ in layout alone, which no field shows.
  if (!isStructured || (hasChanged(attribute) && isDeepStrictEqual(documents.before, documents.after))) yield attribute;
  else yield* pair(documents, { ...attribute, field });
}

type Objects = Sides<Record<string, unknown>[]>;

const within = (place: Place, step: Step): Place =>
  place.field ? { ...place, field: [...place.field, step] } : { ...place, path: [...place.path, step] };

function* pairKeys(objects: Objects, place: Place): Generator<Attribute> {
  for (const key of new Set([...objects.before, ...objects.after].flatMap(Object.keys))) {
    const values = both(objects, (side) => side.filter((each) => Object.hasOwn(each, key)).map((each) => each[key]));
    yield* pair(values, { ...within(place, key), parents: objects });
  }
}

/** A set's blocks move when their content changes, so they are matched by what identifies them and never by index. */
function* pairBlocks(blocks: Objects, place: Place): Generator<Attribute> {
  const id = identifyingKey(blocks);
  const unmatched = new Map(blocks.before.map((block, index) => [id ? block[id] : index, block]));
  const added: Objects["after"] = [];
  for (const [index, block] of blocks.after.entries()) {
    const old = id && unmatched.get(block[id]);
    if (!old) {
      added.push(block);
      continue;
    }
    unmatched.delete(block[id]);
    const name = id === "name" ? String(block.name) : undefined;
    const inner = within(place, { label: `${index}`, name });
    const path = showPath([...inner.path, ...(inner.field ?? [])]);
    yield* pairKeys({ before: [old], after: [block] }, { ...inner, block: path });
  }
  const [only, ...more] = added;
  const label = only && more.length === 0 ? `${blocks.after.indexOf(only)}` : "*";
  yield* pairKeys({ before: [...unmatched.values()], after: added }, within(place, { label }));
}

function identifyingKey({ before, after }: Objects): string | undefined {
  const isUnique = (key: string, side: Objects["before"]) =>
    new Set(side.map((each) => each[key])).size === side.length;
  const identifies = (key: string) =>
    before.every((block) => typeof block[key] === "string" && !mayHoldMaterial(block[key])) &&
    isUnique(key, before) &&
    isUnique(key, after);
  if (identifies("name")) return "name";
  const isKept = (key: string) => new Set([...before, ...after].map((block) => block[key])).size === after.length;
  const others = before.length > 1 ? Object.keys(before[0] ?? {}) : [];
  return others.find((key) => !isPasswordName(key) && identifies(key) && isKept(key));
}
