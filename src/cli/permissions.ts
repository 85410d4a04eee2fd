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
  store?: string;
  for?: Purpose[];
}

export async function permissions(options: Options, { stdout }: Io): Promise<number> {
  const { store, for: commands = ["sync", "run"] } = options;
  const config = await loadConfig(options.config, {
    syncsOptional: commands.every((one) => /^(scan|init)$/.test(one)),
  });
  const byStore = groupBy(usesOf(config, commands), ({ under }) => [under]);
  if (store === undefined) {
    stdout.write([...byStore].map(([name, uses]) => sectionOf(name, uses)).join("\n"));
    return 0;
  }
  const uses = byStore.get(store);
  if (!uses && !config.stores.has(store)) {
    throw new UsageError(`no store is named "${store}". ${suggest(store, [...byStore.keys()])}`);
  }
  if (!uses)
    throw new UsageError(`store "${store}" needs no permission for ${commands.join(" and ")}: nothing uses it.`);
  const document = documentFor(store, uses);
  if (!document)
    throw new UsageError(`store "${store}" has no policy of its own. Leave out --store to see what it needs.`);
  stdout.write(document);
  return 0;
}

const requiredOf = (uses: StoreUse[]): Grant[] => uses.flatMap(grantsFor).filter(({ optional }) => !optional);

function documentFor(store: string, uses: StoreUse[]): string | undefined {
  const { type } = (uses[0] as StoreUse).options;
  return serviceOf(type) && documentOf(type, requiredOf(uses), store);
}

function sectionOf(name: string, uses: StoreUse[]): string {
  const [{ options, store }] = uses as [StoreUse];
  const title = serviceOf(options.type)?.title ?? store?.title;
  const holder = options.roleArn ? `, for the role ${options.roleArn}` : "";
  const required = new Set(requiredOf(uses).map(({ permission }) => permission));
  const optional = uses.flatMap(grantsFor).filter(({ permission }) => !required.has(permission));
  const notes = [
    `${store?.name.startsWith("(") ? store.name : name}: ${title}${holder}`,
    ...new Set(optional.map((grant) => `Optional: ${grant.permission}, to ${grant.optional}.`)),
  ];
  return notes.map((line) => `# ${printable(line)}\n`).join("") + (documentFor(name, uses) ?? plainNeeds(uses));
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
