// Which leaves still need the CAs that a bundle is about to lose.
import type { Certificate } from "../../model/material.ts";
import { listed } from "../../model/text.ts";
import type { Clock } from "../../system/clock.ts";
import { hasPublicIssuer } from "../../system/public-roots.ts";
import type { Run } from "../engine.ts";
import { covers, type Path } from "./coverage.ts";
import { type StoredLeaf, surveyEndpoints, surveyLeaves } from "./survey.ts";

/** Sites that each keep a public CA's root beside their own leaf do not depend on each other's copies of it. */
export const isPublic = (path: Path): boolean => path.some(hasPublicIssuer);

/** The stored leaves that the bundle of this run must go on covering. */
export async function leavesConcerning(run: Run): Promise<StoredLeaf[]> {
  const leaves = await surveyLeaves(run);
  return run.planned.leafBeside ? leaves.filter(({ path }) => !path || !isPublic(path)) : leaves;
}

/** The leaves that only the `lost` CAs cover, and those that cannot be read. Endpoints are asked once no stored leaf does. */
export async function usersOf(lost: Certificate[], remaining: Certificate[], leaves: StoredLeaf[], clock: Clock) {
  const now = clock.now();
  const isUser = ({ path }: StoredLeaf) =>
    !path || ((path[0]?.notAfter ?? 0) >= now && covers(lost, path) && !covers(remaining, path));
  const stored = leaves.filter(isUser);
  const served = leaves.filter(({ sync, path }) => sync.serves.length && path && covers(remaining, path));
  const isEachInUse = lost.every((ca) => stored.some(({ path }) => !path || covers([ca], path)));
  return isEachInUse ? stored : [...stored, ...(await surveyEndpoints(served, clock)).filter(isUser)];
}

export const placeOf = ({ place, path }: StoredLeaf): string => (path ? place : `${place} (cannot be read)`);

export const describeLeaves = (leaves: StoredLeaf[]): string => listed([...new Set(leaves.map(placeOf))], 10);
