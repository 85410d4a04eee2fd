import type { Canonical } from "../../canon/canonical.ts";
import type { Destination, Sync } from "../../config/sync.ts";
import type { RefusalCode } from "../../model/codes.ts";
import type { Certificate, Material } from "../../model/material.ts";
import type { WriteRequest } from "../../stores/store.ts";
import type { StoredValue } from "../destinations/driver.ts";
import type { Change } from "../result.ts";

/** A reason not to write. One whose code is among `GUARD_CODES` can be lifted by `allow` or `--force`. */
export interface Violation {
  code: RefusalCode;
  message: string;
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
  /** Every replacement that is being judged. */
  replacements: Replacement[];
  isRollback?: boolean;
  now: number;
}

export interface Guard {
  /** What a violation holds back: the one destination, or all that the sync would write (see `enforceSyncGuards`). */
  scope: "destination" | "sync";
  check(proposal: Proposal, replacement: Replacement): Violation[];
}

export const storedLeaves = ({ replacements }: Proposal): Certificate[] =>
  replacements.flatMap(({ stored }) => stored.flatMap(({ leaf }) => leaf ?? []));
