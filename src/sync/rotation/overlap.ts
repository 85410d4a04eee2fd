// `overlapHours`: a bundle keeps a CA that has left its source for as long as leaves need it, and some hours more.
// Nothing is remembered between passes. The phase follows from what is stored, and from when it was written.
import { bundleOrder } from "../../canon/canonical.ts";
import { distinct } from "../../canon/certificates.ts";
import { isFault } from "../../model/fault.ts";
import type { Certificate } from "../../model/material.ts";
import type { Wanted } from "../decide/decision.ts";
import { lookInto } from "../decide/destination.ts";
import { isDenied } from "../denied-keys.ts";
import { storedOf } from "../destinations/driver.ts";
import type { Run } from "../engine.ts";
import type { Observation } from "../read/observe.ts";
import { covers, lostCas } from "./coverage.ts";
import { placeOf, usersOf } from "./guards.ts";
import { type StoredLeaf, surveyLeaves } from "./survey.ts";

const HOUR = 3_600_000;

interface Copy {
  isNamed: boolean;
  cas: Certificate[];
  writtenAt: number;
}

export async function withOverlap(run: Run, observation: Observation, wanted: Wanted): Promise<Wanted> {
  const { sync } = run.planned;
  const { canonical } = wanted;
  if (sync.overlapHours === undefined || canonical.kind !== "bundle" || run.options.rollback) return wanted;
  const now = run.engine.clock.now();
  const source = canonical.certificates;
  const copies = await copiesOf(observation, wanted, now);
  const left = lostCas(agreedCas(copies), source, now).filter((ca) => !isDenied(ca, sync.deniedKeys));
  if (!left.length) return wanted;

  const leaves = await surveyLeaves(run);
  const users = await usersOf(left, source, leaves, run.engine.clock);
  const until = lastSwitch(source, copies, leaves, now) + sync.overlapHours * HOUR;
  const verdicts = left.map((ca) => ({ ca, needing: users.filter(({ path }) => !path || covers([ca], path)) }));
  // A root and its intermediate stay and go together.
  const staying = users.length || now < until ? verdicts : [];
  const kept = staying.map(({ ca: { subject, sha256 }, needing }) => ({
    subject,
    sha256,
    leaves: [...new Set(needing.map(placeOf))],
    until: users.length ? undefined : until,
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
    if (value.state === "absent" || !stored.length || stored.some(({ foreign }) => foreign)) continue;
    const cas = distinct(stored.flatMap(({ material }) => material.certificates));
    copies.push({ isNamed: destination.namespace === undefined, cas, writtenAt: value.writtenAt ?? now });
  }
  return copies;
}

/** A namespace's owner can put any CA into its copy, so one counts only if most copies have it. */
function agreedCas(copies: Copy[]): Certificate[] {
  const inNamespaces = copies.filter(({ isNamed }) => !isNamed);
  const counts = new Map<string, number>();
  for (const { sha256 } of inNamespaces.flatMap(({ cas }) => cas)) counts.set(sha256, (counts.get(sha256) ?? 0) + 1);
  const isAgreed = ({ sha256 }: Certificate) => (counts.get(sha256) ?? 0) > inNamespaces.length / 2;
  return distinct(copies.flatMap(({ isNamed, cas }) => (isNamed ? cas : cas.filter(isAgreed))));
}

/** When the bundle got the source's CAs, or the last leaf came from one of them, whichever is later. */
function lastSwitch(source: Certificate[], copies: Copy[], leaves: StoredLeaf[], now: number): number {
  const complete = copies.filter(({ cas }) => !lostCas(source, cas, now).length);
  // A copy for a new namespace starts no new wait, but every named destination must have had the new CA for as long.
  const named = copies.filter(({ isNamed }) => isNamed).map((copy) => (complete.includes(copy) ? copy.writtenAt : now));
  const addedAt = Math.max(Math.min(now, ...complete.map(({ writtenAt }) => writtenAt)), ...named);

  let last = addedAt;
  for (const { path = [], writtenAt } of leaves) {
    const [leaf] = path;
    if (!leaf || !covers(source, path)) continue;
    // One life after the new CA came, every leaf of the old one has ended. Later writes are ordinary renewals.
    const latestSwitch = addedAt + (leaf.notAfter - leaf.notBefore);
    last = Math.max(last, Math.min(writtenAt ?? leaf.notBefore, latestSwitch));
  }
  return last;
}
