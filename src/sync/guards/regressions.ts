// The guards that need only new material and a stored value. `explain` runs them on the two sides of a plan.
import { type Canonical, canonicalize } from "../../canon/canonical.ts";
import { canIssue, distinct, isDamagedCopy, named, subjectAndKey } from "../../canon/certificates.ts";
import { servedLeaf } from "../../canon/leaf.ts";
import { Refusal } from "../../model/errors.ts";
import type { Kind } from "../../model/kinds.ts";
import type { Material } from "../../model/material.ts";
import { counted, listed } from "../../model/text.ts";
import { isDenied, isDistrusted } from "../denied-keys.ts";
import { keepsChain, leafHasItsIssuer, reachesItsRoot } from "./chain.ts";
import type { Comparison, Regression } from "./guard.ts";
import { isNoDowngrade, isNoOlder, keepsNames, leafIsValid } from "./leaf.ts";
import { keepsCasFit } from "./reissue.ts";

/** These apply to a first write too. */
export const CHECKS_OF_NEW_MATERIAL = [leafIsValid, leafHasItsIssuer];

export const COMPARISONS = [
  keepsBundle,
  keepsCasFit,
  isNoDowngrade,
  keepsNames,
  isNoOlder,
  keepsChain,
  reachesItsRoot,
  keepsKey,
];

export interface RegressionOptions extends Pick<Comparison, "secret" | "now" | "hasPublicIssuer"> {
  kind: Kind;
  maxRemoved?: number;
}

/** Why a sync would refuse `after` in place of `before`. */
export function findRegressions(before: Material, after: Material, options: RegressionOptions): Regression[] {
  const { kind, now, maxRemoved = 1 } = options;
  let canonical: Canonical;
  try {
    canonical = canonicalize(after, { kind, now });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return [
      { code: error.code, message: error.message.replace(/\. [A-Z][^"]*$/, ""), fix: "Check what was delivered" },
    ];
  }
  const leaf = kind === "certificate" ? servedLeaf(before, { now }) : undefined;
  const comparison: Comparison = {
    ...options,
    canonical,
    material: after,
    settings: { maxRemoved, deniedKeys: new Set() },
    stored: { material: before, leaf, hasKey: before.keys.length > 0 },
    set: { leaves: [], chain: [], besideNewLeaf: [] },
  };
  return [...CHECKS_OF_NEW_MATERIAL, ...COMPARISONS].flatMap((check) => check(comparison));
}

/** A bundle that suddenly lacks valid CAs is more likely half delivered than meant. */
function keepsBundle({ canonical, material, stored, secret, settings, now }: Comparison): Regression[] {
  if (canonical.kind !== "bundle") return [];
  const kept = new Set(canonical.certificates.map(({ sha256 }) => sha256));
  const valid = distinct(stored.material.certificates).filter(
    (one) => one.notAfter >= now && !isDistrusted(one, material) && !isDenied(one, settings.deniedKeys),
  );
  const gone = valid.filter(({ sha256 }) => !kept.has(sha256));
  const lost = gone.map(({ subject }) => subject);
  if (!lost.length) return [];

  const loss = `${secret} would lose ${counted(lost.length, "valid certificate")} (${listed(lost)})`;
  const shrinks = (why: string, fix: string): Regression[] => [{ code: "would_shrink", message: loss + why, fix }];
  if (lost.length > settings.maxRemoved) {
    return shrinks(`, and \`maxRemoved\` is ${settings.maxRemoved}`, "Check that the source is complete");
  }
  const damaged = canonical.certificates.find((one) => gone.some((original) => isDamagedCopy(one, original)));
  if (damaged) return shrinks(`, of which ${named(damaged)} is a damaged copy`, "Copy or export it again");
  // A reissued CA has the same subject and key, and verifies the same leaves.
  const keptCas = new Set(canonical.certificates.map(subjectAndKey));
  if (valid.some(canIssue) && !valid.filter(canIssue).some((ca) => keptCas.has(subjectAndKey(ca)))) {
    return shrinks(", and keep none of its CAs", "Deliver the old and the new CAs together, or set `overlapHours`");
  }
  if (!material.skipped.length) return [];
  return shrinks(` while ${listed(material.skipped)} contains no material`, "Restore, remove or `exclude` that file");
}

function keepsKey({ canonical, material, stored, secret }: Comparison): Regression[] {
  if (!stored.hasKey || (canonical.kind === "certificate" && canonical.key)) return [];
  const hint = material.skipped.length ? ` (${listed(material.skipped)} contains no material)` : "";
  const message = `${secret} contains a private key and the new value has none${hint}`;
  return [{ code: "would_lose_key", message, fix: "Add the key to the source" }];
}
