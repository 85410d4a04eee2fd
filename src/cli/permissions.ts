import type { Config } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import { suggest } from "../config/problems.ts";
import { UsageError } from "../model/errors.ts";
import { groupBy } from "../model/group.ts";
import { printable } from "../model/text.ts";
import { documentOf } from "../permissions/documents.ts";
import type { Purpose } from "../permissions/table.ts";
import { type Grant, grantsFor, serviceOf } from "../permissions/table.ts";
import type { Io } from "../system/io.ts";
import { type StoreUse, usesOf } from "./needs.ts";

interface Options {
  config: string;
  store?: string[];
  for?: Purpose[];
}

export async function permissions(options: Options, { stdout }: Io): Promise<number> {
  const { store: names, for: commands = ["sync", "run"] } = options;
  const config = await loadConfig(options.config, {
    syncsOptional: commands.every((one) => /^(scan|init)$/.test(one)),
  });
  const all = usesOf(config, commands);
  if (!names) {
    // The stores that assume one role share its policy.
    const sections = groupBy(all, ({ under, options }) => [options.roleArn ? `role ${options.roleArn}` : under]);
    stdout.write([...sections.values()].map(sectionOf).join("\n"));
    return 0;
  }
  const uses = names.flatMap((name) => usesUnder(name, all, config));
  if (new Set(uses.map(({ options }) => `${serviceOf(options.type)?.document} ${options.roleArn}`)).size > 1) {
    throw new UsageError(
      "these stores take different kinds of policy, or assume different roles. Print them one by one.",
    );
  }
  stdout.write(documentFor(uses) as string);
  return 0;
}

function usesUnder(name: string, all: StoreUse[], { stores }: Config): StoreUse[] {
  const uses = all.filter(({ under }) => under === name);
  if (uses[0] && serviceOf(uses[0].options.type)) return uses;
  if (uses[0])
    throw new UsageError(`store "${name}" has no policy of its own. Leave out --store to see what it needs.`);
  if (stores.has(name)) throw new UsageError(`store "${name}" needs no permission: nothing uses it.`);
  throw new UsageError(`no store is named "${name}". ${suggest(name, namesOf(all))}`);
}

const namesOf = (uses: StoreUse[]): string[] => [...new Set(uses.map(({ under }) => under))];

const requiredOf = (uses: StoreUse[]): Grant[] => uses.flatMap(grantsFor).filter(({ optional }) => !optional);

function documentFor(uses: StoreUse[]): string | undefined {
  const { type } = (uses[0] as StoreUse).options;
  return serviceOf(type) && documentOf(type, requiredOf(uses), namesOf(uses).join("-"));
}

function sectionOf(uses: StoreUse[]): string {
  const [{ options, store }] = uses as [StoreUse];
  const titles = new Set(uses.map((use) => serviceOf(use.options.type)?.title ?? use.store?.title));
  const holder = options.roleArn ? `, for the role ${options.roleArn}` : "";
  const required = new Set(requiredOf(uses).map(({ permission }) => permission));
  const optional = uses.flatMap(grantsFor).filter(({ permission }) => !required.has(permission));
  const notes = [
    `${store?.name.startsWith("(") ? store.name : namesOf(uses).join(", ")}: ${[...titles].join(", ")}${holder}`,
    ...new Set(optional.map((grant) => `Optional: ${grant.permission}, to ${grant.optional}.`)),
  ];
  return notes.map((line) => `# ${printable(line)}\n`).join("") + (documentFor(uses) ?? plainNeeds(uses));
}

/** For a store with no policy, such as files. */
function plainNeeds(uses: StoreUse[]): string {
  const lines = (["read", "write"] as const).flatMap((need) => {
    const names = new Set(uses.filter((use) => use.need === need).map(({ name }) => name || "."));
    return names.size ? `${need}: ${printable([...names].join(", "))}\n` : [];
  });
  const isWritten = uses.some(({ need }) => need === "write");
  return (
    lines.join("") +
    (isWritten ? "Writing a file needs write access to its folder, and to .versions in the root.\n" : "")
  );
}
