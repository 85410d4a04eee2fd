// What a config does with each of its stores, for each command.
import type { Config } from "../config/config.ts";
import { placesOf } from "../config/outbox.ts";
import { isStored, type Reference, secretKey } from "../config/references.ts";
import { type Destination, inputsOf, isKeptInPlace, type Sync } from "../config/sync.ts";
import { fill, hasPlaceholder, placeholdersIn } from "../config/template.ts";
import { groupBy } from "../model/group.ts";
import type { Purpose } from "../permissions/table.ts";
import { leaseName, type Need, type StoreOptions, type Use } from "../permissions/table.ts";
import { isInEachNamespace } from "../plan/namespaces.ts";
import { patternSource } from "../plan/patterns.ts";
import type { StoreEntry } from "../stores/registry.ts";
import { markPartOf } from "../sync/destinations/identity.ts";

const WRITING: Purpose[] = ["sync", "run", "rollback"];

export interface StoreUse extends Use {
  /** The name that its permissions are printed under. */
  under: string;
  /** Absent for a Lease or a role, which belong to no store. */
  store?: StoreEntry;
}

const optionsOf = ({ settings }: StoreEntry): StoreOptions => JSON.parse(settings);

/** `syncs` may be patterns, or their matches. */
export function usesOf(config: Config, commands: Purpose[], syncs = config.syncs): StoreUse[] {
  // `validate --online` reads what `status` does.
  const purposes = commands.includes("validate") ? [...commands, "status"] : commands;
  const isFor = (...some: Purpose[]) => some.some((command) => purposes.includes(command));
  const uses: StoreUse[] = [];
  function add({ store, name }: Reference, needs: (Need | false | undefined)[], part?: string): void {
    // The outbox's entry for our own namespace is named "STORE (own namespace)".
    const common = {
      store,
      under: store.name.split(" ")[0] ?? "",
      options: optionsOf(store),
      name: globOf(name),
      part,
    };
    for (const need of needs) if (need) uses.push({ ...common, need });
  }

  if (isFor("scan", "init"))
    for (const store of config.stores.values()) add({ store, name: "{all**}" }, ["list", "read"]);
  const hasOverlap = config.syncs.some(({ overlapHours }) => overlapHours !== undefined);
  const inPlace = syncs.flatMap((sync) => sync.to.filter((destination) => isKeptInPlace(sync, destination)));
  const bySecret = groupBy(inPlace, ({ secret }) => [secretKey(secret)]);
  for (const sync of commands.every((command) => command === "scan" || command === "init") ? [] : syncs) {
    const isWatched = ({ store }: Reference) => isFor("run") && store.traits.watchesDestinations && "watch";
    for (const input of inputsOf(sync)) {
      const isNeeded = isFor(...WRITING, "status") || !sync.from.includes(input);
      add(input, [isNeeded && "read", isWatched(input)]);
    }
    const source = patternSource(sync);
    if (source) add(source, ["list"]);
    for (const secret of choosingNamespaces(sync)) add(secret, ["listNamespaces", isFor("run") && "watchNamespaces"]);
    for (const destination of sync.to) {
      const { secret } = destination;
      const sharers = isKeptInPlace(sync, destination) ? bySecret.get(secretKey(secret)) : undefined;
      add(secret, [...needsOf(destination, Boolean(sharers), isFor), isWatched(secret)]);
      // An overlap counts from the writes of the bundle and of the leaves.
      if (hasOverlap && isFor("sync", "run", "status")) add(secret, ["overlap"]);
      // A certificate in `denyKeys` may be in the history, and its key is recorded as a hold is.
      if (sync.deniedKeys.size)
        add(secret, [isFor(...WRITING, "status") && "history", isFor(...WRITING, "prune") && "hold"]);
      if (!sharers) continue;
      // A sync with no mark of its own yet starts from that of the whole secret.
      add(secret, ["readMark"]);
      add(
        secret,
        ["readMark", isFor(...WRITING) && "accept"],
        sharers.length > 1 ? markPartOf(destination) : undefined,
      );
    }
  }

  for (const outbox of config.notify?.length && isFor(...WRITING, "status") ? placesOf(config.outbox) : []) {
    const isWritten = isFor(...WRITING);
    // The outbox may continue in further secrets, NAME-1 and so on.
    const name = outbox.store.traits.versionsPerDay ? `${outbox.name}-{number}` : outbox.name;
    add({ ...outbox, name }, ["read", isWritten && "write", isWritten && mayCreate(outbox) && "create"]);
  }
  for (const token of tokensOf(config, uses, isFor)) add(token, ["read"]);
  const used = new Set(isFor("validate") ? uses.flatMap(({ store }) => store ?? []) : []);
  for (const store of used) add({ store, name: "" }, ["ask"]);
  return [...uses, ...(isFor(...WRITING) ? leaseUses(config, uses) : []), ...roleUses(uses)];
}

