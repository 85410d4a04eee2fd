import { setImmediate as nextTurn } from "node:timers/promises";
import { Refusal } from "../model/errors.ts";
import type { Finding } from "../model/findings.ts";
import type { Certificate, Material, SourceFile } from "../model/material.ts";
import { DecodeContext, type Form, type KeystoreEntry, SourceState } from "./context.ts";
import { readBytes } from "./detect.ts";
import { Passwords } from "./encryption/passwords.ts";
import type { DerItem, Item } from "./items.ts";
import { readPrivateKey } from "./keys/private-key.ts";
import { noteIfKeyFile } from "./unread-keys.ts";
import { readCertificate } from "./x509/certificate.ts";
import { readRequest } from "./x509/request.ts";

// Each is some milliseconds of work, after which a daemon's other work gets a turn.
const ITEMS_A_TURN = 32;
const BYTES_A_TURN = 65_536;

export interface DecodeOptions {
  passwords?: string[];
}

/** What decoding learned of some files, as far as it got. */
export interface DecodeReport {
  outcome: Material | Refusal;
  /** For each part that was found or is at fault, the forms around it, outermost first. */
  forms: (readonly Form[])[];
  /** The labels of whole PEM blocks that are no material, such as `X509 CRL`. */
  otherLabels: string[];
  keystoreEntries: KeystoreEntry[];
  /** The passwords that opened something, as they were given; "" for the empty one. */
  passwordsUsed: string[];
}

/** Everything that a source's files contain, whatever their form. Throws a `Refusal` if any is damaged, locked or too large. */
export async function decode(files: SourceFile[], { passwords = [] }: DecodeOptions = {}): Promise<Material> {
  const source = new SourceState();
  return readMaterial(await findItems(files, source), source, new Passwords(passwords));
}

/** As `decode`, for a caller that must also know how the material is laid out, even if it cannot be read. */
export async function decodeWithReport(files: SourceFile[], options: DecodeOptions = {}): Promise<DecodeReport> {
  const source = new SourceState();
  const passwords = new Passwords(options.passwords ?? []);
  const forms: DecodeReport["forms"] = [];
  let outcome: Material | Refusal;
  try {
    const found = await findItems(files, source);
    for (const { context } of found.flatMap(({ items }) => items)) forms.push(context.forms);
    outcome = await readMaterial(found, source, passwords);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    outcome = error;
    forms.push(source.formsAtFault);
  }
  const { otherLabels, keystoreEntries } = source;
  return { outcome, forms, otherLabels: [...otherLabels], keystoreEntries, passwordsUsed: [...passwords.used] };
}

interface FileItems {
  context: DecodeContext;
  items: Item[];
}

/** Unpacks and counts what the files contain. Nothing is decrypted or parsed until all of it is within the limits. */
async function findItems(files: SourceFile[], source: SourceState): Promise<FileItems[]> {
  const inputs = files.map(({ name, bytes }) => ({ context: new DecodeContext(source, name), bytes }));
  for (const { context, bytes } of inputs) context.spendFile(bytes.length);

  const found: FileItems[] = [];
  for (const { context, bytes } of inputs) {
    const items = await context.parseAsync("file", () => readBytes(bytes, context));
    if (items.length === 0) noteIfKeyFile(bytes, context);
    found.push({ context, items });
    if (bytes.length > BYTES_A_TURN) await nextTurn();
  }
  return found;
}

async function readMaterial(found: FileItems[], source: SourceState, passwords: Passwords): Promise<Material> {
  checkRounds(found.flatMap(({ items }) => items));
  const material: Material = { certificates: [], keys: [], requests: [], findings: [], skipped: [] };
  const decrypted: DerItem[] = [];
  for (const { context, items } of found) {
    const countBefore = decrypted.length;
    await decryptInto(decrypted, items, passwords);
    if (decrypted.length > countBefore) continue;
    material.skipped.push(context.place);
    context.note("file_skipped");
  }

  let count = 0;
  const distrusted: Certificate[] = [];
  for (const { kind, der, isDistrusted, context } of decrypted) {
    if (kind === "certificate") (isDistrusted ? distrusted : material.certificates).push(readCertificate(der, context));
    if (kind === "key") material.keys.push(readPrivateKey(der, context));
    if (kind === "request") material.requests.push(readRequest(der, context));
    // Syncs that run together take turns after each item, so that one parser's code stays in the processor's caches.
    await (++count % ITEMS_A_TURN === 0 ? nextTurn() : undefined);
  }
  material.findings = [...source.findings.values()];
  if (source.crls.length) material.crls = source.crls;
  return distrusted.length ? withoutDistrusted(material, distrusted) : material;
}

/** A mark of distrust also applies to the unmarked copies of that certificate in other files. */
function withoutDistrusted(material: Material, distrusted: Certificate[]): Material {
  const hashes = new Set(distrusted.map(({ sha256 }) => sha256));
  const findings = distrusted.map(
    ({ subject, place }): Finding => ({
      code: "distrust_dropped",
      message: `"${subject}" (${place}) is marked as distrusted, and is left out`,
    }),
  );
  const certificates = material.certificates.filter(({ sha256 }) => !hashes.has(sha256));
  return { ...material, certificates, distrusted, findings: material.findings.concat(findings) };
}

/** Refuses at once if even the right password would take more rounds than the source has left. */
function checkRounds(items: Item[]): void {
  let rounds = 0;
  for (const item of items) {
    if (item.kind !== "encrypted") continue;
    rounds += item.rounds;
    item.context.checkBudget("rounds", rounds);
  }
}

async function decryptInto(decrypted: DerItem[], items: Item[], passwords: Passwords): Promise<void> {
  checkRounds(items);
  for (const item of items) {
    if (item.kind === "encrypted") {
      const inner = await item.context.parseAsync("ciphertext", () => item.open(passwords));
      await decryptInto(decrypted, inner, passwords);
    } else {
      decrypted.push(item);
    }
  }
}
