// `validate --online`: reads what a config names, and asks the stores about the rest. It writes nothing.
import PQueue from "p-queue";
import type { Config } from "../config/config.ts";
import { placesOf } from "../config/outbox.ts";
import { label, type Reference, secretKey } from "../config/references.ts";
import { inputsOf } from "../config/sync.ts";
import { toFault } from "../model/fault.ts";
import { groupBy } from "../model/group.ts";
import { listed } from "../model/text.ts";
import { rulesOf } from "../permissions/documents.ts";
import type { Purpose } from "../permissions/table.ts";
import { type Grant, grantsFor, serviceOf } from "../permissions/table.ts";
import { needsListing } from "../plan/namespaces.ts";
import { callStore, type OpenStore } from "../stores/pool.ts";
import { type StoreEntry, storeEntry } from "../stores/registry.ts";
import type { Store } from "../stores/store.ts";
import { instead } from "../stores/transport/failure.ts";
import { connect } from "../sync/connect.ts";
import { type StoreUse, usesOf } from "./needs.ts";
import { selectSyncs } from "./select.ts";

export interface Findings {
  problems: string[];
  /** What could not be checked. */
  notes: string[];
}

type StoreGrant = Grant & Pick<StoreUse, "store" | "under">;

export async function checkOnline(config: Config, commands: Purpose[]): Promise<Findings> {
  const { open, stores } = await connect(config);
  const queue = new PQueue({ concurrency: config.concurrency });
  const problems: string[] = [];
  const check = (work: () => Promise<unknown>) =>
    queue.add(() => work().catch((error) => problems.push(toFault(error).message)));

  const { syncs, unresolved } = await selectSyncs(config, open);
  const unlisted = [...unresolved.flatMap(({ destinations }) => destinations.slice(0, 1))];
  problems.push(...unlisted.flatMap((outcome) => (outcome.outcome === "failed" ? outcome.message : [])));
  const matches = syncs.map(({ sync }) => sync);
  problems.push(...matches.flatMap(({ to }) => to.flatMap((destination) => destination.unresolved ?? [])));
  // A pattern is asked about as well as its matches, since the next match must be allowed too.
  const uses = [...usesOf(config, commands, matches), ...usesOf(config, commands, config.syncs.filter(needsListing))];

  const written = new Set(matches.flatMap(({ to }) => to.map(({ secret }) => secretKey(secret))));
  const inputs = new Set(matches.flatMap(inputsOf).map(secretKey));
  const existing = new Set<string>();
  const readable = uses.flatMap((use) => (use.store && /^read/.test(use.need) ? { ...use, store: use.store } : []));
  for (const [key, alike] of groupBy(readable, (use) => [secretKey(literalOf(use, config))])) {
    const secret = literalOf(alike[0] as StoreUse & Reference, config);
    if (secret.name.includes("*")) continue;
    check(async () => {
      if (await callStore(open, secret, (store) => read(store, secret.name, alike, inputs.has(key)))) existing.add(key);
      else if (!written.has(key) && !placesOf(config.outbox).includes(secret)) {
        problems.push(`${label(secret)} does not exist. Deliver it, or correct its name in the config.`);
      }
    });
  }
  await queue.onIdle();

  const exists = ({ store, name }: StoreUse) => store && existing.has(secretKey({ store, name }));
  const grants = uses
    .filter((use) => use.need !== "ask" && (use.need !== "create" || !exists(use)))
    .flatMap((use) => grantsFor(use) as StoreGrant[])
    .filter(({ optional }) => !optional);
  const unasked = new Map<string, Set<string>>();
  const leases = config.lock && storeEntry("lock", { ...config.lock, timeoutSeconds: 15 }, ".");
  for (const alike of groupBy(grants.flatMap(asQuestions), ({ store, name }) => [`${store?.name} ${name}`]).values()) {
    const [{ store = leases, name, under, need }] = alike as [StoreGrant];
    if (need === "assumeRole" || !store) continue;
    check(async () => {
      const { missing, unknown } = await ask(open, store, name, alike);
      if (missing.length) problems.push(`${store.name}:${name || "*"}: grant ${missing.join(", ")}.`);
      for (const permission of unknown) unasked.set(under, (unasked.get(under) ?? new Set()).add(permission));
    });
  }
  await queue.onIdle();
  await stores.close();

  const notes = [...unasked].map(
    ([store, some]) => `store "${store}" cannot be asked whether it allows ${listed([...some].sort(), 10)}.`,
  );
  const files = uses.filter(({ need, options }) => need === "write" && !serviceOf(options.type));
  for (const store of new Set(files.map((use) => use.store?.name)))
    notes.push(`store "${store}" cannot be asked about writes.`);
  return { problems: [...new Set(problems)].sort(), notes: notes.sort() };
}

/** The outbox's uses may name its further secrets too. */
function literalOf({ store, name }: Reference, { outbox }: Config): Reference {
  const isNamed = (place: Reference) => place.store === store && [place.name, `${place.name}-*`].includes(name);
  return placesOf(outbox).find(isNamed) ?? { store, name };
}

/** False if there is no such secret. */
async function read(store: Store, name: string, uses: StoreUse[], isInput: boolean): Promise<boolean> {
  if (isInput && store.files) return Boolean(await store.files.readDrop(name, () => false));
  const snapshot = await store.read(name);
  if (snapshot.state !== "present") return false;
  if (uses.some(({ need }) => need === "readHold")) await store.marks?.readHold(name, snapshot);
  if (uses.some(({ need }) => need === "readMark")) await store.marks?.accepted?.read(name, snapshot);
  return true;
}

/** A store is asked about one name, so a wildcard becomes an example, or in Kubernetes every object. */
function asQuestions(grant: StoreGrant): StoreGrant[] {
  const { name, need, options, store } = grant;
  if (serviceOf(options.type)?.document !== "kubernetes") {
    const folder = name.slice(0, name.lastIndexOf("/", name.indexOf("*")) + 1);
    return [{ ...grant, name: need === "list" ? folder : name.replace(/\*+/g, "x") }];
  }
  return rulesOf(grant).map(({ namespace, name: objectName = "" }) => {
    const isQualified = store?.traits.hasNamespaces && namespace !== "*";
    return { ...grant, name: isQualified ? `${namespace}/${objectName}` : objectName };
  });
}

async function ask(open: OpenStore, store: StoreEntry, name: string, grants: Grant[]) {
  const namesOf = (some: Grant[]) => [...new Set(some.map(({ permission }) => permission))];
  // Google answers for a secret, and not for its project.
  const isOfProject = ({ on, options }: Grant) => on === "store" && serviceOf(options.type)?.document === "google";
  const asked = namesOf(grants.filter((grant) => !isOfProject(grant)));
  const missing = asked.length
    ? await callStore(open, { store, name }, async ({ access }) =>
        access?.missing(name, asked).catch(instead(undefined, "denied")),
      )
    : [];
  // Reads and listings have been tried for real.
  const untried = grants.filter((grant) => !/^(read|list)/.test(grant.need) && (!missing || isOfProject(grant)));
  return { missing: missing ?? [], unknown: namesOf(untried) };
}
