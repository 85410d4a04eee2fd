import { hash } from "node:crypto";
import { overlapsOutbox } from "../config/outbox.ts";
import { folderKeys, label, type Reference, secretKey } from "../config/references.ts";
import { type Destination, hasPart, inputsOf, isKeptInPlace, type Sync } from "../config/sync.ts";
import { groupBy } from "../model/group.ts";
import { pathOf } from "../model/pointer.ts";
import { listed, sha256 } from "../model/text.ts";
import { whyFeedingBack } from "./feedback.ts";
import { patternSource } from "./patterns.ts";

/** A sync among all the others. */
export interface PlannedSync {
  sync: Sync;
  /** The syncs whose destinations it reads. */
  after: PlannedSync[];
  /** Why a destination must not be written: another sync claims it, or the sync is part of a cycle. */
  collisions?: Map<Destination, string>;
  /** Shared by syncs that write fields of one secret, which therefore take turns. */
  turn?: string;
  /** Of a destination in place whose secret other syncs keep fields of: all of that secret's destinations in place. */
  sharers?: Map<Destination, Destination[]>;
  /** Where one secret in place has a leaf and a field of CAs: each of the two syncs names the other. */
  leafBeside?: PlannedSync;
  casBeside?: PlannedSync;
  /** The inputs that another sync keeps in place. Their accepted version is read, and not a job's delivery. */
  acceptedInputs?: Set<Reference>;
  peers: Peers;
  /** Shared by syncs that must run in one process. */
  shardKey: string;
}

/** All of the config's syncs that a change of CA can concern, those of other shards included. */
export interface Peers {
  bundles: PlannedSync[];
  leaves: PlannedSync[];
  /** The config's entries whose matches or namespaces are not known. */
  unlisted: Sync[];
}

export interface Shard {
  index: number;
  count: number;
}

export const isInShard = ({ shardKey }: Pick<PlannedSync, "shardKey">, { index, count }: Shard): boolean =>
  hash("sha256", shardKey, "buffer").readUInt32BE() % count === index;

interface Claim {
  planned: PlannedSync;
  destination: Destination;
}

/** The config's syncs as they are written, and those among them that could not be listed. */
interface Entries {
  entries?: Sync[];
  unlisted?: Sync[];
}

/** Finds collisions and cycles among resolved syncs, and puts each after those that it reads. */
export function plan(syncs: Sync[], { entries = [], unlisted = [] }: Entries = {}): PlannedSync[] {
  const peers: Peers = { bundles: [], leaves: [], unlisted };
  const all = syncs.map((sync): PlannedSync => ({ sync, after: [], peers, shardKey: sync.name }));
  peers.bundles = all.filter(({ sync }) => sync.kind === "bundle");
  peers.leaves = all.filter(({ sync }) => sync.kind === "certificate");
  const patterns = entries.filter(patternSource);
  for (const planned of patterns.length > 1 ? all : []) {
    const reason = whyFeedingBack(planned.sync, patterns);
    if (reason) refuse(planned, planned.sync.to, reason);
  }
  const claims = all.flatMap((planned) => planned.sync.to.map((destination) => ({ planned, destination })));
  const bySecret = groupBy(claims, ({ destination }) => [secretKey(destination.secret)]);
  const turns = new UnionFind();
  const shards = new UnionFind();

  for (const { planned, destination } of claims) {
    if (!overlapsOutbox(destination.secret, planned.sync.outbox)) continue;
    refuse(planned, [destination], `${label(destination.secret)} is the outbox. Rename one.`);
  }
  for (const rivals of bySecret.values()) {
    if (rivals.length === 1) continue;
    linkSharers(rivals.filter(({ planned, destination }) => isKeptInPlace(planned.sync, destination)));
    for (const claim of rivals) {
      refuseIfContested(claim, rivals);
      const first = (rivals[0] as Claim).planned;
      turns.join(claim.planned, first);
      shards.join(claim.planned, first);
    }
  }
  for (const namesakes of groupBy(all, ({ sync }) => [sync.name]).values()) {
    if (namesakes.length > 1) refuseNamesakes(namesakes);
  }

  const read = new Set(syncs.flatMap((sync) => inputsOf(sync).map(secretKey)));
  const writers = groupBy(claims, ({ destination: { secret } }) =>
    [secretKey(secret), ...folderKeys(secret)].filter((key) => read.has(key)),
  );
  for (const planned of all) {
    for (const input of inputsOf(planned.sync)) {
      for (const { planned: writer, destination } of writers.get(secretKey(input)) ?? []) {
        if (writer === planned || !feeds(destination, input)) continue;
        const isSameSecret = secretKey(destination.secret) === secretKey(input);
        // Syncs that keep fields of one secret in place all read the job's delivery, and none feeds another.
        if (isSameSecret && sharesWith(planned, destination)) continue;
        if (isSameSecret && isKeptInPlace(writer.sync, destination) && !writer.sync.paused) {
          planned.acceptedInputs = new Set(planned.acceptedInputs).add(input);
        }
        if (!planned.after.includes(writer)) planned.after.push(writer);
        // A shared list of roots or passwords would otherwise pull a whole fleet into one shard.
        if (planned.sync.from.includes(input)) shards.join(planned, writer);
      }
    }
  }
  for (const planned of all) {
    const { leafBeside } = planned;
    if (leafBeside && !leafBeside.after.includes(planned)) planned.after.push(leafBeside);
    planned.turn = turns.nameOf(planned);
    planned.shardKey = shards.nameOf(planned) ?? planned.shardKey;
  }
  const ordered = inDependencyOrder(all);
  for (const planned of ordered) addCollisionsToSettings(planned);
  return ordered;
}

