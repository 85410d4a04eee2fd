import { LIMITS, MIB } from "../model/limits.ts";

interface Allowance {
  most: number;
  /** What is counted, as it follows the number in a message. */
  unit: string;
  fix?: string;
}

const DEFAULT_FIX = "Point the source at fewer files, or remove or `exclude` what does not belong";

/** What one source may use up, over all of its files and layers. */
const ALLOWANCES = {
  files: { most: LIMITS.files, unit: "files" },
  bytes: { most: LIMITS.sourceBytes, unit: "MiB unpacked" },
  certificate: { most: LIMITS.certificates, unit: "certificates" },
  key: { most: LIMITS.certificates, unit: "keys" },
  request: { most: LIMITS.certificates, unit: "requests" },
  encrypted: { most: LIMITS.certificates, unit: "encrypted parts" },
  parts: { most: 500_000, unit: "blocks, entries and values" },
  yamlTokens: { most: 300_000, unit: "YAML tokens", fix: "Save the material as PEM or JSON" },
  rounds: {
    most: 6 * LIMITS.derivationRounds,
    unit: "rounds of key derivation",
    fix: "Export with fewer iterations, list the right password first, or split the source",
  },
} satisfies Record<string, Allowance>;

export type Resource = keyof typeof ALLOWANCES;

export class Budget {
  readonly #spent = new Map<Resource, number>();

  remaining(resource: Resource): number {
    return ALLOWANCES[resource].most - (this.#spent.get(resource) ?? 0);
  }

  /** Says what is wrong, if the source has less than this much left. */
  shortfall(resource: Resource, amount: number): string | undefined {
    if (amount <= this.remaining(resource)) return undefined;
    const { most, unit, fix = DEFAULT_FIX }: Allowance = ALLOWANCES[resource];
    const limit = resource === "bytes" ? most / MIB : most;
    return `takes the source past its limit of ${limit.toLocaleString("en-US")} ${unit}. ${fix}.`;
  }

  spend(resource: Resource, amount: number): void {
    this.#spent.set(resource, (this.#spent.get(resource) ?? 0) + amount);
  }
}
