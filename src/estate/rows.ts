// An estate as one row for each secret.
import { namesOf } from "../canon/certificates.ts";
import { secretLabel } from "../config/references.ts";
import { fitOf, isCanonical } from "../inspect/fit.ts";
import { groupBy } from "../model/group.ts";
import type { Kind } from "../model/kinds.ts";
import { isoTime } from "../model/text.ts";
import { describeValue } from "../sync/destinations/ownership.ts";
import type { Estate } from "./estate.ts";
import { type Holding, PROBLEM_CODES, type Problem, type Share } from "./holdings.ts";
import { storedOf } from "./secrets.ts";

/** `scan --json` prints these as they are. What is not known is null. */
export interface Row {
  secret: string;
  kind: Kind | null;
  layout: string | null;
  subject: string | null;
  names: string[];
  notAfter: string | null;
  canonical: boolean;
  managedBy: string | null;
  problems: Problem["code"][];
  /** One for each problem. */
  reasons: string[];
}

interface Held {
  holding: Holding;
  share: Share;
}

/** The worst problem first, and then what expires first. */
export function rowsOf({ holdings, unread, claims }: Pick<Estate, "holdings" | "unread" | "claims">): Row[] {
  const held = holdings.flatMap((holding) => holding.shares.map((share): Held => ({ holding, share })));
  const bySecret = groupBy(held, ({ share }) => [secretLabel(share.secret.reference)]);
  const rows = [...bySecret].map(([secret, all]): Row => {
    const [{ holding, share }] = all as [Held];
    const { kind, certificate, material } = holding;
    const found = all.flatMap(({ holding }) => holding.problems);
    const problems = PROBLEM_CODES.flatMap((code) => found.find((problem) => problem.code === code) ?? []);
    return {
      secret,
      kind,
      layout: all.map(layoutOf).join(", "),
      subject: (certificate ?? material.requests[0])?.subject ?? null,
      names: certificate && kind === "certificate" ? namesOf(certificate) : [],
      notAfter: certificate ? isoTime(certificate.notAfter) : null,
      canonical: all.every(hasCanonicalBytes),
      managedBy: claims.writersOf(share.secret.reference)[0]?.name ?? null,
      problems: problems.map(({ code }) => code),
      reasons: problems.map(({ reason }) => reason),
    };
  });
  for (const { reference, reason } of unread) {
    const unknown = { kind: null, layout: null, subject: null, names: [], notAfter: null, canonical: false };
    const managedBy = claims.writersOf(reference)[0]?.name ?? null;
    rows.push({ secret: secretLabel(reference), ...unknown, managedBy, problems: ["unreadable"], reasons: [reason] });
  }
  return rows.sort((a, b) => rankOf(a) - rankOf(b) || compare(a.notAfter, b.notAfter) || compare(a.secret, b.secret));
}

const rankOf = ({ problems: [worst] }: Row): number => (worst ? PROBLEM_CODES.indexOf(worst) : PROBLEM_CODES.length);

function compare(a: string | null, b: string | null): number {
  if (a === b) return 0;
  return b === null || (a !== null && a < b) ? -1 : 1;
}

function hasCanonicalBytes({ holding: { canonical }, share: { secret, members } }: Held): boolean {
  return canonical !== undefined && isCanonical(canonical, members, storedOf(secret));
}

/** In the config's words where a format fits, such as `crt: fullchain, key: private_key (base64)`. */
function layoutOf({ holding, share: { secret, members } }: Held): string {
  if (secret.reference.store.traits.holds === "certificate") return "service";
  const isOpen = members.every(({ value }) => !value.refusal);
  const fit = isOpen ? fitOf(holding.kind, members, storedOf(secret)) : undefined;
  const inField = (field: string | undefined, text: string) => (field === undefined ? text : `${field}: ${text}`);
  if (!fit) return members.map(({ value }) => inField(value.field, describeValue(value))).join(", ");

  const describe = (slot: { format?: string; encoding?: string }) =>
    slot.encoding ? `${slot.format} (${slot.encoding})` : `${slot.format}`;
  if (!fit.fields) return describe(fit);
  return Object.entries(fit.fields)
    .map(([field, slot]) => inField(field, typeof slot === "string" ? slot : describe(slot)))
    .join(", ");
}
