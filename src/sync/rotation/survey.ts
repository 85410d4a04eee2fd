// Reads what the config's other syncs have stored. A run asks only when a CA changes, so an idle pass pays nothing.
import { buildChain } from "../../canon/chain.ts";
import { leafCandidates } from "../../canon/leaf.ts";
import type { Endpoint } from "../../config/endpoints.ts";
import { label, secretKey } from "../../config/references.ts";
import { type Destination, hasPart, type Sync } from "../../config/sync.ts";
import { decode } from "../../decode/decode.ts";
import { NO_MATERIAL } from "../../inspect/value.ts";
import { Refusal } from "../../model/errors.ts";
import { type Fault, isFault } from "../../model/fault.ts";
import type { Content } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { expandNamespaces } from "../../plan/namespaces.ts";
import { patternSource } from "../../plan/patterns.ts";
import type { Peers, PlannedSync } from "../../plan/planned.ts";
import { listUnused } from "../../plan/unused.ts";
import type { Present } from "../../stores/store.ts";
import type { Clock } from "../../system/clock.ts";
import { writeOf } from "../decide/decision.ts";
import { decodeInputs } from "../decide/wanted.ts";
import { contentOf, type DestinationInput, storedOf } from "../destinations/driver.ts";
import { passwordsFor } from "../destinations/own-passwords.ts";
import { readSlot } from "../destinations/slots.ts";
import { askEndpoint } from "../endpoint-targets.ts";
import type { Run } from "../engine.ts";
import type { DryRunWrites } from "../read/dry-run-writes.ts";
import { type Observation, observe } from "../read/observe.ts";
import { Prefetch } from "../read/prefetch.ts";
import { type Path, rootToReuse } from "./coverage.ts";

const PEM_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*-----END [A-Z ]*PRIVATE KEY-----/g;
const SYNCS_AT_ONCE = 32;
/** A fleet's leaves switch together, and share one look at the bundles for this long. */
const BUNDLES_LIFE_MS = 1000;

export interface StoredLeaf {
  sync: Sync;
  destination?: Destination;
  /** The destination or the endpoint, for messages. */
  place: string;
  /** Undefined where it could not be read. */
  path?: Path;
  fault?: Fault;
  /** It is stored with no chain, and its source has moved on, so any CA may have issued it. */
  isIssuerUnknown?: boolean;
  /** The command that makes its server load it has not succeeded yet. */
  isUnreloaded?: boolean;
  value?: Pick<Present, "version" | "writtenAt">;
}

export interface BundleCopy {
  destination: Destination;
  /** Undefined where it could not be read. */
  cas?: Certificate[];
  fault?: Fault;
}

export interface StoredBundle {
  sync: Sync;
  /** Undefined where it could not be read. */
  source?: Certificate[];
  copies: BundleCopy[];
  leavesBeside?: PlannedSync[];
}

export const storedCasOf = ({ copies }: StoredBundle): Certificate[] => copies.flatMap(({ cas = [] }) => cas);

const faultOf = (state: DestinationInput["state"]) =>
  isFault(state) && state.outcome === "failed" ? state : undefined;

