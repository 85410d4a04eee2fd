import type { Canonical } from "../canon/canonical.ts";
import { label } from "../config/references.ts";
import type { Destination, Sync } from "../config/sync.ts";
import { render } from "../formats/render.ts";
import type { GuardCode } from "../model/codes.ts";
import type { Content } from "../model/fields.ts";
import { PARTIAL_FORMATS } from "../model/formats.ts";
import type { Material } from "../model/material.ts";
import type { Absent, Present } from "../stores/store.ts";
import { compose, slotValue, storesBinary, whyUnstorable } from "./content.ts";
import { describeChange, summaryOfHeld, summaryOnceWritten } from "./describe.ts";
import { destinationObjections } from "./destination-guards.ts";
import { droppedNames, type Objection, type Proposal, syncObjections } from "./guards.ts";
import { examine, type Held } from "./held.ts";
import { isAdoptable } from "./identity.ts";
import { type Change, type Fault, isFault, refused, type Summary, toFault, type Warning } from "./outcome.ts";

/** A destination as it was read. */
export interface Target {
  destination: Destination;
  snapshot: Present | Absent | Fault;
  password?: string;
  recentWrites: number;
}

export interface Source {
  material: Material;
  canonical: Canonical;
}

export interface Situation {
  sync: Sync;
  targets: Target[];
  source: Source | Fault;
  passwords: string[];
  /** The guards that are lifted. */
  allowed: readonly GuardCode[];
  now: number;
}

export interface Write {
  action: "write";
  base: Present | Absent;
  content: Content;
  values: Buffer[];
  change: Omit<Change, "outcome">;
  /** What the destination holds once this is written. */
  next?: Summary;
}

export type Decision = ({ action: "keep" } | { action: "hold"; fault: Fault } | Write) & {
  target: Target;
  held: Held[];
  stored?: Summary;
};

/** Decides each destination of a sync. It does no I/O, so real and dry runs cannot differ. */
export async function decide(situation: Situation): Promise<{ decisions: Decision[]; warnings: Warning[] }> {
  const { sync, source, allowed, now } = situation;
  let decisions = await Promise.all(situation.targets.map((target) => decideAlone(situation, target)));
  if (isFault(source)) return { decisions, warnings: [] };
  const proposal: Proposal = { ...source, sync, now };
  const passedOver = source.canonical.kind === "certificate" ? source.canonical.passedOver : [];
  const warnings = passedOver.slice(0, 3).map(({ message }): Warning => ({ code: "newer_leaf_ignored", message }));
  // A renewal may be in it, beside the old files.
  const archive = source.material.findings.find(({ code }) => code === "archive_skipped");
  if (archive) warnings.push({ code: "archive_skipped", message: `${archive.message}. Unpack it, or \`exclude\` it.` });
  if (!decisions.some(isWrite)) return { decisions, warnings };

  // What is not ours to replace says nothing about the material that the other destinations should get.
  const occupied = decisions
    .filter(
      (decision) =>
        isWrite(decision) || (decision.action === "hold" && decision.held.length && !isForeign(decision.fault)),
    )
    .map(({ target, held }) => ({ destination: target.destination, held }));
  const objections = [...syncObjections(proposal, occupied)];
  decisions = holdPartsTogether(decisions.map((decision) => overrule(decision, objections, allowed, sync)));
  if (decisions.some(isWrite)) warnings.push(...droppedNames(proposal, occupied));
  return { decisions, warnings };
}

export const isWrite = (decision: Decision): decision is Decision & Write => decision.action === "write";

const isForeign = ({ code }: Fault): boolean => code === "foreign_content";

async function decideAlone(situation: Situation, target: Target): Promise<Decision> {
  const { sync, source, passwords, allowed, now } = situation;
  const { destination, snapshot, password } = target;
  if (isFault(snapshot)) return { action: "hold", fault: snapshot, target, held: [] };
  const content = snapshot.state === "present" ? snapshot.content : undefined;
  const values = isFault(source) ? source : renderSlots(source.canonical, target);
  if (!isFault(source) && !isFault(values) && holdsValues(destination, content, values)) {
    return { action: "keep", target, held: [], stored: summaryOnceWritten(source.canonical, destination, now) };
  }

  const leafIsCa = !isFault(source) && source.canonical.kind === "certificate" && source.canonical.leaf.isCa;
  const held = await examine({ sync, destination, content, password, passwords, leafIsCa, now });
  const found = { target, held, stored: summaryOfHeld(held, now) };
  if (isFault(source)) return { ...found, action: "hold", fault: source };
  const damage = whyUnreadable(source.canonical);
  if (damage) return { ...found, action: "hold", fault: damage };
  if (isFault(values)) return { ...found, action: "hold", fault: values };
  if (isAsGood(source.canonical, destination, content, held, values)) return { ...found, action: "keep" };

  const next = compose(destination, values, content);
  const unstorable = snapshot.unwritable ?? whyUnstorable(destination, next);
  if (unstorable) {
    return { ...found, action: "hold", fault: refused("unstorable", `${label(destination.secret)}: ${unstorable}`) };
  }
  const write: Decision = {
    ...found,
    action: "write",
    base: snapshot,
    content: next,
    values,
    change: describeChange(source.material, source.canonical, destination, snapshot, held),
    next: summaryOnceWritten(source.canonical, destination, now),
  };
  const objections = destinationObjections({ ...source, sync, now }, { destination, held }, target.recentWrites);
  return overrule(write, [...objections], allowed, sync);
}

