import { listed } from "../model/text.ts";
import { refuse } from "./collisions.ts";
import type { PlannedSync } from "./planned.ts";

/** Tarjan's algorithm: it finishes each sync after those that it reads, and a cycle's members all at once. */
export function inDependencyOrder(all: PlannedSync[]): PlannedSync[] {
  const ordered = new Set<PlannedSync>();
  const open: PlannedSync[] = [];
  const depths = new Map<PlannedSync, number>();

  function visit(planned: PlannedSync): number {
    if (ordered.has(planned)) return Number.POSITIVE_INFINITY;
    const known = depths.get(planned);
    if (known !== undefined) return known;
    const depth = open.push(planned) - 1;
    depths.set(planned, depth);
    const reach = Math.min(depth, ...planned.after.map(visit));
    if (reach < depth) return reach;
    const members = open.splice(depth);
    for (const member of members) ordered.add(member);
    if (members.length > 1) refuseCycle(members);
    return depth;
  }

  for (const planned of all) visit(planned);
  return [...ordered];
}

function refuseCycle(members: PlannedSync[]): void {
  const names = listed(members.map(({ sync }) => `"${sync.name}"`));
  for (const member of members) {
    member.after = [];
    refuse(member, member.sync.to, `syncs ${names} read each other's destinations in a cycle. Break it.`);
  }
}

/** Sets of related syncs, each called by its first name in alphabetical order. */
export class UnionFind {
  readonly #parents = new Map<string, string>();

  join(a: PlannedSync, b: PlannedSync): void {
    const [first, second] = [this.#root(a.sync.name), this.#root(b.sync.name)].sort() as [string, string];
    this.#parents.set(second, first).set(first, first);
  }

  nameOf({ sync }: PlannedSync): string | undefined {
    return this.#parents.has(sync.name) ? this.#root(sync.name) : undefined;
  }

  #root(name: string): string {
    const parent = this.#parents.get(name) ?? name;
    return parent === name ? name : this.#root(parent);
  }
}
