// A hold is a tag. Tags belong to a version: our writes carry them on, but another writer's do not, so the earlier
// versions are searched too.
import type { SecretProperties } from "@azure/keyvault-secrets";
import { StoreError } from "../../model/errors.ts";
import type { Present } from "../store.ts";
import type { Api } from "./api.ts";
import { type AzurePresent, versionsIfAllowed, versionsOf } from "./snapshot.ts";

const HOLD = "certcanon-hold";
const MAX_TAGS = 15;

const markOf = (version: SecretProperties | undefined) => version?.tags?.[HOLD];

export async function readHold(api: Api, name: string, current: Present): Promise<string | undefined> {
  return markOf((current as AzurePresent).properties) ?? markOf((await versionsIfAllowed(api, name)).find(markOf));
}

export async function writeHold(api: Api, name: string, mark: string | undefined): Promise<void> {
  const { properties: current } = await api.get(name);
  if (mark !== undefined) {
    const tags = { ...current.tags, [HOLD]: mark };
    if (Object.keys(tags).length > MAX_TAGS) {
      throw new StoreError(`a hold is a tag, and the secret already has Key Vault's ${MAX_TAGS}; remove one`);
    }
    await api.update(name, current.version ?? "", { tags });
  }
  const others = (await versionsOf(api, name)).filter(({ version }) => version !== current.version);
  if (mark === undefined) others.push(current);
  for (const { version = "", tags: { [HOLD]: stored, ...tags } = {} } of others) {
    if (stored !== undefined && stored !== mark) await api.update(name, version, { tags });
  }
}
