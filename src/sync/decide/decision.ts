import type { Canonical } from "../../canon/canonical.ts";
import type { Destination } from "../../config/sync.ts";
import type { Fault } from "../../model/fault.ts";
import type { Material } from "../../model/material.ts";
import type { WriteRequest } from "../../stores/store.ts";
import type { Payload, StoredValue } from "../destinations/driver.ts";
import type { Change, Summary, Warning } from "../result.ts";

/** What a sync's sources hold, and what that means. */
export interface Wanted {
  material: Material;
  canonical: Canonical;
}

/** What was found in a destination. */
export interface Found {
  destination: Destination;
  version?: string;
  /** Empty too for a value that is exactly ours, which is not looked into. */
  stored: StoredValue[];
  summary?: Summary;
}

export interface Keep extends Found {
  action: "keep";
  /** Why it stays, where that needs an operator. */
  warnings?: Warning[];
  /** It holds what an earlier release made of the same source. */
  isEarlierResult?: boolean;
}

export interface Refuse extends Found {
  action: "refuse";
  fault: Fault;
}

export interface Write extends Found {
  action: "write";
  payload: Payload;
  request: WriteRequest;
  change: Omit<Change, "outcome">;
  summaryOnceWritten?: Summary;
}

export type Decision = Keep | Refuse | Write;

export const isWrite = (decision: Decision): decision is Write => decision.action === "write";

export function refuse({ destination, version, stored, summary }: Found, fault: Fault): Refuse {
  return { action: "refuse", destination, version, stored, summary, fault };
}
