import { label } from "../config/references.ts";
import type { Sync } from "../config/sync.ts";
import type { GuardCode, WarningCode } from "../model/codes.ts";
import type { Fault } from "../model/fault.ts";
import type { FindingCode } from "../model/findings.ts";
import type { Certificate } from "../model/material.ts";

/** As much of a certificate as is kept between passes. */
export interface Summary
  extends Pick<
    Certificate,
    "subject" | "issuer" | "serial" | "names" | "keyAlgorithm" | "spkiSha256" | "sha256" | "notBefore" | "notAfter"
  > {
  isLeaf?: true;
  /** The CAs that end sooner: the first of a leaf's chain to do so, or those of a bundle that have expired. */
  earlierCas?: Summary[];
  /** Of a bundle or a chain: all its certificates, for the inventory. */
  cas?: Summary[];
}

export function summarize(certificate: Summary): Summary {
  const { subject, issuer, serial, names, keyAlgorithm, spkiSha256, sha256, notBefore, notAfter } = certificate;
  return { subject, issuer, serial, names, keyAlgorithm, spkiSha256, sha256, notBefore, notAfter };
}

interface FromTo<Value> {
  from: Value;
  to: Value;
}

/** How a certificate set differs from the one before it. The log shows it as it is. */
export interface SetChanges {
  sha256?: FromTo<string>;
  /** Only where more than the common name differs, which `names` shows. */
  subject?: FromTo<string>;
  issuer?: FromTo<string>;
  /** Both names are the same where a new root has the old one's. */
  root?: FromTo<string>;
  keyType?: FromTo<string>;
  /** Only where the type stays, and its size or curve differs. */
  keyAlgorithm?: FromTo<string>;
  names?: FromTo<string[]>;
  notAfter?: FromTo<string>;
  key?: "same" | "new";
}

/** The subjects that a bundle gained and lost. */
export interface BundleChanges {
  added: string[];
  removed: string[];
}

export interface Change {
  outcome: "written" | "would_write";
  reason: "created" | "rotated" | "reformatted" | "restored";
  /** It restores the accepted value in place of a refused one, which readers may have taken meanwhile. */
  isUndo?: true;
  previousVersion?: string;
  findings: FindingCode[];
  /** The guards that would have held it back. */
  lifted: GuardCode[];
  /** Of a write that goes back to an earlier version: the other fields that go with it, and those that do not. */
  otherFields?: Partial<Record<"broughtBack" | "kept" | "removed" | "corrected", string[]>>;
  /** What the new value is, and how it differs from the one that it replaces. */
  about:
    | { kind: "certificate"; leaf: Summary; changes?: SetChanges }
    | { kind: "csr"; subject: string }
    /** A part of a split set that another writer had stored. */
    | { kind: "part" }
    | { kind: "bundle"; certificates: number; changes?: BundleChanges };
}

/** How a run ended for one destination. */
export type Outcome = (Change | Fault | { outcome: "unchanged" } | { outcome: "paused" }) & {
  secret: string;
  /** The version that is current afterwards. */
  version?: string;
  /** When that version was written, where a read tells that. */
  writtenAt?: number;
  /** Of a write to a certificate service: the certificate's ARN or id. */
  id?: string;
  /** The leaf that it then contains or, without one, the certificate that expires next. */
  stored?: Summary;
  /** It still contains a key that is listed in `denyKeys`. */
  hasDeniedKey?: boolean;
  /** In place: a job's write was refused and undone, and nothing has been accepted since. */
  hasUndoneWrite?: boolean;
};

/** What pruning did to one version, or why it stopped. */
export type PruneStep = { sync: string; secret: string } & (
  | { result: "destroyed" | "disabled" | "unlabelled"; version: string; destroyAt?: number }
  | { result: "passed_over"; version: string; reason: string }
  | { result: "failed"; fault: Fault }
);

export interface Warning {
  code: WarningCode;
  message: string;
  /** The destinations that it is about. */
  secrets?: string[];
  /** It neither lasts nor clears. */
  isAboutOneWrite?: boolean;
}

/** A CA that `overlapHours` keeps in a bundle. */
export interface KeptCa {
  subject: string;
  sha256: string;
  /** The destinations and endpoints whose leaves still need it. */
  leaves: string[];
  /** When it goes. Unknown while a leaf needs one of the kept CAs. */
  until?: number;
}

export interface RunResult {
  sync: string;
  destinations: Outcome[];
  warnings: Warning[];
  /** The sync's setting of that name. */
  warnBefore?: string;
  /** The versions that the sources showed. */
  sourceVersions: string[];
  /** What `keepVersions` did after its writes, or would do in a dry run. */
  pruned?: PruneStep[];
  /** Of a bundle in the middle of a rotation. */
  rotation?: KeptCa[];
  /** When time alone calls for another run, as at the end of the wait for a half-done delivery. */
  recheckAt?: number;
  /** Of a run that had nothing to write: when time alone could change that. */
  idleUntil?: number;
  /** A shutdown or a reload came before this run could write. Its outcomes are not reported. */
  wasStopped?: boolean;
  /** It is a pattern's match whose source turned out to be deleted, and so no match. It has no outcomes. */
  isDeletedMatch?: boolean;
}

export const emptyResult = ({ name, warnBefore }: Sync): RunResult => ({
  sync: name,
  warnBefore,
  destinations: [],
  warnings: [],
  sourceVersions: [],
});

/** The result of a sync that could not even start. */
export const faultyResult = ({ sync, fault }: { sync: Sync; fault: Fault }): RunResult => ({
  ...emptyResult(sync),
  destinations: sync.to.map(({ secret }) => ({ ...fault, secret: label(secret) })),
});

export type Counts = Record<Outcome["outcome"], number>;

export function countOutcomes(results: RunResult[]): Counts {
  const counts = { written: 0, would_write: 0, unchanged: 0, refused: 0, failed: 0, paused: 0 };
  for (const { destinations } of results) {
    for (const { outcome } of destinations) counts[outcome]++;
  }
  return counts;
}