const sharesWith = ({ sharers }: PlannedSync, other: Destination): boolean =>
  [...(sharers?.values() ?? [])].some((destinations) => destinations.includes(other));

/** Takes the destinations that keep fields of one secret in place. */
function linkSharers(claims: Claim[]): void {
  if (claims.length < 2) return;
  const leaf = claims.find(({ destination }) => hasPart(destination, "leaf"))?.planned;
  for (const { planned, destination } of claims) {
    planned.sharers ??= new Map();
    planned.sharers.set(
      destination,
      claims.map((claim) => claim.destination),
    );
    if (!leaf || planned.sync.kind !== "bundle") continue;
    planned.leafBeside = leaf;
    leaf.casBeside ??= planned;
  }
}

/** A collision can begin or end through another sync alone, and the daemon runs a sync again when its settings change. */
function addCollisionsToSettings(planned: PlannedSync): void {
  const { sync, collisions } = planned;
  if (collisions) planned.sync = { ...sync, settings: sync.settings + sha256([...collisions.values()].join()) };
}

function refuseNamesakes(namesakes: PlannedSync[]): void {
  const sources = listed(namesakes.map(({ sync }) => sourceOf(sync)));
  for (const planned of namesakes) {
    refuse(planned, planned.sync.to, `two syncs are named "${planned.sync.name}": those of ${sources}. Rename one.`);
  }
}

const sourceOf = ({ from }: Sync): string => label(from[0] as Reference);

function refuse(planned: PlannedSync, destinations: Destination[], message: string): void {
  planned.collisions ??= new Map();
  for (const destination of destinations) planned.collisions.set(destination, message);
}

function refuseIfContested({ planned, destination }: Claim, rivals: Claim[]): void {
  const blockers = rivals.filter(
    ({ destination: other }) =>
      other !== destination && overlap(destination, other) && (destination.isRespelled || !other.isRespelled),
  );
  if (!blockers.length) return;
  const names = listed(blockers.map(({ planned }) => `"${planned.sync.name}"`));
  // A pattern's match is not in the config, so only its source tells what to rename.
  const syncs = [planned, ...blockers.map((blocker) => blocker.planned)].map(({ sync }) => sync);
  const sources = syncs.some(({ pattern }) => pattern) ? ` The sources are ${listed(syncs.map(sourceOf))}.` : "";
  const message = `${label(destination.secret)} is also a destination of sync ${names}.${sources} Rename one.`;
  refuse(planned, [destination], message);
}

const overlap = (a: Destination, b: Destination): boolean =>
  !a.sharesSecret ||
  !b.sharesSecret ||
  a.slots.some(({ field }) => b.slots.some((slot) => areNested(slot.field, field)));

const feeds = ({ sharesSecret, slots }: Destination, { field }: Reference): boolean =>
  !field || !sharesSecret || slots.some((slot) => areNested(slot.field, field));

/** Whether two fields are the same, or one lies within the other. */
function areNested(a = "", b = ""): boolean {
  const [first, second] = [pathOf(a), pathOf(b)];
  return first.slice(0, second.length).every((step, depth) => step === second[depth]);
}

/** Tarjan's algorithm: it finishes each sync after those that it reads, and a cycle's members all at once. */
function inDependencyOrder(all: PlannedSync[]): PlannedSync[] {
  const ordered = new Set<PlannedSync>();
  const open: PlannedSync[] = [];
  const depths = new Map<PlannedSync, number>();

  function visit(planned: PlannedSync): number {
    if (ordered.has(planned)) return Number.POSITIVE_INFINITY;
    const known = depths.get(planned);
    if (known !== undefined) return known;
    const depth = open.push(planned) - 1;
    depths.set(planned, depth);
    const reach = Math.min(depth, ...planned.after.map(visit));
    if (reach < depth) return reach;
    const members = open.splice(depth);
    for (const member of members) ordered.add(member);
    if (members.length > 1) refuseCycle(members);
    return depth;
  }

  for (const planned of all) visit(planned);
  return [...ordered];
}

function refuseCycle(members: PlannedSync[]): void {
  const names = listed(members.map(({ sync }) => `"${sync.name}"`));
  for (const member of members) {
    member.after = [];
    refuse(member, member.sync.to, `syncs ${names} read each other's destinations in a cycle. Break it.`);
  }
}

/** Sets of related syncs, each called by its first name in alphabetical order. */
class UnionFind {
  readonly #parents = new Map<string, string>();

  join(a: PlannedSync, b: PlannedSync): void {
    const [first, second] = [this.#root(a.sync.name), this.#root(b.sync.name)].sort() as [string, string];
    this.#parents.set(second, first).set(first, first);
  }

  nameOf({ sync }: PlannedSync): string | undefined {
    return this.#parents.has(sync.name) ? this.#root(sync.name) : undefined;
  }

  #root(name: string): string {
    const parent = this.#parents.get(name) ?? name;
    return parent === name ? name : this.#root(parent);
  }
}
