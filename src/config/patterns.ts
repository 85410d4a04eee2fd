import { folderKeys, type Reference, type SecretReference, secretKey } from "./references.ts";
import type { Destination, Sync } from "./sync.ts";

export const PLACEHOLDER = "{name}";

/** The source whose listing a pattern is matched against; undefined for a plain sync. */
export function patternSource({ from: [first], pattern }: Sync): Reference | undefined {
  // A match's name may itself hold the text of a placeholder.
  return pattern === undefined && first?.name.includes(PLACEHOLDER) ? first : undefined;
}

/** The value of {name} that makes `template` into `name`. */
export function matchName({ store, name: template }: Reference, name: string): string | undefined {
  const [head, ...tails] = template.split(PLACEHOLDER).map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const flags = store.traits.caseInsensitive ? "i" : "";
  return name.match(new RegExp(`^${head}([^/]+)${tails.join("(?:\\1)")}$`, flags))?.[1];
}

/** The values of {name} that exist in the pattern's store. */
export async function findMatches(source: Reference, list: (prefix: string) => Promise<string[]>): Promise<string[]> {
  const start = source.name.indexOf(PLACEHOLDER);
  const names = await list(source.name.slice(0, start));
  if (!source.store.traits.hasFolders) return names.flatMap((name) => matchName(source, name) ?? []);

  const slash = source.name.indexOf("/", start);
  const segment = { ...source, name: slash < 0 ? source.name : source.name.slice(0, slash) };
  const takesFiles = slash < 0 && !source.name.endsWith(PLACEHOLDER);
  const matches = names
    .filter((name) => takesFiles || name.endsWith("/"))
    .flatMap((name) => matchName(segment, name.replace(/\/$/, "")) ?? []);
  if (slash < 0) return matches;
  const whole: string[] = [];
  for (const match of matches) {
    const name = fill(source.name, match);
    if ((await list(name)).some((found) => found === name || found === `${name}/`)) whole.push(match);
  }
  return whole;
}

/** One sync for each match that is neither excluded nor the pattern's own output. */
export function expand(pattern: Sync, matches: Iterable<string>): Sync[] {
  const instances = [...new Set(matches)].sort().map((match) => ({ match, sync: instantiate(pattern, match) }));
  const outputs = new Set<string>();
  for (const { sync } of instances) {
    const sources = sync.from.map(secretKey);
    for (const { secret } of sync.to) {
      if (!sources.includes(secretKey(secret))) outputs.add(secretKey(secret));
      for (const folder of folderKeys(secret)) outputs.add(folder);
    }
  }
  return instances
    .filter(({ match, sync }) => {
      const [source] = sync.from as [Reference];
      const isOutput = outputs.has(secretKey(source)) || looksLikeOutput(pattern, source);
      return !isOutput && !pattern.isExcluded(match) && !pattern.isExcluded(source.name);
    })
    .map(({ sync }) => sync);
}

/** `tls/a-clean` stays output of `tls/{name}` to `tls/{name}-clean` after `tls/a` is gone. */
function looksLikeOutput(pattern: Sync, source: Reference): boolean {
  const [template] = pattern.from as [Reference];
  return pattern.to.some(
    ({ secret }) =>
      secret.store.backend === source.store.backend &&
      secret.name.length > template.name.length &&
      matchName(secret, source.name) !== undefined,
  );
}

const fill = (template: string, match: string): string => template.split(PLACEHOLDER).join(match);

export function instantiate(pattern: Sync, match: string): Sync {
  const stored = (reference: Reference): Reference => ({
    store: reference.store,
    name: fill(reference.name, match),
    field: reference.field && fill(reference.field, match),
  });
  const secret = (reference: SecretReference): SecretReference =>
    "env" in reference ? { env: fill(reference.env, match) } : stored(reference);

  function destination(template: Destination): Destination {
    const { store, name } = template.secret;
    const spelled = store.traits.respell(match);
    return {
      ...template,
      secret: { store, name: fill(name, spelled) },
      slots: template.slots.map((slot) => (slot.field ? { ...slot, field: fill(slot.field, match) } : slot)),
      password: template.password && secret(template.password),
      isRespelled: spelled !== match,
    };
  }

  return {
    ...pattern,
    name: fill(pattern.name, match),
    pattern: pattern.name,
    from: pattern.from.map(stored),
    to: pattern.to.map(destination),
    passwords: pattern.passwords.map(secret),
    trust: pattern.trust.map(stored),
    select: pattern.select && fill(pattern.select, match),
  };
}
