import type { Complain } from "./problems.ts";
import { label } from "./references.ts";
import type { RawSync } from "./schema.ts";
import { inputsOf, type Sync } from "./sync.ts";
import { hasPlaceholder, placeholdersIn } from "./template.ts";

/** Every placeholder gets its value from the first source, and each match must get a name and secrets of its own. */
export function checkPlaceholders(raw: RawSync, sync: Sync, complain: Complain): void {
  const [first = ""] = [raw.from].flat();
  const defined = placeholdersIn(first.split("#")[0] ?? "");
  const destinations = raw.to.map(({ secret, fields = {} }) => [secret, ...Object.keys(fields)].join());
  const passwords = [raw.passwords, raw.to.map(({ password }) => password ?? "")].flat();
  const endpoints = raw.serves.flatMap(({ address, serverName = "" }) => [address, serverName]);
  const texts = [raw.name, raw.select ?? "", ...endpoints, ...destinations, ...passwords, ...inputsOf(sync).map(label)];

  if (texts.some((text) => /\{\s*\}|\{\s+\w+\s*\}|\{\w+\s+\}|\{\w+\*\}/.test(text))) {
    complain([], "a placeholder is a word in braces, such as {name} or {name**}, with no spaces.");
  }
  const missing = texts.flatMap(placeholdersIn).find((name) => !defined.includes(name));
  if (missing) {
    complain(["from"], `the name of the first source must hold {${missing}}, since it is used here.`);
    return;
  }
  if (!defined.length) {
    if (raw.optional) complain(["optional"], "applies to a pattern only, whose first source holds {name}.");
    return;
  }
  const wanted = `{${defined.at(-1)}}`;
  if (!hasPlaceholder(raw.name)) complain(["name"], `must hold ${wanted}, so that each match has a name of its own.`);
  for (const [index, destination] of destinations.entries()) {
    if (hasPlaceholder(destination)) continue;
    complain(["to", index, "secret"], `must hold ${wanted}, or every match would write this secret.`);
  }
}
