import type { Canonical } from "../../canon/canonical.ts";
import type { Destination } from "../../config/sync.ts";
import type { Fault } from "../../model/fault.ts";
import type { Material } from "../../model/material.ts";
import type { Present, WriteRequest } from "../../stores/store.ts";
import type { Mark, Payload, StoredValue } from "../destinations/driver.ts";
import type { Note } from "../in-place/note.ts";
import type { Change, KeptCa, Summary } from "../result.ts";

export interface Overlap {
  kept: KeptCa[];
  /** How many CAs may go at once, each replaced by a newer one of the source. */
  replaced: number;
}

/** What a sync's sources hold, and what that means. */
export interface Wanted {
  material: Material;
  canonical: Canonical;
  /** Of a bundle that has CAs which its source no longer has. */
  overlap?: Overlap;
}

/** What was found in a destination. */
export interface Found {
  destination: Destination;
  /** The current version. */
  version?: string;
  /** The version that `stored` describes. In place, that is the accepted one. */
  storedVersion?: string;
  /** Empty too for a value that is exactly ours, which is not looked into. */
  stored: StoredValue[];
  summary?: Summary;
}

export interface Keep extends Found {
  action: "keep";
  /** In place: its mark has to move. */
  repair?: Write;
}

export interface Refuse extends Found {
  action: "refuse";
  fault: Fault;
  /** Of a guard that can be lifted: the fault's message without how to do that. */
  cause?: string;
  /** Brings back what the destination had before a job's delivery, or before our own write. */
  repair?: Write;
  /** When time alone changes this decision. */
  recheckAt?: number;
}

export interface MarkContent {
  note: Note;
  delivery?: Present | string;
}

/** What a write in place does to the accepted mark. */
export interface Marking {
  mark: Mark;
  /** Stored before the write, with the mark still on the accepted version. */
  before?: MarkContent;
  after: MarkContent;
}

export interface Write extends Found {
  action: "write";
  payload: Payload;
  request: WriteRequest;
  change: Omit<Change, "outcome">;
  summaryOnceWritten?: Summary;
  marking?: Marking;
  /** The write also stores the CAs beside the leaf, so each of their marks gets its `before` first. */
  casMarkings?: Marking[];
  /** In place: the secret has these bytes already, so only the mark moves. */
  isStored?: boolean;
  /** It changes nothing for the secret's readers, and is not reported. */
  isSilent?: boolean;
}

export type Decision = Keep | Refuse | Write;

export const isWrite = (decision: Decision): decision is Write => decision.action === "write";

export const isShrinking = (decision: Decision): boolean =>
  decision.action === "refuse" && decision.fault.code === "would_shrink";

export const writeOf = (decision: Decision): Write | undefined => (isWrite(decision) ? decision : decision.repair);

export function refuse({ destination, version, storedVersion, stored, summary }: Found, fault: Fault): Refuse {
  return { action: "refuse", destination, version, storedVersion, stored, summary, fault };
}
