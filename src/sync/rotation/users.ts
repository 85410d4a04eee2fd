// Which leaves still need the CAs that a bundle is about to lose.
import type { Certificate } from "../../model/material.ts";
import { listed } from "../../model/text.ts";
import { hasPublicIssuer } from "../../system/public-roots.ts";
import type { Run } from "../engine.ts";
import { covers, type Path } from "./coverage.ts";
import { type StoredLeaf, surveyEndpoints, surveyLeaves } from "./survey.ts";

/** Sites that each keep a public CA's root beside their own leaf do not depend on each other's copies of it. */
export const isPublic = (path: Path): boolean => path.some(hasPublicIssuer);

/** The stored leaves that the bundle of this run must go on covering. */
export async function leavesConcerning(run: Run): Promise<StoredLeaf[]> {
  const leaves = await surveyLeaves(run);
  return run.planned.leavesBeside ? leaves.filter(({ path }) => !path || !isPublic(path)) : leaves;
}

/** Whether one of these CAs may be what a leaf relies on. */
export const mayNeed = (cas: Certificate[], { path, isIssuerUnknown, isUnreloaded }: StoredLeaf): boolean =>
  !path || Boolean(isIssuerUnknown || isUnreloaded) || covers(cas, path);

/**
 * The leaves that only the `lost` CAs cover, and those that cannot be read. Once no stored leaf needs a CA, a server
 * may still have the leaf before: its endpoint presents that, or the command that reloads it has not succeeded.
 */
export async function usersOf(lost: Certificate[], remaining: Certificate[], leaves: StoredLeaf[], run: Run) {
  const { clock } = run.engine;
  const now = clock.now();
  const isOver = ({ path }: StoredLeaf) => path && ((path[0]?.notAfter ?? 0) < now || covers(remaining, path));
  const isUser = (leaf: StoredLeaf) => !isOver(leaf) && mayNeed(lost, leaf);
  const stored = leaves.filter(isUser);
  if (lost.every((ca) => stored.some((leaf) => mayNeed([ca], leaf)))) return stored;

  const switched = leaves.filter(({ path }) => path && covers(remaining, path));
  const served = await surveyEndpoints(switched, clock);
  return [...stored, ...served.filter(isUser), ...(await unreloaded(switched, run))];
}

async function unreloaded(leaves: StoredLeaf[], { listener }: Run): Promise<StoredLeaf[]> {
  const bySync = new Map(leaves.map((leaf) => [leaf.sync.name, leaf]));
  const asked = [...bySync].map(async ([sync, leaf]) => {
    const isOwed = await listener.owesCommand?.(sync, { onlyIfKnown: true });
    return isOwed ? [{ ...leaf, place: `${leaf.place} (not reloaded yet)`, isUnreloaded: true }] : [];
  });
  return (await Promise.all(asked)).flat();
}

export const placeOf = ({ place, path }: StoredLeaf): string => (path ? place : `${place} (cannot be read)`);

export const describeLeaves = (leaves: StoredLeaf[]): string => listed([...new Set(leaves.map(placeOf))], 10);
