// Warns when the service behind a resource would reject its new material, by the limits that `for` checks in a sync.
import { isIssuedBy } from "../../canon/certificates.ts";
import { findBreach } from "../../consumers/check.ts";
import type { Offer } from "../../consumers/limits.ts";
import { CONSUMER_NAMES, type ConsumerName, PROFILES } from "../../consumers/profiles.ts";
import type { Certificate } from "../../model/material.ts";
import { grouped, type Side } from "../collections.ts";
import type { ResourceChange } from "../plan/plan.ts";
import { actionOf } from "../plan/resources.ts";
import type { DecodedAttribute, Judgements } from "../values/decoded.ts";
import { formOf } from "../values/encoding.ts";
import { asRegression } from "./regressions.ts";

/**
 * The judgements, with a warning on the first changed attribute of each block that would be rejected. Where the service
 * takes the new material, but not in place of the old, a sync's guard would refuse it, so that is a regression.
 */
export function withConsumerLimits(
  { type, change }: ResourceChange,
  attributes: DecodedAttribute[],
  judgements: Judgements,
): Judgements {
  const consumer = CONSUMER_NAMES.find((name) => PROFILES[name].terraform?.resources.includes(type));
  if (!consumer) return judgements;
  const names = PROFILES[consumer].terraform?.attributes ?? [];
  const handedOver = names.flatMap((name) => attributes.filter((decoded) => plainPath(decoded) === name));

  const warned = new Map(judgements);
  for (const block of grouped(handedOver, ({ attribute }) => attribute.block).values()) {
    const changed = block.find((decoded) => judgements.has(decoded));
    const judgement = changed && judgements.get(changed);
    const offer = judgement && offerOf(consumer, block);
    if (!offer) continue;
    const breach = findBreach(consumer, offer);
    if (breach) warned.set(changed, { ...judgement, details: [`warning: ${breach.reason}`, ...judgement.details] });
    // A resource that is replaced is imported afresh, so the rules for a re-import do not apply to it.
    const [replaced] = actionOf(change) === "update" ? leafFirst(block, "before") : [];
    const conflict = !breach && replaced && findBreach(consumer, { ...offer, replaced });
    if (conflict) warned.set(changed, asRegression([`consumer_would_reject: ${conflict.reason}`], judgement));
  }
  return warned;
}

/** Without the blocks' names and indexes: `ssl_certificate.data`. */
const plainPath = ({ attribute }: DecodedAttribute): string =>
  attribute.path.filter((step) => typeof step === "string").join(".");

function offerOf(consumer: ConsumerName, block: DecodedAttribute[]): Offer | undefined {
  // Several values stand for blocks that cannot be told apart, and so are no one set.
  const [value, ...others] = block[0]?.after.values ?? [];
  if (value === undefined || others.length > 0) return undefined;
  const [first, ...rest] =
    PROFILES[consumer].kind === "bundle" ? certificatesIn(block, "after") : leafFirst(block, "after");
  if (!first) return undefined;

  // A plan does not show that a root issued the leaf. Where the old leaf came alone too, the service evidently takes that.
  const isKnown = block.every(({ attribute }) => !attribute.isUnknown);
  const isPfx = formOf(value).content === "binary";
  return {
    certificates: [first, ...rest],
    lacksIssuer: isKnown && !hasIssuer([first, ...rest]) && hasIssuer(leafFirst(block, "before")),
    hasEncryptedKey: block.some(
      ({ after }) => after.findings.includes("key_decrypted") || after.refusal === "bad_password",
    ),
    pfx: isPfx ? { size: Buffer.byteLength(value, "base64") } : undefined,
  };
}

const certificatesIn = (block: DecodedAttribute[], side: Side): Certificate[] =>
  block.flatMap((decoded) => decoded[side].certificates);

/** A PFX may have them in any order. */
const leafFirst = (block: DecodedAttribute[], side: Side): Certificate[] =>
  certificatesIn(block, side).sort((a, b) => Number(a.isCa) - Number(b.isCa));

function hasIssuer(certificates: Certificate[]): boolean {
  const [leaf] = certificates;
  return leaf !== undefined && certificates.some((issuer) => isIssuedBy(leaf, issuer));
}