type IsFor = (...commands: Purpose[]) => boolean;

function needsOf({ secret, sharesSecret, keepVersions }: Destination, isInPlace: boolean, isFor: IsFor) {
  const isWritten = isFor(...WRITING);
  const isPruned = isFor("prune") || (isWritten && keepVersions !== undefined);
  const needs: (Need | false)[] = [
    "read",
    isFor(...WRITING, "status", "history", "prune") && "readHold",
    isWritten && "write",
    isFor("sync", "run") && !isInPlace && mayCreate(secret) && "create",
    isWritten && sharesSecret && "writeFields",
    (isPruned || isFor("history", "rollback")) && "history",
    isFor("rollback") && "hold",
    isPruned && "prune",
  ];
  return needs;
}

/** A certificate that is named by its ARN exists already. */
const mayCreate = ({ store, name }: Reference): boolean => Boolean(optionsOf(store).create) && !name.startsWith("arn:");

function globOf(name: string): string {
  const wildcards = placeholdersIn(name).map((one) => [one, name.includes(`{${one}**}`) ? "**" : "*"] as const);
  return hasPlaceholder(name) ? fill(name, new Map(wildcards)) : name;
}

/** The references for which a store must ask the cluster what namespaces there are. */
function choosingNamespaces(sync: Sync): Reference[] {
  const fanOuts = sync.to.filter(isInEachNamespace).map(({ secret }) => secret);
  const hasSelector = ({ store }: Reference) => Boolean(optionsOf(store).namespaceSelector);
  const source = patternSource(sync);
  return [
    ...fanOuts.filter((secret) => hasSelector(secret) || !secret.store.traits.namespaces),
    ...(source && hasSelector(source) ? [source] : []),
  ];
}

/** The stored tokens of the stores that are used, of the receivers and of the webhooks. */
function tokensOf({ secrets, notify = [], webhooks }: Config, uses: StoreUse[], isFor: IsFor): Reference[] {
  const stores = new Set(uses.flatMap(({ store }) => store ?? []));
  const texts = [...stores].flatMap(({ tokens }) => tokens.map(({ reference }) => reference));
  const entries = [...(isFor(...WRITING) ? notify : []), ...(isFor("run") ? webhooks.values() : [])];
  for (const entry of entries) {
    const values = [...Object.values(entry), ...Object.values("headers" in entry ? entry.headers : {})];
    texts.push(...values.filter((value) => typeof value === "string"));
  }
  return texts.flatMap((text) => secrets.get(text) ?? []).filter(isStored);
}

/** Leases go with the roles of a store in the same cluster, if there is one. */
function leaseUses({ lock, outbox, stores, syncs }: Config, uses: StoreUse[]): StoreUse[] {
  if (!lock) return [];
  const names = syncs.flatMap(({ to }) => to.map(({ secret }) => secret.store.name));
  for (const { store } of placesOf(outbox)) if (!store.traits.hasCompareAndSwap) names.push(`${store.name}-outbox`);
  const isOfCluster = ({ options }: StoreUse) => options.type === lock.type && options.endpoint === lock.endpoint;
  const under = uses.find(isOfCluster)?.under ?? (stores.has("lock") ? "lock-leases" : "lock");
  return [...new Set(names)].map((name) => ({
    under,
    options: lock,
    name: leaseName(lock.prefix, name),
    need: "lock",
  }));
}

/** These are for the identity that certcanon runs as. A store's own policy is then that of its role. */
function roleUses(uses: StoreUse[]): StoreUse[] {
  const roles = new Set(uses.flatMap(({ options }) => options.roleArn ?? []));
  const under = uses.some((use) => use.under === "sts") ? "sts-roles" : "sts";
  return [...roles].map((name) => ({ under, options: { type: "sts" }, name, need: "assumeRole" }));
}
