import { withDefaults } from "../consumers/defaults.ts";
import { type ConsumerName, type Defaults, PROFILES } from "../consumers/profiles.ts";
import type { Kind } from "../model/kinds.ts";
import type { Traits } from "../stores/traits.ts";
import type { Complain, Path } from "./problems.ts";

interface Settings extends Defaults {
  for?: ConsumerName | ConsumerName[];
  fields?: object;
}

export const consumersOf = (destination: Settings): ConsumerName[] => [...new Set([destination.for ?? []].flat())];

/** A destination's settings, with the defaults of the consumers in its `for` wherever it sets nothing itself. */
export function withConsumerDefaults<Raw extends Settings>(
  raw: Raw,
  kind: Kind,
  traits: Traits,
  at: Path,
  complain: Complain,
): Raw {
  // `fields` name their own formats, and a certificate service takes none.
  const takesFormat = !raw.fields && traits.valueType !== "certificate";
  const options: (keyof Defaults)[] = takesFormat ? ["format", "includeRoot"] : ["includeRoot"];
  const audience = { consumers: consumersOf(raw), kind };
  for (const name of audience.consumers) {
    const { title, region } = PROFILES[name];
    if (!region || !traits.region || traits.region === region) continue;
    const message = `${title} takes certificates from ${region} only, and this store is in ${traits.region}. Use a store in ${region}.`;
    complain([...at, "for"], message);
  }
  return withDefaults(raw, options, audience, (message) => complain([...at, "for"], message));
}
