import leven from "leven";
import type { z } from "zod";
import { listed } from "../model/text.ts";

export type Path = PropertyKey[];

export interface ConfigProblem {
  path: Path;
  message: string;
}

export type Complain = (path: Path, message: string) => void;

/** Ends a sentence about a mistyped word with the one probably meant, or else with all the choices. */
export function suggest(word: unknown, choices: readonly string[]): string {
  const distance = (choice: string) => leven(String(word).toLowerCase(), choice.toLowerCase());
  const [closest] = choices.toSorted((a, b) => distance(a) - distance(b));
  // Two edits turn any short word into any other, unless they only swap its letters.
  const letters = (text: string) => [...text].sort().join("");
  const isClose =
    closest &&
    (distance(closest) <= Math.max(closest.length > 3 ? 2 : 1, closest.length / 3) ||
      letters(closest) === letters(String(word)));
  return isClose ? `Did you mean "${closest}"?` : `Choose from: ${listed(choices, 16)}.`;
}

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  boolean: "true or false",
  number: "a number",
  int: "a whole number",
  array: "a list",
  object: "a map of keys",
  record: "a map of keys",
};

/** Words a schema issue. Values are never quoted: one may be a password in the wrong place. */
export function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "unrecognized_keys": {
      const known = Object.keys((issue.inst as z.ZodObject).shape);
      return issue.keys.map((key) => `unknown key. ${suggest(key, known)}`).join("\n");
    }
    case "invalid_value":
      return `unknown value. ${suggest(issue.input, issue.values.map(String))}`;
    case "invalid_type": {
      if (issue.input === undefined) return "is missing.";
      if (issue.expected === "object" && (issue.inst as Partial<z.ZodObject>).shape?.format) {
        return "must be a map of keys, such as { secret: STORE:NAME }.";
      }
      const needsQuotes = issue.expected === "string" && issue.input !== null && !Array.isArray(issue.input);
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}.${needsQuotes ? " Put it in quotes." : ""}`;
    }
    case "invalid_union": {
      if (!issue.discriminator) return issue.input === undefined ? "is missing." : undefined;
      const types = [...((issue.inst as z.ZodType)._zod.propValues?.type ?? [])].map(String);
      const given = (issue.input as { type?: unknown }).type;
      return `${given === undefined ? "is missing" : "unknown value"}. ${suggest(given ?? "", types)}`;
    }
    case "too_small":
      return issue.origin === "string" || issue.origin === "array" ? "must not be empty." : undefined;
    case "invalid_format":
      return issue.format === "url" ? "must be a URL that starts with https:// or http://." : undefined;
    default:
      return undefined;
  }
}

export function problemsOf(issues: z.core.$ZodIssue[], parent: Path = []): ConfigProblem[] {
  return issues.flatMap((issue) => {
    const path = [...parent, ...issue.path];
    if (issue.code === "unrecognized_keys") {
      const messages = issue.message.split("\n");
      return issue.keys.map((key, index) => ({ path: [...path, key], message: messages[index] ?? issue.message }));
    }
    if (issue.code !== "invalid_union" || !issue.errors.length) return [{ path, message: issue.message }];
    // The alternative that got furthest is the one that was meant.
    const gotInside = (branch: z.core.$ZodIssue[]) =>
      branch.some(({ code, path }) => path.length || ["unrecognized_keys", "too_small"].includes(code)) ||
      branch.some((inner) => inner.code === "invalid_value" && inner.values.length > 1);
    return problemsOf(issue.errors.find(gotInside) ?? issue.errors[0] ?? [], path);
  });
}
