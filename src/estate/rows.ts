// An estate as one row for each secret.
import { namesOf } from "../canon/certificates.ts";
import { type Reference, secretLabel } from "../config/references.ts";
import { fitOf, isCanonical } from "../inspect/fit.ts";
import { groupBy } from "../model/group.ts";
import type { Kind } from "../model/kinds.ts";
import { isoTime, shownName } from "../model/text.ts";
import { describeValue } from "../sync/destinations/ownership.ts";
import type { Estate } from "./estate.ts";
import { storedOf } from "./secrets.ts";
import { type FoundSet, type Location, PROBLEM_CODES, type ScanProblem } from "./sets.ts";
import type { SyncIndex } from "./sync-index.ts";

/** `scan --json` prints these as they are. What is not known is null. */
export interface Row {
  secret: string;
  kind: Kind | null;
  layout: string | null;
  subject: string | null;
  names: string[];
  notAfter: string | null;
  /** The hash of the leaf's or the request's public key. */
  spkiSha256: string | null;
  canonical: boolean;
  managedBy: string | null;
  problems: ScanProblem["code"][];
  /** One for each problem. */
  reasons: string[];
}

interface Located {
  set: FoundSet;
  location: Location;
}

/** The worst problem first, and then what expires first. */
export function rowsOf({ sets, unread, syncIndex }: Pick<Estate, "sets" | "unread" | "syncIndex">): Row[] {
  const located = sets.flatMap((set) => set.locations.map((location): Located => ({ set, location })));
  const bySecret = groupBy(located, ({ location }) => [secretLabel(location.secret.reference)]);
  const rows = [...bySecret].map(([secret, all]): Row => {
    const [{ set, location }] = all as [Located];
    const { kind, certificate, material } = set;
    const found = all.flatMap(({ set }) => set.problems);
    const problems = PROBLEM_CODES.flatMap((code) => found.find((problem) => problem.code === code) ?? []);
    return {
      secret,
      kind,
      layout: all.map(layoutOf).join(", "),
      subject: (certificate ?? material.requests[0])?.subject ?? null,
      names: certificate && kind === "certificate" ? namesOf(certificate) : [],
      notAfter: certificate ? isoTime(certificate.notAfter) : null,
      spkiSha256:
        (kind === "bundle" ? undefined : (certificate ?? material.requests[0] ?? material.keys[0]))?.spkiSha256 ?? null,
      canonical: all.every(hasCanonicalBytes),
      managedBy: syncIndex.writersOf(location.secret.reference)[0]?.name ?? null,
      problems: problems.map(({ code }) => code),
      reasons: problems.map(({ reason }) => reason),
    };
  });
  for (const { reference, reason } of unread) {
    rows.push({ ...emptyRow(reference, syncIndex), problems: ["unreadable"], reasons: [reason] });
  }
  return rows.sort((a, b) => rankOf(a) - rankOf(b) || compare(a.notAfter, b.notAfter) || compare(a.secret, b.secret));
}

/** The row of a secret whose current version is unreadable, or contains no material. */
export const emptyRow = (reference: Reference, syncIndex: SyncIndex): Row => ({
  secret: secretLabel(reference),
  kind: null,
  layout: null,
  subject: null,
  names: [],
  notAfter: null,
  spkiSha256: null,
  canonical: false,
  managedBy: syncIndex.writersOf(reference)[0]?.name ?? null,
  problems: [],
  reasons: [],
});

const rankOf = ({ problems: [worst] }: Row): number => (worst ? PROBLEM_CODES.indexOf(worst) : PROBLEM_CODES.length);

function compare(a: string | null, b: string | null): number {
  if (a === b) return 0;
  return b === null || (a !== null && a < b) ? -1 : 1;
}

function hasCanonicalBytes({ set: { canonical }, location: { secret, members } }: Located): boolean {
  return canonical !== undefined && isCanonical(canonical, members, storedOf(secret));
}

/** In the config's words where a format fits, such as `crt: fullchain, key: private_key (base64)`. */
function layoutOf({ set, location: { secret, members } }: Located): string {
  if (secret.reference.store.traits.valueType === "certificate") return "service";
  const isOpen = members.every(({ value }) => !value.refusal);
  const fit = isOpen ? fitOf(set.kind, members, storedOf(secret)) : undefined;
  const inField = (field: string | undefined, text: string) =>
    field === undefined ? text : `${shownName(field)}: ${text}`;
  if (!fit) return members.map(({ value }) => inField(value.field, describeValue(value))).join(", ");

  const describe = (slot: { format?: string; encoding?: string }) =>
    slot.encoding ? `${slot.format} (${slot.encoding})` : `${slot.format}`;
  if (!fit.fields) return describe(fit);
  return Object.entries(fit.fields)
    .map(([field, slot]) => inField(field, typeof slot === "string" ? slot : describe(slot)))
    .join(", ");
}
