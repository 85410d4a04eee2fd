import { buildDestination, whyMisplaced } from "./build-destination.ts";
import { globMatcher } from "./globs.ts";
import { PLACEHOLDER } from "./patterns.ts";
import type { Complain, Path } from "./problems.ts";
import type { ReferenceReader } from "./reference-reader.ts";
import { label } from "./references.ts";
import type { RawSync } from "./schema.ts";
import { inputsOf, referencesOf, type Sync } from "./sync.ts";

/** Builds one entry of `syncs`, with the checks that a schema cannot express. Paths start at that entry. */
export function buildSync(raw: RawSync, at: Path, references: ReferenceReader, complainAt: Complain): Sync {
  const complain: Complain = (path, message) => complainAt([...at, ...path], message);
  const each = <T>(key: "from" | "trust" | "passwords", read: (text: string, path: Path) => T | undefined) =>
    [raw[key]].flat().flatMap((text, index) => read(text, [...at, key, index]) ?? []);
  const { exclude, ...options } = raw;
  const matches = globMatcher(exclude);
  const to = raw.to.map((entry, index) =>
    buildDestination(entry, raw.kind, [...at, "to", index], references, complainAt),
  );
  const sync: Sync = {
    ...options,
    settings: "",
    from: each("from", (text, path) => references.stored(text, path)),
    trust: each("trust", (text, path) => references.stored(text, path)),
    passwords: each("passwords", (text, path) => references.secret(text, path)),
    to: to.filter((destination) => destination !== undefined),
    isExcluded: (path) => exclude.length > 0 && [path, ...path.split("/")].some(matches),
  };
  sync.settings = JSON.stringify([raw, referencesOf(sync).map(({ store }) => store.settings)]);

  if (!raw.from.length) complain(["from"], "must not be empty.");
  if (raw.kind !== "certificate" && raw.select) complain(["select"], "applies to kind certificate only.");
  if (raw.kind !== "certificate" && raw.keyType) complain(["keyType"], "applies to kind certificate only.");
  if (raw.kind !== "certificate" && raw.trust.length) complain(["trust"], "applies to kind certificate only.");
  if (raw.kind !== "bundle" && raw.dropExpired) complain(["dropExpired"], "applies to kind bundle only.");
  checkPlaceholders(raw, sync, complain);
  for (const [index, destination] of to.entries()) {
    const message = destination && whyMisplaced(destination, sync);
    if (message) complain(["to", index, "secret"], message);
  }
  return sync;
}

function checkPlaceholders(raw: RawSync, sync: Sync, complain: Complain): void {
  const has = (text = "") => text.includes(PLACEHOLDER);
  const [first] = [raw.from].flat();
  const targets = raw.to.map(({ secret, fields = {} }) => [secret, ...Object.keys(fields)].join());
  const texts = [raw.name, raw.select ?? "", ...targets, ...inputsOf(sync).map(label)];
  if (texts.some((text) => /\{(?!name\})\s*\w*\s*\}/.test(text))) complain([], "the only placeholder is {name}.");
  if (!has(first?.split("#")[0])) {
    if (texts.some(has)) complain(["from"], "the name of the first source must hold {name}, since it is used here.");
    return;
  }
  if (!has(raw.name)) complain(["name"], "must hold {name}, so that each match has a name of its own.");
  for (const [index, target] of targets.entries()) {
    if (!has(target)) complain(["to", index, "secret"], "must hold {name}, or every match would write this secret.");
  }
}
