// `overlapHours`: a bundle keeps a CA that has left its source for as long as leaves need it, and some hours more.
// Nothing is remembered between passes. The phase follows from what is stored, and from when it was written.

import PQueue from "p-queue";
import { bundleOrder } from "../../canon/canonical.ts";
import { distinct } from "../../canon/certificates.ts";
import type { Destination } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { Certificate } from "../../model/material.ts";
import { HOUR } from "../../model/text.ts";
import { callStore } from "../../stores/pool.ts";
import type { Present } from "../../stores/store.ts";
import { ignoreStoreError } from "../../stores/transport/failure.ts";
import type { Wanted } from "../decide/decision.ts";
import { lookInto } from "../decide/destination.ts";
import { isDenied, isDistrusted, withKeysOfCertificates } from "../denied-keys.ts";
import { storedOf } from "../destinations/driver.ts";
import type { Run } from "../engine.ts";
import type { Observation } from "../read/observe.ts";
import { covers, lostCas } from "./coverage.ts";
import { casOfDeletedCopies } from "./deleted-bundle.ts";
import { type StoredLeaf, surveyLeaves } from "./survey.ts";
import { mayNeed, placeOf, usersOf } from "./users.ts";

const LOOKUPS_AT_ONCE = 32;

interface Copy {
  destination: Destination;
  cas: Certificate[];
  value: Present;
}

const isNamed = ({ destination }: Copy): boolean => destination.namespace === undefined;

export async function withOverlap(run: Run, observation: Observation, wanted: Wanted): Promise<Wanted> {
  const { sync } = run.planned;
  const { canonical } = wanted;
  if (sync.overlapHours === undefined || canonical.kind !== "bundle" || run.options.rollback) return wanted;
  const now = run.engine.clock.now();
  const source = canonical.certificates;
  const copies = await copiesOf(observation, wanted, now);
  const stored = copies.length ? agreedCas(copies) : await casOfDeletedCopies(run, observation, wanted);
  const denied = withKeysOfCertificates(sync.deniedKeys, stored);
  const left = lostCas(stored, source, now).filter((ca) => !isDenied(ca, denied) && !isDistrusted(ca, wanted.material));
  if (!left.length) return wanted;

  const leaves = await surveyLeaves(run);
  const users = await usersOf(left, source, leaves, run);
  const until = users.length ? undefined : (await lastSwitch(run, source, copies, leaves)) + sync.overlapHours * HOUR;
  const verdicts = left.map((ca) => ({ ca, needing: users.filter((leaf) => mayNeed([ca], leaf)) }));
  // A root and its intermediate stay and go together.
  const staying = until === undefined || now < until ? verdicts : [];
  const kept = staying.map(({ ca: { subject, sha256 }, needing }) => ({
    subject,
    sha256,
    leaves: [...new Set(needing.map(placeOf))],
    until,
  }));
  const newest = Math.max(...left.map(({ notBefore }) => notBefore));
  const replaced = source.filter(({ notBefore }) => notBefore >= newest).length;
  const certificates = [...source, ...staying.map(({ ca }) => ca)].sort(bundleOrder);
  return { ...wanted, canonical: { ...canonical, certificates }, overlap: { kept, replaced } };
}

async function copiesOf({ destinations, passwords }: Observation, wanted: Wanted, now: number): Promise<Copy[]> {
  const copies: Copy[] = [];
  for (const { destination, state } of destinations) {
    if (isFault(state)) continue;
    const value = storedOf(state);
    const { stored } = await lookInto({ wanted, passwords, now }, state, value);
    if (value.state === "absent" || stored.some(({ foreign }) => foreign)) continue;
    const cas = distinct(stored.flatMap(({ material }) => material.certificates));
    if (cas.length) copies.push({ destination, cas, value });
  }
  return copies;
}

/** A namespace's owner can put any CA into its copy, so one counts only if most copies have it. */
function agreedCas(copies: Copy[]): Certificate[] {
  const inNamespaces = copies.filter((copy) => !isNamed(copy));
  const counts = new Map<string, number>();
  for (const { sha256 } of inNamespaces.flatMap(({ cas }) => cas)) counts.set(sha256, (counts.get(sha256) ?? 0) + 1);
  const isAgreed = ({ sha256 }: Certificate) => (counts.get(sha256) ?? 0) > inNamespaces.length / 2;
  return distinct(copies.flatMap((copy) => (isNamed(copy) ? copy.cas : copy.cas.filter(isAgreed))));
}

/** When the bundle got the source's CAs, or the last leaf came from one of them, whichever is later. */
async function lastSwitch(run: Run, source: Certificate[], copies: Copy[], leaves: StoredLeaf[]): Promise<number> {
  const now = run.engine.clock.now();
  const lookups = new PQueue({ concurrency: LOOKUPS_AT_ONCE });
  const complete = copies.filter(({ cas }) => !lostCas(source, cas, now).length);
  if (copies.some((copy) => isNamed(copy) && !complete.includes(copy))) return now;

  const times = await lookups.addAll(
    complete.map((copy) => async () => ({ copy, time: (await writtenAt(run, copy.destination, copy.value)) ?? now })),
  );
  // A copy for a new namespace starts no new wait, but every named destination must have had the new CA for as long.
  const first = Math.min(now, ...times.map(({ time }) => time));
  const addedAt = Math.max(first, ...times.flatMap(({ copy, time }) => (isNamed(copy) ? time : [])));

  async function switchedAt({ path = [], destination, value }: StoredLeaf): Promise<number> {
    const [leaf] = path;
    if (!leaf || !covers(source, path)) return addedAt;
    const time = destination && value && (await writtenAt(run, destination, value));
    // One life after the new CA came, every leaf of the old one has ended. Later writes are ordinary renewals.
    return Math.min(time ?? leaf.notBefore, addedAt + (leaf.notAfter - leaf.notBefore));
  }
  const switches = await lookups.addAll(leaves.map((leaf) => () => switchedAt(leaf)));
  return switches.reduce((last, time) => Math.max(last, time), addedAt);
}

/** Some stores give a version's time only in its history. While that cannot be read, the version counts as new. */
async function writtenAt({ engine }: Run, { secret }: Destination, value: Pick<Present, "version" | "writtenAt">) {
  if (value.writtenAt !== undefined) return value.writtenAt;
  return callStore(engine.open, secret, async ({ versions }) => {
    if (!versions) return undefined;
    const listed = await versions.list(secret.name).catch(ignoreStoreError);
    return listed?.find(({ version }) => version === value.version)?.writtenAt ?? engine.clock.now();
  });
}
