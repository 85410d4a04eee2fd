import type { Canonical } from "../../canon/canonical.ts";
import { distinct } from "../../canon/certificates.ts";
import { label } from "../../config/references.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import type { RefusalCode } from "../../model/codes.ts";
import type { Certificate, Material } from "../../model/material.ts";
import type { WriteRequest } from "../../stores/store.ts";
import type { CaField, StoredValue } from "../destinations/driver.ts";
import type { Change } from "../result.ts";

/** A reason not to write. One whose code is among `GUARD_CODES` can be lifted by `allow` or `--force`. */
export interface Violation {
  code: RefusalCode;
  message: string;
  /** In place: the delivery is known to be complete, so its undo waits for no other part. */
  isWhole?: boolean;
}

/** A destination whose value would be replaced. */
export interface Replacement {
  destination: Destination;
  /** The destination, for messages. */
  secret: string;
  stored: StoredValue[];
  /** Absent when the material cannot be put in the destination's form. */
  request?: WriteRequest;
  reason?: Change["reason"];
  /** A rollback has marked the new material as not to be written again. */
  isOnHold?: boolean;
  /** How often this process wrote it within the hour. */
  recentWrites: number;
}

/** The material that a sync is about to write. */
export interface Proposal {
  sync: Sync;
  material: Material;
  canonical: Canonical;
  /** Whether a root that Node trusts issued this certificate. */
  hasPublicIssuer?(certificate: Certificate): boolean;
  /** The hashes of the stored leaves that are revoked. */
  revoked?: ReadonlySet<string>;
  /** The leaves that the sync had earlier. Absent unless a lone key or chain needed them and they could be read. */
  earlierLeaves?: Certificate[];
  /** The new keys that a destination's history shows `denyKeys` to name, by a certificate that it no longer contains. */
  deniedKeys?: ReadonlyMap<Destination, string[]>;
  /** Every replacement that is being judged. */
  replacements: Replacement[];
  isRollback?: boolean;
  now: number;
}

/** What all the replacements contain together. A set may be split, with its leaf in one secret and its chain in another. */
export interface StoredSet {
  leaves: Certificate[];
  /** The CAs that are stored apart from their leaf: as a part of the set, or in another writer's field beside it. */
  chain: Certificate[];
  /** The CAs in other writers' fields that a new leaf would have beside it. */
  besideNewLeaf: Certificate[];
}

export interface Guard {
  /** What a violation holds back: the one destination, or all that the sync would write (see `enforceSyncGuards`). */
  scope: "destination" | "sync";
  check(proposal: Proposal, replacement: Replacement, set: StoredSet): Violation[];
}

const casIn = (fields: CaField[] = []): Certificate[] => fields.flatMap(({ certificates }) => certificates);

export function storedSetOf({ replacements }: Proposal): StoredSet {
  const values = replacements.flatMap(({ stored }) => stored);
  return {
    leaves: distinct(values.flatMap(({ leaf }) => leaf ?? [])),
    chain: distinct(values.flatMap(({ leaf, material, caFields }) => (leaf ? casIn(caFields) : material.certificates))),
    besideNewLeaf: distinct(values.flatMap(({ currentCaFields }) => casIn(currentCaFields))),
  };
}

/** A stored value's secret and field, for messages. */
export const placeOf = ({ secret, sharesSecret }: Destination, { slot }: StoredValue): string =>
  label({ ...secret, field: sharesSecret ? slot.field : undefined });

/** New material beside one value that it would replace. It needs no config, so `explain` can make one from a plan. */
export interface Comparison extends Pick<Proposal, "material" | "canonical" | "hasPublicIssuer" | "revoked" | "now"> {
  settings: Pick<Sync, "keyType" | "maxRemoved" | "deniedKeys">;
  /** Names the stored value in messages. */
  secret: string;
  stored: Pick<StoredValue, "material" | "leaf" | "recordedChain" | "hasKey"> & Partial<Pick<StoredValue, "slot">>;
  set: StoredSet;
}

/** A way in which new material is unusable, or worse than what it replaces. Neither text has a full stop. */
export interface Regression extends Violation {
  /** What the owner of a sync should do. */
  fix: string;
}
