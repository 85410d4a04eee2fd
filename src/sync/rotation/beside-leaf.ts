// A secret in place may have a field of CAs beside its leaf, each kept by a sync of its own. A job replaces both in one
// write, so the leaf is judged first, and the CAs must then go on fitting whichever leaf was accepted.
import type { Bundle } from "../../canon/canonical.ts";
import { isIssuedBy, named } from "../../canon/certificates.ts";
import { label } from "../../config/references.ts";
import type { Certificate } from "../../model/material.ts";
import type { Decision } from "../decide/decision.ts";
import type { Run } from "../engine.ts";
import type { Violation } from "../guards/guard.ts";
import { covers, lostCas } from "./coverage.ts";
import { leavesOf } from "./survey.ts";

interface Verdict {
  violation?: Violation;
  /** The CAs are the old leaf's chain, and the new ones are the chain of the leaf that was just accepted. */
  followsLeaf?: boolean;
}

export async function judgeBesideLeaf(run: Run, { certificates }: Bundle, decision: Decision): Promise<Verdict> {
  const { sync, leafBeside } = run.planned;
  const stored = decision.stored.flatMap(({ material }) => material.certificates);
  const now = run.engine.clock.now();
  if (!leafBeside || !lostCas(stored, certificates, now).length) return {};
  const [{ path: [leaf, ...chain] = [] } = {}] = await leavesOf({ ...leafBeside, casBeside: undefined }, run);
  if (!leaf) return {};

  const [wasCovered, isCovered] = [stored, certificates].map((cas) => covers(cas, [leaf, ...chain]));
  if (!wasCovered) return { followsLeaf: isCovered && isOneChain(stored) };
  if (isCovered || leaf.notAfter < now) return {};
  // A job that only removes a CA is early. One that stores other CAs has sent those of another leaf.
  const isEarly = !lostCas(certificates, stored, now).length && !sync.allow.includes("ca_in_use");
  const message =
    `the CAs in ${label(decision.destination.secret)} would no longer include the issuer of ${named(leaf)}, ` +
    "which is stored beside them. Deliver the certificate and its CAs together.";
  return { violation: { code: isEarly ? "ca_in_use" : "chain_incomplete", message } };
}

const isOneChain = (cas: Certificate[]): boolean =>
  cas.filter((ca) => !cas.some((other) => other !== ca && isIssuedBy(ca, other))).length === 1;