/** OpenSSL's check of the leaf is the costliest step of an idle pass, and waits until the leaf might be written. */
function whyUnreadable(canonical: Canonical): Fault | undefined {
  try {
    if (canonical.kind === "certificate") canonical.leaf.x509();
    return undefined;
  } catch (error) {
    return toFault(error);
  }
}

function renderSlots(canonical: Canonical, { destination, password }: Target): Buffer[] | Fault {
  const { includeRoot, keyEncoding, encryption } = destination;
  try {
    return destination.slots.map((slot) => {
      const binary = storesBinary(destination, slot);
      return render(canonical, slot.format, { includeRoot, keyEncoding, encryption, password, binary });
    });
  } catch (error) {
    const fault = toFault(error);
    return { ...fault, message: `${label(destination.secret)}: ${fault.message}` };
  }
}

export const holdsValues = ({ slots }: Destination, content: Content | undefined, values: Buffer[]): boolean =>
  slots.every((slot, index) => slotValue(content, slot)?.equals(values[index] as Buffer));

/** Other bytes than ours that stay all the same: an earlier signature of the request, or an adopted value. */
function isAsGood(
  canonical: Canonical,
  destination: Destination,
  content: Content | undefined,
  held: Held[],
  values: Buffer[],
): boolean {
  return destination.slots.every((slot, index) => {
    const bytes = slotValue(content, slot);
    const one = held.find((candidate) => candidate.slot === slot);
    if (!bytes) return false;
    if (bytes.equals(values[index] as Buffer)) return true;
    // A store that takes no empty value can hold a blank in place of an empty chain.
    if (!one) return values[index]?.length === 0;
    if (!isAdoptable(one, canonical, destination.includeRoot)) return false;
    const [request] = one.material.requests;
    return destination.adopt || (request !== undefined && render({ kind: "csr", request }, "csr").equals(bytes));
  });
}

/** Turns a write into a refusal at the first objection that is not lifted. */
function overrule(decision: Decision, objections: Objection[], allowed: readonly GuardCode[], sync: Sync): Decision {
  if (!isWrite(decision)) return decision;
  const { target, held, stored, change } = decision;
  const standing = objections.find(({ code }) => !allowed.includes(code));
  if (!standing) {
    const lifted = [...new Set([...change.lifted, ...objections.map(({ code }) => code)])];
    return { ...decision, change: { ...change, lifted } };
  }
  const name = /^[\w./-]+$/.test(sync.name) ? sync.name : "NAME";
  const message = `${standing.message} To write it anyway, sync once with \`--only ${name} --force\`.`;
  return { action: "hold", fault: refused(standing.code, message), target, held, stored };
}

/** Whether a destination holds only part of a matching set, and so must not change without the other parts. */
export function isPart({ slots }: Destination): boolean {
  const formats = slots.map(({ format }) => format);
  const hasChain = formats.includes("fullchain") || (formats.includes("certificate") && formats.includes("chain"));
  return formats.every((format) => PARTIAL_FORMATS.includes(format)) && !(hasChain && formats.includes("private_key"));
}

function holdPartsTogether(decisions: Decision[]): Decision[] {
  const blocker = decisions.find(({ action, target }) => action === "hold" && isPart(target.destination));
  if (blocker?.action !== "hold") return decisions;
  return decisions.map((decision) => {
    const { target, held, stored } = decision;
    if (!isWrite(decision) || !isPart(target.destination)) return decision;
    const [secret, other] = [target, blocker.target].map(({ destination }) => label(destination.secret));
    const message = `${secret} is held back together with ${other}, which it must match. Cure that secret's ${blocker.fault.code}.`;
    return { action: "hold", fault: { ...blocker.fault, message }, target, held, stored };
  });
}
