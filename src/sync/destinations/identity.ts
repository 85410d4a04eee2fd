// Short names for what material means. Configs and stores keep them, so they never change: see docs/canonical-form.md.
import type { Canonical } from "../../canon/canonical.ts";
import { type Destination, holdsPart } from "../../config/sync.ts";
import { sha256 } from "../../model/text.ts";

/** A pin's identity: all that the destination holds of the material, and nothing that it does not. */
export function pinIdentityOf(canonical: Canonical, destination: Destination): string {
  if (canonical.kind !== "certificate") return digest("certcanon pin 1", mainHashesOf(canonical));
  const lines: string[] = [];
  if (holdsPart(destination, "leaf")) lines.push(`leaf ${canonical.leaf.sha256}`);
  if (holdsPart(destination, "chain")) {
    // The root is left out even with `includeRoot`: a job that re-exports a chain without it has changed no meaning.
    for (const issuer of canonical.chain()) lines.push(`chain ${issuer.sha256}`);
  }
  if (holdsPart(destination, "root") && canonical.root) lines.push(`root ${canonical.root.sha256}`);
  if (holdsPart(destination, "key") && canonical.key) lines.push(`key ${canonical.key.spkiSha256}`);
  return digest("certcanon pin 1", lines);
}

/** The mark with which `rollback --hold` keeps a leaf, a bundle or a request out. */
export const holdMarkOf = (canonical: Canonical): string =>
  `v1-${digest("certcanon hold 1", mainHashesOf(canonical)).slice(0, 32)}`;

function mainHashesOf(canonical: Canonical): string[] {
  switch (canonical.kind) {
    case "certificate":
      return [`leaf ${canonical.leaf.sha256}`];
    case "bundle":
      return canonical.certificates.map(({ sha256 }) => `certificate ${sha256}`).sort();
    case "csr":
      return [`request ${canonical.request.signedSha256}`];
  }
}

const digest = (heading: string, lines: string[]): string => sha256([heading, ...lines, ""].join("\n"));
