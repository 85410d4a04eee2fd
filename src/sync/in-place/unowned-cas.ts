// A field that no sync writes keeps its newest value. But one that is only the chain of a leaf, such as the array
// `ca_chain` of Vault's PKI, would be wrong beside another leaf, and so goes with its own.
import { canIssue } from "../../canon/certificates.ts";
import { inspectValue } from "../../inspect/value.ts";
import { type Content, type Field, fieldsOf } from "../../model/fields.ts";
import type { Certificate } from "../../model/material.ts";
import { pathOf, pointerTo } from "../../model/pointer.ts";
import type { PlannedSync } from "../../plan/planned.ts";
import type { Write } from "../decide/decision.ts";
import { withFields } from "../destinations/lost-fields.ts";
import { spelledAsAccepted } from "../destinations/secret-driver.ts";
import { readSlot } from "../destinations/slots.ts";
import { hasMoreIssuers } from "../rotation/coverage.ts";

/** `origin` is the version that the write takes its leaf from. */
export async function withUnownedCas(
  write: Write,
  origin: Content,
  { sharers }: PlannedSync,
  passwords: string[],
): Promise<Write> {
  const { destination, request } = write;
  const [earlier, next] = [fieldsOf(origin), fieldsOf(request.content)];
  if (write.isStored || !earlier || !next) return write;
  async function certificatesIn(bytes?: Buffer): Promise<Certificate[]> {
    return (bytes && (await inspectValue(bytes, passwords)))?.material.certificates ?? [];
  }
  const ownSlots = destination.slots.map((slot) => certificatesIn(readSlot(origin, slot)));
  const path = (await Promise.all(ownSlots)).flat();
  const slots = (sharers?.get(destination) ?? [destination]).flatMap((one) => one.slots);
  const owned = new Set(slots.map(({ field = "" }) => pathOf(field, earlier)[0]));

  const chains: { name: string; field: Field }[] = [];
  for (const [name, field] of earlier) {
    if (owned.has(name) || !field.bytes.includes("-----BEGIN")) continue;
    const [cas, current] = [await certificatesIn(field.bytes), await certificatesIn(next.get(name)?.bytes)];
    if (cas.every(canIssue) && hasMoreIssuers(cas, current, path)) chains.push({ name: pointerTo([name]), field });
  }
  if (!chains.length) return write;
  const content = withFields(request.content, chains);
  return { ...write, request: { ...request, content: spelledAsAccepted(content, origin) } };
}
