// Marks are tags, and tags belong to a version. A writer may copy them to its new version or drop them, so:
//   certcanon-hold              counts on any version
//   certcanon-accepted[-PART]   counts only on the version that it names, and the newest such version wins
import type { SecretProperties } from "@azure/keyvault-secrets";
import { StoreError } from "../../model/errors.ts";
import { decodeMark, encodeMark, isSameMark, markName, markOf, recordOf } from "../accepted.ts";
import type { Marks } from "../store.ts";
import type { Api } from "./api.ts";
import { type AzurePresent, created, versionsOf } from "./snapshot.ts";
import { readVersion } from "./versions.ts";

const HOLD = "certcanon-hold";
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

/** The tags that a new version of ours takes over from the one that it replaces. */
export const inheritedTags = ({ tags }: SecretProperties): Record<string, string> | undefined =>
  tags && Object.fromEntries(Object.entries(tags).filter(([tag]) => !tag.startsWith(markName())));

export function azureMarks(api: Api): Marks {
  async function setTag(name: string, { version = "", tags: before }: SecretProperties, tag: string, text: string) {
    const tags = { ...before, [tag]: text };
    if (Object.keys(tags).length > MAX_TAGS) {
      throw new StoreError(`certcanon needs the tag ${tag}, and the secret has Key Vault's ${MAX_TAGS}; remove one`);
    }
    await api.update(name, version, { tags });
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
    },
  };
}
