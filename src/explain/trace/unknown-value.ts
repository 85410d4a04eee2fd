// Judges attributes that are "known after apply", by where their value comes from.
import { listed } from "../../model/text.ts";
import { memoized } from "../collections.ts";
import type { Judgement } from "../diagnosis.ts";
import { nameOf } from "../plan/attributes.ts";
import type { Configuration } from "../plan/configuration.ts";
import { argumentAt } from "../plan/expressions.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { concernsMaterial, type DecodedAttribute, type Judgements } from "../values/decoded.ts";
import { isMaterialName } from "../values/names.ts";
import { causesOfDeferral } from "./deferral.ts";
import { unknownReferences } from "./inputs.ts";
import { OriginFinder, type Origins } from "./origins.ts";

/** Thousands of reads can be behind one local, and each attribute would repeat them all. */
const MOST_READS = 10;
const BY_ELIMINATION = "it comes through a local or a dynamic block, which no other unknown material can reach";

export class UnknownValues {
  readonly #configuration: Configuration;
  readonly #origins: OriginFinder;

  constructor(configuration: Configuration) {
    this.#configuration = configuration;
    this.#origins = new OriginFinder(configuration);
  }

  /** `compared` is those of the resource's `attributes` that have a verdict already. */
  judge(resource: ResourceChange, attributes: DecodedAttribute[], compared: DecodedAttribute[]): Judgements {
    const judgements = this.#judgeArguments(resource, attributes, compared);
    if (judgements.size > 0 || compared.length > 0) return judgements;
    // What the provider computes only follows from the arguments, so it is reported only when none of them is.
    return this.#judgeComputed(resource, attributes);
  }

  #judgeArguments(resource: ResourceChange, attributes: DecodedAttribute[], compared: DecodedAttribute[]): Judgements {
    const config = this.#configuration.configOf(resource);
    const comparedBlocks = new Set(compared.map(({ attribute }) => attribute.block));
    const judgements: Judgements = new Map();
    for (const decoded of attributes) {
      const { attribute } = decoded;
      if (!attribute.isUnknown) continue;
      const argument = config ? argumentAt(config.expressions, attribute.path) : "dynamic";
      if (argument === "computed") continue;
      // A dynamic block does not show what is computed. An unknown beside a changed value is taken to follow from it.
      if (argument === "dynamic" && comparedBlocks.has(attribute.block)) continue;

      const references = argument === "dynamic" ? undefined : argument;
      const isNewMaterial = references && attribute.before.length === 0 && isMaterialName(nameOf(attribute));
      if (!isNewMaterial && !concernsMaterial(decoded, attributes)) continue;
      judgements.set(decoded, this.#judgeOrigins(this.#origins.find(resource, references, attribute.before)));
    }
    return judgements;
  }

  #judgeComputed(resource: ResourceChange, attributes: DecodedAttribute[]): Judgements {
    const computed = attributes.filter((one) => one.attribute.isUnknown && concernsMaterial(one, attributes));
    if (computed.length === 0) return new Map();
    const references = unknownReferences(this.#configuration, resource);
    const itself: Origins = { deferredReads: new Set(), producers: new Set([resource]), byElimination: false };
    const judgement = this.#judgeOrigins(references.length > 0 ? this.#origins.find(resource, references) : itself);
    return new Map(computed.map((decoded) => [decoded, judgement]));
  }

  readonly #judgeOrigins = memoized((origins: Origins): Judgement => {
    if (origins.producers.size > 0) return madeDuringApply(origins);
    if (origins.deferredReads.size > 0) return this.#deferred(origins);
    return {
      verdict: "unknown",
      details: ["it is known only after apply, and the plan shows no deferred read or resource behind it"],
      fix: "Look in its expression for a function such as timestamp or uuid.",
    };
  });

  readonly #causesOf = memoized((read: ResourceChange) => causesOfDeferral(this.#configuration, read));

  #deferred({ deferredReads, byElimination }: Origins): Judgement {
    const causes = [...deferredReads].slice(0, MOST_READS).flatMap(this.#causesOf);
    const details = causes.map(({ detail }) => detail);
    if (deferredReads.size > MOST_READS) details.push(`and ${deferredReads.size - MOST_READS} more deferred reads`);
    if (byElimination) details.push(BY_ELIMINATION);
    const fixes = new Set(causes.map(({ fix }) => fix));
    return { verdict: "deferred_read", details, fix: [...fixes].join(" ") };
  }
}

const addressesOf = (resources: Set<ResourceChange>): string => listed([...resources].map(({ address }) => address));

function madeDuringApply({ producers, deferredReads }: Origins): Judgement {
  const origin =
    deferredReads.size > 0
      ? `and the plan does not say from which of ${addressesOf(producers)}, ${addressesOf(deferredReads)}`
      : `when ${addressesOf(producers)} gets new values`;
  return {
    verdict: "unknown",
    details: [`it is known only after apply, ${origin}`],
    fix: `Check that the change of ${addressesOf(producers)} is wanted.`,
  };
}
