import type { Reference } from "../config/references.ts";
import type { Destination, Sync } from "../config/sync.ts";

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
  /** Where one secret in place has leaves and fields of CAs: the syncs of each kind name those of the other. */
  leavesBeside?: PlannedSync[];
  casBeside?: PlannedSync[];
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
  /** Every sync, and the config's entries that they come from. */
  syncs: Sync[];
  entries: Sync[];
  /** The config's entries whose matches or namespaces are not known. */
  unlisted: Sync[];
}

/** One sync's claim to one secret. */
export interface Claim {
  planned: PlannedSync;
  destination: Destination;
}
