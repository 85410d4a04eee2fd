// Which names and namespaces there are. These always ask the server, so a pass sees what a watch has missed.
import { StoreError } from "../../model/errors.ts";
import { listed } from "../../model/text.ts";
import { PartialListing } from "../partial-listing.ts";
import type { ListOptions } from "../store.ts";
import { instead } from "../transport/failure.ts";
import type { Collection, KubernetesObject, Metadata, Query } from "./api.ts";
import { isListed } from "./definition.ts";
import { type Layout, objectNameOf, type Scope } from "./layout.ts";
import { COMPANION, isAuxiliary } from "./objects.ts";

/** The names that patterns may match. */
export async function listNames(layout: Layout, prefix: string, { withDeleted }: ListOptions = {}): Promise<string[]> {
  const { selector, namespaceSelector, types } = layout.options;
  const anyType = isListed(layout.options) ? layout.kind.withoutBulk : undefined;
  // A field selector has no "or".
  const fieldSelectors = types?.map((type) => `type=${type}`) ?? [anyType];
  const queries = [...new Set(fieldSelectors)].map((fieldSelector) => ({ labelSelector: selector, fieldSelector }));
  const chosen = namespaceSelector ? new Set(await listNamespaces(layout)) : undefined;
  const isChosen = (scope: Scope) => !chosen || scope === undefined || chosen.has(scope);

  const isInScope = (metadata: Metadata) => layout.nameOf(metadata).startsWith(prefix) && isChosen(metadata.namespace);
  const isWanted = (metadata: Metadata) => isInScope(metadata) && !isAuxiliary(metadata);
  const scopes = layout.scopesOf(prefix).filter(isChosen);
  const names = await namesInScopes(layout, scopes, queries, isWanted);
  if (!withDeleted) return names;
  const companions = [{ labelSelector: `${COMPANION}=true` }];
  return [...names, ...(await namesInScopes(layout, scopes, companions, isInScope))];
}

/** A terminating namespace is among them, so that the write which it refuses is reported. */
export async function listNamespaces(layout: Layout): Promise<string[]> {
  const { namespaces } = layout;
  const labelSelector = layout.options.namespaceSelector;
  if (namespaces && !labelSelector) return namespaces;
  const matching = await collect(layout.namespaceObjects, { labelSelector }, ({ name }) => name);
  return matching.filter((name) => !namespaces || namespaces.includes(name));
}

/** Only a selector leaves copies that can be found: the store has no access to a namespace that has left its list. */
export async function listUnchosen(layout: Layout, name: string): Promise<string[]> {
  if (!layout.options.namespaceSelector) return [];
  const chosen = new Set<Scope>(await listNamespaces(layout));
  const scopes = layout.scopesOf("").filter((scope) => !chosen.has(scope));
  const query = { fieldSelector: `metadata.name=${objectNameOf(name)}` };
  return namesInScopes(layout, scopes, [query], ({ namespace }) => !chosen.has(namespace));
}

async function namesInScopes(
  layout: Layout,
  scopes: Scope[],
  queries: Query[],
  isWanted: (metadata: Metadata) => boolean,
): Promise<string[]> {
  const pick = (metadata: Metadata) => (isWanted(metadata) ? layout.nameOf(metadata) : undefined);
  const failed: { scope: Scope; error: StoreError }[] = [];

  async function namesIn(scope: Scope): Promise<string[]> {
    try {
      return (await Promise.all(queries.map((query) => collect(layout.objectsIn(scope), query, pick)))).flat();
    } catch (error) {
      if (scopes.length === 1 || !(error instanceof StoreError)) throw error;
      failed.push({ scope, error });
      return [];
    }
  }

  const names = (await Promise.all(scopes.map(namesIn))).flat();
  // Sorted, so that the same fault reads the same on every pass.
  const [first, ...others] = failed.sort((a, b) => `${a.scope}`.localeCompare(`${b.scope}`));
  if (!first) return names;
  const likewise = others.length ? `. Nor could these be listed: ${listed(others.map(({ scope }) => `${scope}`))}` : "";
  const unlisted = failed.map(({ scope }) => `${scope}/`);
  throw new PartialListing(`in namespace ${first.scope}, ${first.error.message}${likewise}`, names, unlisted);
}

async function collect<Item extends KubernetesObject>(
  objects: Collection<Item>,
  query: Query,
  pick: (metadata: Metadata) => string | undefined,
): Promise<string[]> {
  async function attempt(): Promise<string[]> {
    const names: string[] = [];
    for await (const { items } of objects.metadataPages(query)) {
      names.push(...(items ?? []).flatMap(({ metadata }) => pick(metadata) ?? []));
    }
    return names;
  }
  // The token of the next page can expire, and then the list starts over.
  return (await attempt().catch(instead(undefined, "conflict"))) ?? attempt();
}
