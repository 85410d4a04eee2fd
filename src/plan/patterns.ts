// Turns a pattern into one sync for each of its matches.

import { fillEndpoint } from "../config/endpoints.ts";
import { overlapsOutbox } from "../config/outbox.ts";
import { folderKeys, isStored, type Reference, type SecretReference, secretKey } from "../config/references.ts";
import type { Destination, Sync } from "../config/sync.ts";
import { fill, hasPlaceholder, nameMatcherOf, type Values } from "../config/template.ts";

/** The source whose listing a pattern is matched against; undefined for a plain sync. */
export function patternSource({ from: [first], pattern }: Sync): Reference | undefined {
  // A match's name may itself hold the text of a placeholder.
  return pattern === undefined && first && hasPlaceholder(first.name) ? first : undefined;
}

/** One sync for each of the source's names that is neither excluded nor the pattern's own output. */
export function expand(pattern: Sync, names: Iterable<string>): Sync[] {
  const matches = nameMatcherOf(pattern.from[0] as Reference);
  const instances = [...new Set(names)].sort().flatMap((name) => {
    const values = matches(name);
    return values ? { values, sync: instantiate(pattern, values) } : [];
  });
  const outputs = outputsOf(instances.map(({ sync }) => sync));
  const looksLikeOutput = outputMatcherOf(pattern);
  return instances
    .filter(({ values, sync }) => {
      const [source] = sync.from as [Reference];
      const isOutput = outputs.has(secretKey(source)) || looksLikeOutput(source.name);
      if (overlapsOutbox(source, pattern.outbox)) return false;
      return !isOutput && ![source.name, ...values.values()].some((name) => pattern.isExcluded?.(name));
    })
    .map(({ sync }) => sync);
}

/** The keys of the secrets that the syncs write, other than in place, and of the folders that hold any. */
function outputsOf(syncs: Sync[]): Set<string> {
  const outputs = new Set<string>();
  for (const sync of syncs) {
    const sources = sync.from.map(secretKey);
    for (const { secret } of sync.to) {
      if (!sources.includes(secretKey(secret))) outputs.add(secretKey(secret));
      for (const folder of folderKeys(secret)) outputs.add(folder);
    }
  }
  return outputs;
}

/** `tls/a-clean` stays output of `tls/{name}` to `tls/{name}-clean` after `tls/a` is gone. */
function outputMatcherOf({ from, to }: Sync): (name: string) => boolean {
  const [source] = from as [Reference];
  const fixedLength = ({ name }: Reference) => name.replace(/\{\w+(\*\*)?\}/g, "").length;
  const matchers = to
    .map(({ secret }) => secret)
    .filter((secret) => secret.store.backend === source.store.backend && fixedLength(secret) > fixedLength(source))
    .map(nameMatcherOf);
  return (name) => matchers.some((matches) => matches(name));
}

export function instantiate(pattern: Sync, values: Values): Sync {
  const stored = ({ store, name, field }: Reference): Reference => ({
    store,
    name: fill(name, values),
    field: field && fill(field, values),
  });
  const secret = (reference: SecretReference): SecretReference =>
    isStored(reference) ? stored(reference) : { env: fill(reference.env, values) };

  function destination(template: Destination): Destination {
    const { store, name } = template.secret;
    const respelled = fill(name, new Map([...values].map(([key, value]) => [key, store.traits.respell(value)])));
    return {
      ...template,
      secret: { store, name: respelled },
      slots: template.slots.map((slot) => (slot.field ? { ...slot, field: fill(slot.field, values) } : slot)),
      password: template.password && secret(template.password),
      isRespelled: respelled !== fill(name, values),
    };
  }

  return {
    ...pattern,
    name: fill(pattern.name, values),
    pattern: pattern.name,
    from: pattern.from.map(stored),
    to: pattern.to.map(destination),
    passwords: pattern.passwords.map(secret),
    trust: pattern.trust.map(stored),
    serves: pattern.serves.map((endpoint) => fillEndpoint(endpoint, values)),
    select: pattern.select && fill(pattern.select, values),
  };
}
