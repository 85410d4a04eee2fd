import type { Kind } from "../model/kinds.ts";
import { type ConsumerName, type Defaults, PROFILES } from "./profiles.ts";

/**
 * The settings, with the consumers' defaults for each of `options` that is not set.
 * `complain` reports a consumer of another kind, and of two that want different things.
 */
export function withDefaults<Settings extends Defaults>(
  settings: Settings,
  options: (keyof Defaults)[],
  { consumers, kind }: { consumers: ConsumerName[]; kind: Kind },
  complain: (message: string) => void,
): Settings {
  const misfit = consumers.find((name) => PROFILES[name].kind !== kind);
  if (misfit) {
    complain(`${misfit} takes kind ${PROFILES[misfit].kind}, and this is kind ${kind}. Check the kind.`);
    return settings;
  }
  const completed = { ...settings };
  for (const option of options) {
    if (settings[option] !== undefined) continue;
    const wishOf = (name: ConsumerName) => PROFILES[name].defaults[option];
    const [first, ...others] = consumers.filter((name) => wishOf(name) !== undefined);
    if (!first) continue;
    Object.assign(completed, { [option]: wishOf(first) });
    const rival = others.find((name) => wishOf(name) !== wishOf(first));
    if (!rival) continue;
    complain(
      `${first} wants \`${option}: ${wishOf(first)}\`, and ${rival} wants \`${option}: ${wishOf(rival)}\`. ` +
        "Write a separate value for each.",
    );
  }
  return completed;
}
