// Texts with placeholders: {name} stands for one path segment or a part of one, and {name**} for any number of them.
import type { Reference } from "./references.ts";

const PLACEHOLDER = /\{(\w+)(\*\*)?\}/g;

/** The text that each placeholder stands for in one match. */
export type Values = ReadonlyMap<string, string>;

export const placeholdersIn = (text: string): string[] =>
  [...text.matchAll(PLACEHOLDER)].map(([, name]) => name as string);

export const hasPlaceholder = (text: string): boolean => text.search(PLACEHOLDER) >= 0;

export const endsWithPlaceholder = (text: string): boolean => /\{\w+(\*\*)?\}$/.test(text);

/** Where the first placeholder that spans segments begins; -1 if there is none. */
export const firstDeepPlaceholder = (text: string): number => text.search(/\{\w+\*\*\}/);

/** The text before the first placeholder. */
export const fixedStart = (text: string): string => text.split(PLACEHOLDER, 1)[0] ?? "";

export function fill(template: string, values: Values): string {
  return template.replace(PLACEHOLDER, (whole, name: string) => values.get(name) ?? whole);
}

export type Matcher = (text: string) => Values | undefined;

/** Gives the values that make the template into a text. Where several would, the earlier placeholder takes more. */
export function matcherOf(template: string, { ignoreCase = false } = {}): Matcher {
  const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const names: string[] = [];
  let source = "";
  let end = 0;
  for (const { 0: whole, 1: name = "", 2: isDeep, index } of template.matchAll(PLACEHOLDER)) {
    source += literal(template.slice(end, index));
    end = index + whole.length;
    if (names.includes(name)) {
      source += `(?:\\${names.indexOf(name) + 1})`;
    } else {
      names.push(name);
      source += isDeep ? "(.+)" : "([^/]+)";
    }
  }
  const pattern = new RegExp(`^${source}${literal(template.slice(end))}$`, ignoreCase ? "si" : "s");
  return (text) => {
    const found = pattern.exec(text);
    return found ? new Map(names.map((name, index) => [name, found[index + 1] as string])) : undefined;
  };
}

/** The same for the names of a store. */
export const nameMatcherOf = ({ store, name }: Reference): Matcher =>
  matcherOf(name, { ignoreCase: store.traits.caseInsensitive });
