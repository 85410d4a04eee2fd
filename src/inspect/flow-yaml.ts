import { escapeJson } from "../model/text.ts";

const PLAIN = /^[A-Za-z_]([\w./:@+-]*[\w/])?$/;
const KEYWORD = /^(true|false|null|yes|no|on|off|y|n)$/i;

/** A value as YAML on one line. Whatever a text contains, it is read back as that text, and no terminal obeys it. */
export function flowYaml(value: unknown): string {
  if (typeof value === "string") {
    return PLAIN.test(value) && !KEYWORD.test(value) ? value : escapeJson(JSON.stringify(value));
  }
  if (Array.isArray(value)) return `[${value.map(flowYaml).join(", ")}]`;
  return typeof value === "object" && value ? `{ ${yamlPairs(value).join(", ")} }` : String(value);
}

/** `key: value` for each member that is defined. */
export const yamlPairs = (object: object): string[] =>
  Object.entries(object)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${flowYaml(key)}: ${flowYaml(value)}`);
