import { newestFirst } from "../canon/certificates.ts";
import { buildChain } from "../canon/chain.ts";
import { label, type Reference } from "../config/references.ts";
import { hasPart, type Sync } from "../config/sync.ts";
import { type Fault, isFault, refused } from "../model/fault.ts";
import type { Certificate } from "../model/material.ts";
import { listed } from "../model/text.ts";
import type { OpenStore } from "../stores/pool.ts";
import { callStore } from "../stores/pool.ts";
import { ignoreStoreError } from "../stores/transport/failure.ts";
import { storedOf } from "../sync/destinations/driver.ts";
import { driverOf } from "../sync/destinations/drivers.ts";
import type { Engine } from "../sync/engine.ts";
import { observe } from "../sync/read/observe.ts";

/** What a sync's endpoints should present. */
export interface StoredSet {
  leaf: Certificate;
  /** Without its root. */
  chain: Certificate[];
  /** Where no store gives the chain back: the start of each issuer's hash. */
  recordedChain: string[];
  /** Every stored certificate of the set, its root too if that is stored. */
  certificates: Certificate[];
  /** The current versions that contain the leaf. */
  versions: { secret: Reference; version: string }[];
}

type Context = Pick<Engine, "open" | "clock">;

/** Reads a sync's destinations, and not its sources. Of a secret in place it gives the accepted version. */
export async function readStoredValues(sync: Sync, { open, clock }: Context) {
  const planned = { sync: { ...sync, trust: [] }, after: [], shardKey: sync.name };
  const { destinations, passwords, reader } = await observe(planned, open, { skipSources: true });
  const values = [];
  for (const { destination, state } of destinations) {
    if (isFault(state)) continue;
    const snapshot = storedOf(state);
    if (snapshot.state === "absent") continue;
    const options = { passwords, leafIsCa: sync.kind === "certificate", now: clock.now() };
    const stored = await driverOf(destination).inspect({ ...state, snapshot }, options);
    const { version, writtenAt, isOurs } = snapshot;
    for (const value of stored) values.push({ ...value, secret: destination.secret, version, writtenAt, isOurs });
  }
  return { values, faults: destinations.map(({ state }) => state).filter(isFault), reader };
}

/** Where the destinations differ, the newest leaf is the one to serve. */
export async function readStoredSet(sync: Sync, context: Context): Promise<{ set?: StoredSet; faults: Fault[] }> {
  const to = sync.to.filter((destination) => hasPart(destination, "leaf") || hasPart(destination, "chain"));
  const { values, faults } = await readStoredValues({ ...sync, to }, context);
  const [leaf] = values.flatMap((value) => value.leaf ?? []).sort(newestFirst);
  if (!leaf) {
    const secrets = listed(to.map(({ secret }) => label(secret)));
    const message = `there is no readable certificate in ${secrets} to compare with. Run \`sync\` first.`;
    return { faults: faults.length ? faults : [refused("no_material", message)] };
  }

  const copies = values.filter((value) => value.leaf?.sha256 === leaf.sha256);
  const parts = [...copies, ...values.filter((value) => !value.leaf)];
  const certificates = parts.flatMap(({ material }) => material.certificates);
  const chain = buildChain(leaf, certificates);
  const recordedChain = copies.find((value) => (value.recordedChain?.length ?? 0) > chain.length)?.recordedChain ?? [];
  const versions = copies.map(({ secret, version }) => ({ secret, version }));
  return { set: { leaf, chain, recordedChain, certificates, versions }, faults };
}

/** Undefined where no store knows. Some need a permission for it that a sync does not, so a failure is no error. */
export async function whenWritten({ versions }: StoredSet, open: OpenStore): Promise<number | undefined> {
  for (const { secret, version } of versions) {
    const all = await callStore(open, secret, async (store) => store.versions?.list(secret.name)).catch(
      ignoreStoreError,
    );
    const writtenAt = all?.find((one) => one.version === version)?.writtenAt;
    if (writtenAt !== undefined) return writtenAt;
  }
  return undefined;
}
