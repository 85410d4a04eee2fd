import type { Canonical } from "../canon/canonical.ts";
import { cameWithoutIssuer } from "../canon/fixes.ts";
import type { RenderOptions } from "../formats/format.ts";
import type { Format } from "../formats/table.ts";
import type { Certificate, Material } from "../model/material.ts";
import type { Offer } from "./limits.ts";
import { type ConsumerName, PROFILES } from "./profiles.ts";

/** Material, and the way in which it is to be written. */
export interface Delivery {
  canonical: Canonical;
  material: Material;
  formats: Format[];
  /** No limit depends on a keystore's password, so that may be left out. */
  options: RenderOptions;
  encryptsKey: boolean;
  /** Another value is to bring the consumer the key. */
  isKeyElsewhere?: boolean;
  /** The leaf that is stored now. */
  replaced?: Certificate;
}

/** The first limit of the consumer that the offer breaks: `reason` names it, as a sentence without its full stop. */
export function findBreach(consumer: ConsumerName, offer: Offer): { reason: string; fix: string } | undefined {
  const { title, limits } = PROFILES[consumer];
  for (const { rule } of limits) {
    const fault = rule.whyBroken(offer);
    if (fault) return { reason: `${title} (${consumer}) takes ${rule.takes}, but ${fault}`, fix: rule.fix };
  }
  return undefined;
}

/** One message for each of the consumers that would reject the delivery. */
export function whyRejected(consumers: ConsumerName[], delivery: Delivery): string[] {
  const offer = consumers.length > 0 && offerOf(delivery);
  if (!offer) return [];
  const breaches = consumers.flatMap((consumer) => findBreach(consumer, offer) ?? []);
  return breaches.map(({ reason, fix }) => `${reason}. ${fix}.`);
}

/** A value with one part of a set is judged by the whole set, since its consumer gets the rest from elsewhere. */
function offerOf(delivery: Delivery): Offer | undefined {
  const { canonical, material, formats, options, encryptsKey, isKeyElsewhere } = delivery;
  if (canonical.kind === "csr") return undefined;
  if (canonical.kind === "bundle") {
    const [first, ...others] = canonical.certificates;
    return first && { certificates: [first, ...others], lacksIssuer: false, hasEncryptedKey: false };
  }
  const includeRoot = options.includeRoot && formats.some(({ parts }) => parts.chain);
  const pfx = formats.find(({ container }) => container === "pkcs12");
  return {
    certificates: [canonical.leaf, ...canonical.chain(includeRoot)],
    replaced: delivery.replaced,
    lacksIssuer: cameWithoutIssuer(canonical, material),
    lacksKey: !canonical.key && (isKeyElsewhere || formats.some(({ parts }) => parts.key)),
    hasEncryptedKey: encryptsKey && canonical.key !== undefined,
    pfx: pfx && { size: pfx.render(canonical, options).length, encryption: options.encryption },
  };
}
