// Marks are tags, and tags belong to a version. A writer may copy them to its new version or drop them, so:
//   certcanon-hold              counts on any version
//   certcanon-accepted[-PART]   counts only on the version that it names, and the newest such version wins
//   certcanon-sent              says that we wrote the version, and counts only on the first version that has its text
import { randomUUID } from "node:crypto";
import type { SecretProperties } from "@azure/keyvault-secrets";
import { StoreError } from "../../model/errors.ts";
import { decodeMark, encodeMark, isSameMark, MOST_TRACED, markName, markOf, recordOf, SENT } from "../accepted.ts";
import type { Marks, Present, TracedVersion } from "../store.ts";
import type { Api } from "./api.ts";
import { type AzurePresent, created, HOLD, versionsOf } from "./snapshot.ts";
import { readVersion } from "./versions.ts";

const MAX_TAGS = 15;

const holdOf = (version: SecretProperties | undefined) => version?.tags?.[HOLD];

/** The count orders the marks of versions that were created in the same second. */
function markOn(properties: SecretProperties, part?: string) {
  const text = properties.tags?.[markName(part)];
  if (text === undefined) return undefined;
  const [encoded = "", count] = text.split(" ");
  const record = decodeMark(encoded, `the tag ${markName(part)}`);
  return record.version === properties.version ? { record, properties, count: Number(count) } : undefined;
}

function newestMark(versions: SecretProperties[], part?: string) {
  const marks = versions.flatMap((version) => markOn(version, part) ?? []);
  return marks.sort((a, b) => created(b.properties) - created(a.properties) || b.count - a.count)[0];
}

function withTag(before: Record<string, string> | undefined, tag: string, text: string): Record<string, string> {
  const tags = { ...before, [tag]: text };
  if (Object.keys(tags).length <= MAX_TAGS) return tags;
  throw new StoreError(`certcanon needs the tag ${tag}, and the secret has Key Vault's ${MAX_TAGS}; remove one`);
}

/** The tags of a new version of ours. Those of a write in place say so: LAYOUT_BASE_NOTE_RANDOM. */
export function tagsOver({ version, tags }: SecretProperties, note?: string): Record<string, string> | undefined {
  const isInherited = ([tag]: string[]) => tag !== SENT && !tag?.startsWith(markName());
  const inherited = tags && Object.fromEntries(Object.entries(tags).filter(isInherited));
  return note === undefined ? inherited : withTag(inherited, SENT, ["1", version, note, randomUUID()].join("_"));
}

/** `older` are the versions before this one, from which a job may have copied the tag. */
function sentOf({ tags }: SecretProperties, older: SecretProperties[]): TracedVersion["sent"] {
  const [layout, base = "", note = ""] = tags?.[SENT]?.split("_") ?? [];
  if (layout !== "1" || older.some((other) => other.tags?.[SENT] === tags?.[SENT])) return undefined;
  return { base, note };
}

/** From `current` back. Within one second the list has no order, but a version of ours is later than its base. */
function versionsFrom(current: SecretProperties, listed: SecretProperties[]): SecretProperties[] {
  const isOver = (a: SecretProperties, b: SecretProperties) => Number(sentOf(a, [])?.base === b.version);
  const earlier = listed.filter((one) => one.version !== current.version && created(one) <= created(current));
  return [current, ...earlier.sort((a, b) => created(b) - created(a) || isOver(b, a) - isOver(a, b))];
}

export function azureMarks(api: Api): Marks {
  const setTag = (name: string, { version = "", tags }: SecretProperties, tag: string, text: string) =>
    api.update(name, version, { tags: withTag(tags, tag, text) });

  async function readSince(name: string, current: Present, since: string | undefined): Promise<TracedVersion[]> {
    const listed = await versionsOf(api, name);
    const all = versionsFrom((current as AzurePresent).properties, listed);
    const place = all.findIndex(({ version }) => version === since);
    // The read was stale, and the marked version is a later one.
    if (place < 0 && listed.some(({ version }) => version === since)) return [];
    const recent = all.slice(0, Math.min(place < 0 ? all.length : place, MOST_TRACED));
    const sent = recent.map((one, index) => sentOf(one, all.slice(index + 1)));
    if (!sent.some(Boolean)) return [];
    const values = await Promise.all(
      recent.map(({ version = "" }) => (version === current.version ? current : readVersion(api, name, version))),
    );
    return values.flatMap((value, index) => (value ? { value, sent: sent[index] } : []));
  }

  /** Within one second, only a read tells which version came last. */
  async function isOlder(name: string, next: SecretProperties, marked: SecretProperties): Promise<boolean> {
    if (next.version === marked.version) return false;
    if (created(next) !== created(marked)) return created(next) < created(marked);
    return (await api.get(name)).properties.version === marked.version;
  }

  return {
    readHold: async (name, current) =>
      holdOf((current as AzurePresent).properties) ?? holdOf((await versionsOf(api, name)).find(holdOf)),

    async writeHold(name, hold) {
      const { properties: current } = await api.get(name);
      if (hold !== undefined) await setTag(name, current, HOLD, hold);
      const others = (await versionsOf(api, name)).filter(({ version }) => version !== current.version);
      if (hold === undefined) others.push(current);
      for (const { version = "", tags: { [HOLD]: stored, ...tags } = {} } of others) {
        if (stored !== undefined && stored !== hold) await api.update(name, version, { tags });
      }
    },

    accepted: {
      async read(name, current, part) {
        const found =
          markOn((current as AzurePresent).properties, part) ?? newestMark(await versionsOf(api, name), part);
        return markOf(found?.record, current, (version) => readVersion(api, name, version));
      },

      /** Key Vault has no compare-and-swap, so this only looks just before it writes. */
      async write(name, next, earlier, part) {
        const record = recordOf(next);
        const versions = await versionsOf(api, name);
        const stored = newestMark(versions, part);
        if (!isSameMark(stored?.record, earlier)) return false;
        // The list can trail a write.
        const target =
          versions.find(({ version }) => version === record.version) ??
          (await api.get(name, record.version)).properties;
        if (stored && (await isOlder(name, target, stored.properties))) return false;
        await setTag(name, target, markName(part), `${encodeMark(record)} ${(stored?.count ?? 0) + 1}`);
        return true;
      },

      readDelivery: (name, { delivery = "" }) => readVersion(api, name, delivery),
      readSince,
    },
  };
}
