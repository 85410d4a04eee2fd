// A leaf that is stored without its chain does not show its root. Before a leaf of another, untrusted CA replaces it,
// its chain is looked for where it may still be.

import { isIssuedBy } from "../../canon/certificates.ts";
import { buildChain } from "../../canon/chain.ts";
import { haveCommonSource } from "../../config/sync.ts";
import type { Certificate } from "../../model/material.ts";
import { hasPublicIssuer } from "../../system/public-roots.ts";
import { type Decision, isWrite, type Wanted } from "../decide/decision.ts";
import type { Run } from "../engine.ts";
import { leavesOf } from "../rotation/survey.ts";
import { materialOfSourceVersions } from "./earlier-versions.ts";

/** The stored leaves without a chain that the sources' history, or another sync of those sources, shows to be public. */
export async function findPublicLeaves(run: Run, { canonical }: Wanted, decisions: Decision[], passwords: string[]) {
  // A new leaf that came without its issuer may be as public as the stored one.
  if (canonical.kind !== "certificate" || (!canonical.chain().length && !canonical.root)) return [];
  const values = decisions.filter(isWrite).flatMap(({ stored }) => stored);
  const known = [
    ...values.flatMap(({ material }) => material.certificates),
    ...canonical.chain(),
    canonical.root ?? [],
  ].flat();
  const alone = values.flatMap(({ leaf }) => (leaf && !known.some((ca) => isIssuedBy(leaf, ca)) ? leaf : []));
  if (!alone.length || [canonical.leaf, ...canonical.chain()].some(hasPublicIssuer)) return [];

  const { sync, peers } = run.planned;
  const pool: Certificate[] = [];
  for (const other of peers.leaves) {
    if (other === run.planned || !haveCommonSource(other.sync, sync)) continue;
    pool.push(...(await leavesOf(other, run)).flatMap(({ path = [] }) => path));
  }
  for await (const material of materialOfSourceVersions(sync, passwords, run.engine.open)) {
    pool.push(...(material?.certificates ?? []));
    if (alone.every((leaf) => buildChain(leaf, pool).length > 0)) break;
  }
  return alone.filter((leaf) => buildChain(leaf, pool).some(hasPublicIssuer));
}
