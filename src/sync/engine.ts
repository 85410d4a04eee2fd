import type { Sync } from "../config/sync.ts";
import type { GuardCode } from "../model/codes.ts";
import type { Content } from "../model/fields.ts";
import type { Material } from "../model/material.ts";
import type { PlannedSync } from "../plan/planned.ts";
import type { OpenStore } from "../stores/pool.ts";
import type { Lock } from "../stores/store.ts";
import type { Clock } from "../system/clock.ts";
import type { Decision, Write } from "./decide/decision.ts";
import type { IssuerDownloads } from "./issuers/downloads.ts";
import type { DryRunWrites } from "./read/dry-run-writes.ts";
import type { Prefetch } from "./read/prefetch.ts";
import type { Change, Outcome, RunResult } from "./result.ts";
import type { ShutdownGate } from "./write/shutdown-gate.ts";
import type { WriteRate } from "./write/write-rate.ts";

/** What all the runs of a process share. */
export interface Engine {
  open: OpenStore;
  clock: Clock;
  gate: ShutdownGate;
  writeRate: WriteRate;
  issuerDownloads: IssuerDownloads;
  lock?: Lock;
}

export interface RunOptions {
  /** What asked for the run, for the log. */
  trigger: string;
  /** Somebody is waiting, so it goes before a pass's routine work. */
  urgent?: boolean;
  dryRun?: boolean;
  force?: boolean;
  /** The syncs that were asked for by name. A deleted source is an error for these, even as a pattern's match. */
  named?: string[];
  prefetch?: Prefetch;
  /** In a dry run, what the earlier syncs of its pass would have written. */
  pending?: DryRunWrites;
  rollback?: {
    material: Material;
    allowed: GuardCode[];
    /** The secret in place as it was with that material. */
    content?: Content;
    /** Its newest value before a job replaced it whole. */
    lastWhole?: Content;
    /** For each sync of the CAs beside the leaf that go back with it: their material. */
    cas?: Map<string, Material>;
  };
}

/** Whoever starts runs, and reports on them. */
export interface RunListener {
  /** False once a reload has changed or removed the sync. A run that has not begun to write then never does. */
  isCurrent?(sync: Sync): boolean;
  /** Awaited before writes are sent, and again before each retry of them. It must not reject. */
  beforeWrite?(sync: Sync, writes: Write[], options: RunOptions, lane?: RunLane): Promise<void>;
  /** Whether a `command` is still to succeed for one of this sync's writes. */
  owesCommand?(sync: string, options?: { onlyIfKnown?: boolean }): Promise<boolean>;
  /** Called as soon as a version is known to be current. */
  onWritten(sync: Sync, outcome: Outcome & Change, options: RunOptions): void;
  onFinished(result: RunResult, options: RunOptions): void;
}

/** The runs that take turns with this one. */
export interface RunLane {
  /** How many of them can be expected to wait for one save of the outbox. */
  batchSize: number;
  waitForOutbox(saved: Promise<void>): Promise<void>;
}

/** One run of one sync. */
export interface Run {
  engine: Engine;
  planned: PlannedSync;
  options: RunOptions;
  listener: RunListener;
  lane?: RunLane;
  /** Set while a leaf's sync asks what the sync of the CAs beside it would do after this decision. */
  leafDecision?: Decision;
}