/** Undefined where the destination could not be read whole. In a dry run, it is what the pass would have written. */
async function materialOf(
  { destination, state }: DestinationInput,
  { passwords }: Observation,
  run: Run,
  instead?: Content,
) {
  // A destination that the config rules out was never written.
  if (isFault(state)) return state.code === "name_collision" || state.code === "unstorable" ? NO_MATERIAL : undefined;
  const content = instead ?? contentToCome(destination, run) ?? contentOf({ ...state, snapshot: storedOf(state) });
  const values = destination.slots.flatMap((slot) => readSlot(content, slot) ?? []);
  const files = values.map((bytes) => ({ name: label(destination.secret), bytes: withoutPemKeys(bytes) }));
  try {
    return await decode(files, { passwords: passwordsFor(state, passwords, content) });
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

function contentToCome(destination: Destination, { options, leafDecision }: Run): Content | undefined {
  const leafWrite = leafDecision?.destination === destination ? writeOf(leafDecision) : undefined;
  return leafWrite?.request.content ?? options.pending?.contentOf(destination.secret);
}

/** Only the certificates matter here, and checking a key takes longer than all the rest. */
const withoutPemKeys = (bytes: Buffer): Buffer => Buffer.from(bytes.toString("latin1").replace(PEM_KEY, ""), "latin1");

/** Every leaf that the config has stored. It is always read afresh, since a CA may be dropped on its word. */
export async function surveyLeaves(run: Run): Promise<StoredLeaf[]> {
  const { leaves, unlisted } = run.planned.peers;
  const found: StoredLeaf[] = unlisted
    .filter(({ kind }) => kind === "certificate")
    .map((sync) => ({ sync, place: `the matches of "${sync.name}"` }));
  const orphans = await orphansOf(run);
  const all = [...leaves, ...orphans.syncs];
  found.push(...orphans.unlisted);
  const prefetch = new Prefetch(all, ({ to }) => to.map(({ secret }) => secret));
  const waiting = all.toReversed();
  async function work(): Promise<void> {
    for (let next = waiting.pop(); next; next = waiting.pop()) found.push(...(await leavesOf(next, run, { prefetch })));
  }
  await Promise.all(Array.from({ length: SYNCS_AT_ONCE }, work));
  return found.sort((a, b) => (a.place < b.place ? -1 : 1));
}

/** A leaf whose source has gone is still stored, and may still be served. */
async function orphansOf({ planned: { peers }, engine }: Run) {
  const entries = peers.entries.filter((entry) => entry.kind === "certificate" && patternSource(entry));
  const { unused, unlisted } = await listUnused({ entries, live: peers.syncs, unknown: peers.unlisted }, engine.open);
  const syncs = new Map<string, PlannedSync>();
  for (const { sync, secret, isLeftCopy } of unused) {
    // In a fan-out, the namespace is that of the copy that was found.
    const [namespace = ""] = secret.name.split("/");
    const found = { ...expandNamespaces(sync, () => ({ names: [namespace] })), serves: [] };
    if (!isLeftCopy)
      syncs.set(found.to.map((to) => secretKey(to.secret)).join(), { sync: found, after: [], peers, shardKey: "" });
  }
  const places = entries.flatMap((sync) =>
    unlisted
      .filter((one) => one.sync === sync.name)
      .map(({ secret }): StoredLeaf => ({ sync, place: `the list of ${secret}` })),
  );
  return { syncs: [...syncs.values()], unlisted: places };
}

/** `content` is another version of the sync's one secret in place to take them from. */
export async function leavesOf(
  planned: PlannedSync,
  run: Run,
  { prefetch, content }: { prefetch?: Prefetch; content?: Content } = {},
): Promise<StoredLeaf[]> {
  const { sync } = planned;
  const observation = await observe(planned, run.engine.open, { prefetch, skipSources: true });
  const inputs = observation.destinations.filter(({ destination: to }) => hasPart(to, "leaf") || hasPart(to, "chain"));
  const materials = await Promise.all(
    inputs.map((input) =>
      materialOf(input, observation, run, planned.sharers?.has(input.destination) ? content : undefined),
    ),
  );
  const pool = materials.flatMap((material) => material?.certificates ?? []);
  for (const beside of planned.casBeside ?? []) pool.push(...storedCasOf(await bundleOf(beside, run)));
  // Where no destination gives a chain back, the source has the issuers.
  const lacksChain = !planned.sharers && !inputs.some(({ destination }) => givesChainBack(destination));
  const source = lacksChain ? ((await sourceOf(planned, run)) ?? []) : [];
  pool.push(...source);

  return inputs.flatMap(({ destination, state }, index): StoredLeaf[] => {
    const found = { sync, destination, place: label(destination.secret) };
    const material = materials[index];
    if (!material) return [{ ...found, fault: faultOf(state) }];
    if (isFault(state) || !hasPart(destination, "leaf")) return [];
    const stored = storedOf(state);
    const value = stored.state === "present" ? { version: stored.version, writtenAt: stored.writtenAt } : undefined;
    // A sync may publish a CA's own certificate, which then comes first.
    const leaf = leafCandidates(material)[0] ?? material.certificates[0];
    if (!leaf) return [];
    const chain = buildChain(leaf, pool);
    const isIssuerUnknown = lacksChain && !chain.length && !source.some(({ sha256 }) => sha256 === leaf.sha256);
    return [{ ...found, value, path: [leaf, ...chain], isIssuerUnknown }];
  });
}

const givesChainBack = (destination: Destination): boolean =>
  hasPart(destination, "chain") && destination.secret.store.traits.valueType !== "certificate";

async function sourceOf(planned: PlannedSync, run: Run, observed?: Observation): Promise<Certificate[] | undefined> {
  const observation = observed ?? (await observe(planned, run.engine.open, { pending: run.options.pending }));
  const decoded = await decodeInputs(planned.sync, observation);
  if (isFault(decoded)) return decoded.outcome === "failed" ? undefined : [];
  return decoded.material.certificates;
}

/** The leaves that these syncs' endpoints present now. */
export async function surveyEndpoints(stored: StoredLeaf[], clock: Clock): Promise<StoredLeaf[]> {
  const bySync = new Map(stored.map((leaf) => [leaf.sync, leaf]));
  const asked = [...bySync.values()].flatMap(({ sync, path: [leaf] = [] }) =>
    sync.serves.map(async (endpoint): Promise<StoredLeaf[]> => {
      const place = `the server at ${endpoint.address}`;
      const paths = leaf && (await presentedAt(endpoint, leaf, clock).catch(() => undefined));
      return paths ? paths.map((path) => ({ sync, place, path })) : [{ sync, place }];
    }),
  );
  return (await Promise.all(asked)).flat();
}

/** Undefined if one of its addresses gives no answer. */
async function presentedAt(endpoint: Endpoint, stored: Certificate, clock: Clock): Promise<Path[] | undefined> {
  if (endpoint.isInvalid) return [];
  const { answers } = await askEndpoint(endpoint, stored, clock);
  if (answers.some(({ failure }) => failure)) return undefined;
  return answers.flatMap(({ certificates: [leaf, ...issuers] }) =>
    leaf ? [[leaf, ...buildChain(leaf, issuers)]] : [],
  );
}

const recentBundles = new WeakMap<Peers, { until: number; bundles: Promise<StoredBundle[]>; pending?: DryRunWrites }>();

export function surveyBundles(run: Run): Promise<StoredBundle[]> {
  const { peers } = run.planned;
  const now = run.engine.clock.monotonic();
  const recent = recentBundles.get(peers);
  // What a dry run takes for written is not there for any other run.
  const { pending } = run.options;
  if (recent && now < recent.until && recent.pending === pending) return recent.bundles;
  const unlisted = peers.unlisted.filter(({ kind }) => kind === "bundle").map((sync) => ({ sync, copies: [] }));
  const bundles = Promise.all([...unlisted, ...peers.bundles.map((planned) => bundleOf(planned, run))]);
  recentBundles.set(peers, { until: now + BUNDLES_LIFE_MS, bundles, pending });
  return bundles;
}

/** After a bundle's run, which may have changed it. */
export const forgetBundles = (peers: Peers): boolean => recentBundles.delete(peers);

export async function bundleOf(planned: PlannedSync, run: Run): Promise<StoredBundle> {
  const observation = await observe(planned, run.engine.open, { pending: run.options.pending });
  const copies = observation.destinations.map(async (input) => {
    const material = await materialOf(input, observation, run);
    return { destination: input.destination, cas: material?.certificates, fault: faultOf(input.state) };
  });
  const rolledBack = run.options.rollback?.cas?.get(planned.sync.name);
  const source = rolledBack?.certificates ?? (await sourceOf(planned, run, observation));
  const bundle = { sync: planned.sync, source, copies: await Promise.all(copies), leavesBeside: planned.leavesBeside };
  if (!source || rolledBack || !planned.leavesBeside) return bundle;
  return { ...bundle, source: [...source, ...rootToReuse(storedCasOf(bundle), source)] };
}
