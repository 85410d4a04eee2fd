import type { Config } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import type { ConfigProblem } from "../config/problems.ts";
import { isStored, label, type Reference } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import { placeholdersIn } from "../config/template.ts";
import { UsageError } from "../model/errors.ts";
import { counted, printable } from "../model/text.ts";
import type { Purpose } from "../permissions/table.ts";
import { whyFeedingBack } from "../plan/feedback.ts";
import { expandNamespaces, needsListing } from "../plan/namespaces.ts";
import { instantiate, patternSource } from "../plan/patterns.ts";
import { plan } from "../plan/plan.ts";
import { whyUnnameable } from "../sync/destinations/store-limits.ts";
import type { Io } from "../system/io.ts";

interface Options {
  config: string;
  online?: boolean;
  for?: Purpose[];
}

export async function validate(options: Options, { stdout, stderr }: Io): Promise<number> {
  if (options.for && !options.online) throw new UsageError("--for chooses what --online checks. Add --online.");
  const config = await loadConfig(options.config, { furtherChecks: certainRefusals });
  const { stores, syncs, outbox } = config;
  const lines = [`${options.config} is valid: ${counted(stores.size, "store")}, ${counted(syncs.length, "sync")}.`];
  const spares = outbox?.spares?.length
    ? ` If that fails, it continues in ${outbox.spares.map(label).join(" or ")}.`
    : "";
  if (outbox?.isDefault) lines.push(`Its outbox is ${label(outbox)}.${spares}`);
  let problems: string[] = [];
  if (options.online) {
    const found = await (await import("./validate-online.ts")).checkOnline(config, options.for ?? ["sync", "run"]);
    problems = found.problems;
    lines.push(...found.notes.map((note) => `note: ${note}`));
    lines.push(
      problems.length
        ? `${counted(problems.length, "problem")} with its stores.`
        : "No permission is missing, as far as the stores can tell.",
    );
  }
  for (const problem of problems) stderr.write(`error: ${printable(problem)}\n`);
  for (const line of lines) stdout.write(`${printable(line)}\n`);
  return problems.length ? 1 : 0;
}

/** What every pass would refuse. A pass itself goes on with the other syncs, but this is the place to catch it. */
function certainRefusals({ syncs }: Config): ConfigProblem[] {
  const planned = plan(syncs.filter((sync) => !needsListing(sync)));
  const collisions = new Map(planned.flatMap(({ collisions = [] }) => [...collisions]));
  const problems: ConfigProblem[] = [];
  for (const [at, sync] of syncs.entries()) {
    problems.push(...unreachedNamespaces(sync, ["syncs", at]));
    const example = exampleOf(sync);
    const feedback = whyFeedingBack(example, syncs);
    if (feedback) problems.push({ path: ["syncs", at], message: `name_collision: ${feedback}` });
    for (const [index, destination] of example.to.entries()) {
      const path = ["syncs", at, "to", index, "secret"];
      const collision = collisions.get(destination);
      const unnameable = whyUnnameable(destination);
      if (collision) problems.push({ path, message: `name_collision: ${collision}` });
      else if (unnameable) problems.push({ path, message: `unstorable: ${unnameable}` });
    }
    for (const key of ["from", "trust", "passwords"] as const) {
      for (const [index, reference] of example[key].entries()) {
        const message = isStored(reference) && whyImpossibleSource(reference);
        if (message) problems.push({ path: ["syncs", at, key, index], message });
      }
    }
  }
  return problems;
}

function unreachedNamespaces(sync: Sync, path: ConfigProblem["path"]): ConfigProblem[] {
  const why = "its namespace is not in the store's list. Add it to `namespace`.";
  const problems: ConfigProblem[] = [];
  for (const key of ["from", "trust", "passwords"] as const) {
    for (const [index, reference] of sync[key].entries()) {
      if (!isStored(reference) || !isOutOfReach(reference)) continue;
      problems.push({ path: [...path, key, index], message: `source_missing: ${why}` });
    }
  }
  for (const [index, { secret }] of sync.to.entries()) {
    if (isOutOfReach(secret)) problems.push({ path: [...path, "to", index, "secret"], message: `unstorable: ${why}` });
  }
  return problems;
}

/** A namespace that is * or has a placeholder is not known yet. */
function isOutOfReach({ store: { traits }, name }: Reference): boolean {
  const [, namespace] = name.match(/^([^/*{]+)\//) ?? [];
  return Boolean(namespace && traits.namespaces && !traits.namespaces.includes(namespace));
}

/** Every store takes an "x", so a name that is refused with it is refused with any match or namespace. */
function exampleOf(sync: Sync): Sync {
  const source = patternSource(sync);
  if (!source) return expandNamespaces(sync, () => ({ names: ["x"] }));
  // {name**} alone may stand for NAMESPACE/NAME.
  const value = source.store.traits.hasNamespaces && /^\{\w+\*\*\}$/.test(source.name) ? "x/x" : "x";
  const match = instantiate(sync, new Map(placeholdersIn(source.name).map((name) => [name, value])));
  return expandNamespaces(match, () => ({ names: ["x"] }));
}

function whyImpossibleSource({ store: { traits }, name }: Reference): string | undefined {
  // A source may be a whole root or a hidden file, and on AWS an ARN, though a destination may not.
  if (traits.hasFolders || traits.name.pattern.test(name) || traits.otherSourceNames?.test(name)) return undefined;
  return `source_missing: the store cannot have this name. Use ${traits.name.rule}.`;
}
