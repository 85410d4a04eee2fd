import { buildDestination, whyMisplaced } from "./build-destination.ts";
import { checkPlaceholders } from "./check-placeholders.ts";
import { buildEndpoints } from "./endpoints.ts";
import { globMatcher } from "./globs.ts";
import { HOST_GLOB_RULE, type HostList, hostList, toHostGlob } from "./hosts.ts";
import type { Complain, Path } from "./problems.ts";
import type { ReferenceReader } from "./reference-reader.ts";
import type { RawSync } from "./schema.ts";
import { withSets } from "./split-sets.ts";
import { hasPart, referencesOf, type Sync } from "./sync.ts";

/** What the config gives all of its syncs. */
interface Shared {
  references: ReferenceReader;
  deniedKeys: ReadonlySet<string>;
}

/** Builds one entry of `syncs`, with the checks that a schema cannot express. Paths start at that entry. */
export function buildSync(raw: RawSync, at: Path, { references, deniedKeys }: Shared, complainAt: Complain): Sync {
  const complain: Complain = (path, message) => complainAt([...at, ...path], message);
  const each = <T>(key: "from" | "trust" | "passwords", read: (text: string, path: Path) => T | undefined) =>
    [raw[key]].flat().flatMap((text, index) => read(text, [...at, key, index]) ?? []);
  const { exclude, graceMinutes: _, ...options } = raw;
  const matches = globMatcher(exclude);
  const to = raw.to.map((entry, index) =>
    buildDestination(entry, raw.kind, [...at, "to", index], references, complainAt),
  );
  const sync: Sync = {
    ...options,
    settings: "",
    deniedKeys,
    from: each("from", (text, path) => references.stored(text, path)),
    trust: each("trust", (text, path) => references.stored(text, path)),
    passwords: each("passwords", (text, path) => references.secret(text, path)),
    to: withSets(to.filter((destination) => destination !== undefined)),
    fetchIssuers: readHostList(raw, "fetchIssuers", complain),
    checkRevocation: readHostList(raw, "checkRevocation", complain),
    serves: buildEndpoints(raw, complain),
    isExcluded: exclude.length ? (path) => [path, ...path.split("/")].some(matches) : undefined,
  };
  sync.settings = JSON.stringify([raw, [...deniedKeys], referencesOf(sync).map(({ store }) => store.settings)]);

  if (!raw.from.length) complain(["from"], "must not be empty.");
  if (raw.kind !== "certificate" && raw.select) complain(["select"], "applies to kind certificate only.");
  if (raw.kind !== "certificate" && raw.keyType) complain(["keyType"], "applies to kind certificate only.");
  if (raw.kind !== "certificate" && raw.trust.length) complain(["trust"], "applies to kind certificate only.");
  if (raw.kind !== "certificate" && sync.fetchIssuers) complain(["fetchIssuers"], "applies to kind certificate only.");
  if (raw.kind !== "certificate" && sync.checkRevocation)
    complain(["checkRevocation"], "applies to kind certificate only.");
  if (sync.serves.length && to.every((destination) => destination && !hasPart(destination, "leaf"))) {
    complain(["serves"], "needs a destination that has a leaf, to compare the endpoints with.");
  }
  if (raw.kind !== "bundle" && raw.dropExpired) complain(["dropExpired"], "applies to kind bundle only.");
  if (raw.kind !== "bundle" && raw.overlapHours !== undefined)
    complain(["overlapHours"], "applies to kind bundle only.");
  for (const [index, { store }] of sync.from.entries()) {
    if (store.traits.valueType !== "certificate" || sync.from.length > 1) continue;
    if (sync.to.some(({ slots }) => slots.some(({ format }) => format.needsKey))) {
      complain(
        ["from", index],
        "a certificate service never gives the key back. Read the set from a secret or a file.",
      );
    }
  }
  checkPlaceholders(raw, sync, complain);
  for (const [index, destination] of to.entries()) {
    const message = destination && whyMisplaced(destination, { ...sync, to: to.filter((one) => one !== undefined) });
    if (message) complain(["to", index, "secret"], message);
  }
  return sync;
}

function readHostList(raw: RawSync, key: "fetchIssuers" | "checkRevocation", complain: Complain): HostList | undefined {
  const globs = [raw[key]].flat().flatMap((text, index) => {
    const glob = toHostGlob(text);
    if (!glob) complain([key, index], HOST_GLOB_RULE);
    return glob ?? [];
  });
  return globs.length ? hostList(globs) : undefined;
}
