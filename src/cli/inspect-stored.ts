// `inspect -c`: the same drawing as for files, of what a store contains.
import { label, type Reference } from "../config/references.ts";
import { decode } from "../decode/decode.ts";
import { findSets } from "../estate/estate.ts";
import { rowsOf } from "../estate/rows.ts";
import { type Secret, surveySnapshot } from "../estate/secrets.ts";
import { Refusal } from "../model/errors.ts";
import type { SourceFile } from "../model/material.ts";
import { escapeJson, printable, shownName } from "../model/text.ts";
import { Reader } from "../sync/read/reader.ts";
import type { Io } from "../system/io.ts";
import { parseConsumers } from "./consumers.ts";
import { report } from "./inspect-report.ts";
import { drawReport } from "./inspect-tree.ts";
import { referencesIn, type StoreOptions, type Stores, withStores } from "./scan-setup.ts";

interface Source {
  files: SourceFile[];
  passwords: string[];
  /** Absent for a folder, or for one field. */
  secret?: Secret;
}

export function inspectStored(
  names: string[],
  options: StoreOptions & { json?: boolean; for?: string[] },
  io: Io,
): Promise<number> {
  const consumers = parseConsumers(options.for);
  return withStores(options, async (stores) => {
    const references = names.flatMap((name) => referencesIn(stores.config, "with -c, a secret").stored(name, []) ?? []);
    const sources = await Promise.all(references.map((reference) => readSource(reference, stores)));
    const passwords = sources.flatMap(({ passwords }) => passwords);
    const material = await decode(
      sources.flatMap(({ files }) => files),
      { passwords },
    );
    // A report would name the fields that it passed over.
    if (![material.certificates, material.keys, material.requests].some(({ length }) => length > 0)) {
      throw new Refusal("no_material", `${references.map(label).join(", ")} contains no certificate, key or request.`);
    }

    const now = stores.connection.clock.now();
    const found = report(material, now, consumers);
    const secrets = describeSecrets(sources, stores, now);
    if (options.json) {
      io.stdout.write(`${escapeJson(JSON.stringify({ ...found, secrets }, null, 2))}\n`);
    } else {
      for (const { secret, version, layout, canonical, managedBy } of secrets) {
        const state = `${canonical ? "canonical" : "not canonical"}, ${managedBy ? `sync "${managedBy}"` : "no sync"}`;
        io.stdout.write(
          `${printable(`${secret}, version ${version}, ${state}`)}\n${printable(`Layout: ${layout}`)}\n\n`,
        );
      }
      io.stdout.write(drawReport(found, now));
    }
    return found.consumers.some(({ accepted }) => !accepted) ? 1 : 0;
  });
}

async function readSource(reference: Reference, { connection, finder }: Stores): Promise<Source> {
  const reader = new Reader(connection.open);
  const { files } = await reader.drop(reference, () => false);
  const isOneSecret = !reference.store.traits.hasFolders || (files.length === 1 && files[0]?.name === label(reference));
  const snapshot = isOneSecret ? await reader.snapshot(reference) : undefined;
  const content = snapshot?.state === "present" ? snapshot.content : undefined;
  const passwords = [...(await finder.for(reference, content ?? new Map())).keys()];
  if (snapshot?.state !== "present" || reference.field !== undefined) return { files, passwords };

  const secret = await surveySnapshot(reference, snapshot, finder);
  const values = secret.values.map(({ field, bytes }) => ({
    name: label({ ...reference, field: field && shownName(field) }),
    bytes,
  }));
  return { files: values, passwords, secret };
}

function describeSecrets(sources: Source[], { syncIndex, deniedKeys }: Stores, now: number) {
  const secrets = sources.flatMap(({ secret }) => secret ?? []);
  const versions = new Map(secrets.map(({ reference, snapshot }) => [label(reference), snapshot.version]));
  const rows = rowsOf({ sets: findSets(secrets, { syncIndex, deniedKeys, now }), unread: [], syncIndex });
  return rows.map(({ secret, layout, canonical, managedBy }) => ({
    secret,
    version: versions.get(secret),
    layout,
    canonical,
    managedBy,
  }));
}
