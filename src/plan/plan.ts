import { hash } from "node:crypto";
import { overlapsOutbox } from "../config/outbox.ts";
import { folderKeys, label, type Reference, secretKey } from "../config/references.ts";
import { type Destination, hasPart, inputsOf, isKeptInPlace, mainFieldOf, type Sync } from "../config/sync.ts";
import { nearestByName } from "../model/field-names.ts";
import { groupBy } from "../model/group.ts";
import { addCollisionsToSettings, areNested, refuse, refuseIfContested, refuseNamesakes } from "./collisions.ts";
import { whyFeedingBack } from "./feedback.ts";
import { inDependencyOrder, UnionFind } from "./order.ts";
import { patternSource } from "./patterns.ts";
import type { Claim, Peers, PlannedSync } from "./planned.ts";

export interface Shard {
  index: number;
  count: number;
}

export const isInShard = ({ shardKey }: Pick<PlannedSync, "shardKey">, { index, count }: Shard): boolean =>
  hash("sha256", shardKey, "buffer").readUInt32BE() % count === index;

/** The config's syncs as they are written, and those among them that could not be listed. */
interface Entries {
  entries?: Sync[];
  unlisted?: Sync[];
}

/** Finds collisions and cycles among resolved syncs, and puts each after those that it reads. */
export function plan(syncs: Sync[], { entries = [], unlisted = [] }: Entries = {}): PlannedSync[] {
  const peers: Peers = { bundles: [], leaves: [], syncs, entries, unlisted };
  const all = syncs.map((sync): PlannedSync => ({ sync, after: [], peers, shardKey: sync.name }));
  peers.bundles = all.filter(({ sync }) => sync.kind === "bundle");
  peers.leaves = all.filter(({ sync }) => sync.kind === "certificate");
  const claims = all.flatMap((planned) => planned.sync.to.map((destination) => ({ planned, destination })));
  refuseFeedback(all, entries);
  for (const { planned, destination } of claims) {
    if (!overlapsOutbox(destination.secret, planned.sync.outbox)) continue;
    refuse(planned, [destination], `${label(destination.secret)} is the outbox. Rename one.`);
  }
  const bySecret = groupBy(claims, ({ destination }) => [secretKey(destination.secret)]);
  const turns = new UnionFind();
  const shards = new UnionFind();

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

  linkReaders(all, claims, shards);
  for (const planned of all) {
    planned.after.push(...(planned.leavesBeside ?? []).filter(({ after }) => !after.includes(planned)));
    planned.turn = turns.nameOf(planned);
    planned.shardKey = shards.nameOf(planned) ?? planned.shardKey;
  }
  const ordered = inDependencyOrder(all);
  for (const planned of ordered) addCollisionsToSettings(planned);
  return ordered;
}

function refuseFeedback(all: PlannedSync[], entries: Sync[]): void {
  const patterns = entries.filter(patternSource);
  for (const planned of patterns.length > 1 ? all : []) {
    const reason = whyFeedingBack(planned.sync, patterns);
    if (reason) refuse(planned, planned.sync.to, reason);
  }
}

/** Puts each sync after those whose destinations it reads. */
function linkReaders(all: PlannedSync[], claims: Claim[], shards: UnionFind): void {
  const read = new Set(all.flatMap(({ sync }) => inputsOf(sync).map(secretKey)));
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
}

const sharesWith = ({ sharers }: PlannedSync, other: Destination): boolean =>
  [...(sharers?.values() ?? [])].some((destinations) => destinations.includes(other));

/** Takes the destinations that keep fields of one secret in place. */
function linkSharers(claims: Claim[]): void {
  if (claims.length < 2) return;
  const leaves = claims.filter(({ destination }) => hasPart(destination, "leaf"));
  const hasClientLeaf = leaves.some(({ destination }) => isForClients(destination));
  for (const { planned, destination } of claims) {
    planned.sharers ??= new Map();
    planned.sharers.set(
      destination,
      claims.map((claim) => claim.destination),
    );
    if (!leaves.length || planned.sync.kind !== "bundle") continue;
    // A server's `client_ca` is a list of whom to trust, even where it has the root of the server's own leaf.
    if (isForClients(destination) && !hasClientLeaf) continue;
    const owners = nearestByName(mainFieldOf(destination), leaves, (leaf) => mainFieldOf(leaf.destination));
    planned.leavesBeside = owners.map((owner) => owner.planned);
    for (const leaf of planned.leavesBeside) leaf.casBeside = [...(leaf.casBeside ?? []), planned];
  }
}

const isForClients = (destination: Destination): boolean => /client/i.test(mainFieldOf(destination));

const feeds = ({ sharesSecret, slots }: Destination, { field }: Reference): boolean =>
  !field || !sharesSecret || slots.some((slot) => areNested(slot.field, field));
