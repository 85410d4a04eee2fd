// Judges attributes that are "known after apply".
import { listed } from "../../model/text.ts";
import { keyOf } from "../plan/attributes.ts";
import { concernsMaterial } from "../compare/compare.ts";
import type { Configuration } from "../plan/configuration.ts";
import type { Reading } from "../values/decoded.ts";
import { causesOfDeferral } from "./deferral.ts";
import type { Judgement } from "../diagnosis.ts";
import { argumentAt } from "../plan/expressions.ts";
import { memoized } from "../collections.ts";
import { OriginFinder, type Origins } from "./origins.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { unknownReferences } from "./inputs.ts";
import { isMaterialName } from "../values/encoding.ts";

/** Behind one local there can be thousands, and each attribute would repeat them all. */
const MOST_READS = 10;
const BY_ELIMINATION = "it comes through a local or a dynamic block, which nothing else that is unknown can reach";

export class UnknownValues {
  readonly #configuration: Configuration;
  readonly #origins: OriginFinder;

  constructor(configuration: Configuration) {
    this.#configuration = configuration;
    this.#origins = new OriginFinder(configuration);
  }

  /** `known` is the attributes of the resource that have a verdict already. */
  judge(resource: ResourceChange, readings: Reading[], known: Reading[]): [Reading, Judgement][] {
    const config = this.#configuration.configOf(resource);
    const unknown = readings
      .filter(({ attribute }) => attribute.isUnknown)
      .map((reading) => ({
        reading,
        argument: config ? argumentAt(config.expressions, reading.attribute.path) : "dynamic",
      }));

    const knownBlocks = new Set(known.map(({ attribute }) => attribute.block));
    const given = unknown.flatMap(({ reading, argument }): [Reading, Judgement][] => {
      const { attribute } = reading;
      if (argument === "computed") return [];
      // In a block that the plan does not show, an unknown beside a changed value is the provider's echo of it.
      if (typeof argument === "string" && knownBlocks.has(attribute.block)) return [];
      const references = typeof argument === "string" ? undefined : argument;
      const isNewMaterial = references && attribute.before.length === 0 && isMaterialName(keyOf(attribute));
      if (!isNewMaterial && !concernsMaterial(reading, readings)) return [];
      return [[reading, this.#judgeOrigins(this.#origins.find(resource, references, attribute.before))]];
    });
    if (given.length + known.length > 0) return given;

    // What the provider computes only follows from the arguments, so it is reported when none of them is.
    const computed = unknown.filter(({ reading }) => concernsMaterial(reading, readings));
    if (computed.length === 0) return [];
    const references = unknownReferences(this.#configuration, resource);
    const origins =
      references.length > 0
        ? this.#origins.find(resource, references)
        : { reads: new Set<ResourceChange>(), makers: new Set([resource]), byElimination: false };
    return computed.map(({ reading }) => [reading, this.#judgeOrigins(origins)]);
  }

  readonly #causesOf = memoized((read: ResourceChange) => causesOfDeferral(this.#configuration, read));

  readonly #judgeOrigins = memoized(({ reads, makers, byElimination }: Origins): Judgement => {
    const addresses = (resources: Set<ResourceChange>) => listed([...resources].map(({ address }) => address));
    if (reads.size > 0 && makers.size === 0) {
      const causes = [...reads].slice(0, MOST_READS).flatMap(this.#causesOf);
      const more = reads.size > MOST_READS ? [`and ${reads.size - MOST_READS} more deferred reads`] : [];
      return {
        verdict: "deferred_read",
        details: [...causes.map(({ detail }) => detail), ...more, ...(byElimination ? [BY_ELIMINATION] : [])],
        cure: [...new Set(causes.map(({ cure }) => cure))].join(" "),
      };
    }
    if (makers.size === 0) {
      const details = ["it is known only after apply, and the plan shows no deferred read or resource behind it"];
      return { verdict: "unknown", details, cure: "Look in its expression for a function such as timestamp or uuid." };
    }
    const made = `it is known only after apply, when ${addresses(makers)} gets new values`;
    const perhaps = `it is known only after apply, and the plan does not say from which of ${addresses(makers)}, ${addresses(reads)}`;
    const cure = `Check that the change of ${addresses(makers)} is wanted.`;
    return { verdict: "unknown", details: [reads.size > 0 ? perhaps : made], cure };
  });
}
