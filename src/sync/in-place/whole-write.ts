// A sync decides only the fields that it keeps. These steps make its write in place fit the rest of the secret.
import { hasPart } from "../../config/sync.ts";
import { isFault } from "../../model/fault.ts";
import type { Content } from "../../model/fields.ts";
import { type Assessment, assess } from "../assess.ts";
import { type Decision, isWrite, refuse, type Write, writeOf } from "../decide/decision.ts";
import type { DestinationState } from "../destinations/driver.ts";
import { lostFields, withFields } from "../destinations/lost-fields.ts";
import { withTwinPasswords } from "../destinations/own-passwords.ts";
import type { Run } from "../engine.ts";
import { whyPasswordsDiffer } from "../guards/in-place.ts";
import { staleFactsOfCas, withFieldsOfCas } from "./ca-fields.ts";
import { deliveryOf } from "./delivery.ts";
import { withDescriptionsCorrected } from "./descriptions.ts";
import { withCasJoined, wouldMarkRefusedCas } from "./joined-cas.ts";
import { withFieldsOfLeaf } from "./leaf-fields.ts";
import { withCorrections, withOtherFieldsNamed } from "./other-fields.ts";
import { staleCopies, staleFieldsOfDelivery, staleSignatures } from "./stale-fields.ts";

export async function withRestOfSecret(run: Run, assessment: Assessment): Promise<Assessment> {
  const { observation, decisions } = assessment;
  const index = decisions.findIndex(({ destination }) => destination.sharesSecret && hasPart(destination, "leaf"));
  const fitted = await Promise.all(
    decisions.map((one, at) => (at === index ? one : withoutLeaf(one, observation.passwords))),
  );
  return (
    (await withLeaf(run, { ...assessment, decisions: fitted }, index)) ?? withNewestPassword(run, assessment, index)
  );
}

/** For a destination such as one of CAs. Its undo may bring lost fields back too. */
async function withoutLeaf(decision: Decision, passwords: string[]): Promise<Decision> {
  const given = writeOf(decision);
  if (!given?.marking || given.request.base.state !== "present") return decision;
  const origin = decision.action === "refuse" ? given.marking.mark.accepted?.content : undefined;
  const write = await withDependentFields(given, origin, passwords);
  return withWrite(decision, isWrite(decision) ? write : withOtherFieldsNamed(write, given.request.base.content));
}

/** `index` is that of the leaf's destination. Undefined if the write would lock out a field that stays. */
async function withLeaf(run: Run, assessment: Assessment, index: number): Promise<Assessment | undefined> {
  const { observation, decisions, warnings, now } = assessment;
  const { passwords } = observation;
  const context = { passwords, now };
  const [leaf, state] = [decisions[index], observation.destinations[index]?.state];
  const given = leaf && writeOf(leaf);
  if (!leaf || !state || isFault(state)) return assessment;
  if (leaf.action === "keep" && !given) {
    return { ...assessment, warnings: [...warnings, ...(await staleCopies(state, context))] };
  }
  if (!given?.marking) return assessment;
  if (leaf.action === "keep" && (await wouldMarkRefusedCas(run, observation, leaf, given))) {
    return { ...assessment, decisions: decisions.with(index, { ...leaf, repair: undefined }) };
  }

  const origin = originOf(run, leaf, state);
  const own = withFieldsOfRollback(run, given, state);
  const followed = origin && (await withFieldsOfLeaf(own, origin, run.planned, context));
  if (followed?.locksOutField && !state.sharesPassword) return undefined;

  const cas = await withCasJoined(run, observation, {
    leaf,
    write: followed?.write ?? own,
    isReplaced: Boolean(origin),
  });
  if (isFault(cas)) return { ...assessment, decisions: decisions.map((one) => refuse(one, cas)) };
  const fitted = await withDependentFields(cas.write, origin, passwords);
  const write = origin ? withOtherFieldsNamed(fitted, origin, cas.accepted) : fitted;
  const stale = followed?.warnings ?? (await staleFieldsOfDelivery(write, state, context));
  return {
    ...assessment,
    decisions: decisions.with(index, withWrite(leaf, write)),
    warnings: [
      ...warnings.filter(({ code }) => !origin || code !== "stale_ca_field"),
      ...stale,
      ...(origin ? await staleFactsOfCas(write, origin, passwords) : []),
      ...staleSignatures(write, origin),
    ],
  };
}

/** Decides again with the password left at its newest, so that the earlier key is locked with that. */
async function withNewestPassword(run: Run, { observation, wanted }: Assessment, index: number): Promise<Assessment> {
  const destinations = observation.destinations.map(({ state, ...input }, at) => ({
    ...input,
    state: at === index && !isFault(state) ? { ...state, sharesPassword: true } : state,
  }));
  return withRestOfSecret(run, await assess(run, { ...observation, destinations }, wanted));
}

/** The version that the leaf is taken from, where that is not the current one. */
function originOf({ options }: Run, leaf: Decision, state: DestinationState): Content | undefined {
  if (isWrite(leaf)) return options.rollback?.content ?? deliveryOf(state)?.content;
  return leaf.action === "refuse" ? state.mark?.accepted?.content : undefined;
}

const withWrite = (decision: Decision, write: Write): Decision =>
  isWrite(decision) ? write : { ...decision, repair: write };

async function withDependentFields(write: Write, origin: Content | undefined, passwords: string[]): Promise<Write> {
  return withDescriptionsCorrected(origin ? await withFieldsOfCas(write, origin, passwords) : write, passwords);
}

/** A rollback brings back what a job overwrote, and gives a keystore's password to all the fields for it. */
function withFieldsOfRollback({ options: { rollback } }: Run, given: Write, state: DestinationState): Write {
  const write = rollback?.lastWhole ? withOverwrittenFields(given, rollback.lastWhole) : given;
  if (!rollback || !whyPasswordsDiffer(state)) return write;
  return withCorrections(write, withTwinPasswords(write.request.content, state));
}

function withOverwrittenFields(write: Write, lastWhole: Content): Write {
  const { destination, request } = write;
  const lost = lostFields(lastWhole, request.content, destination).filter(({ isOverwritten }) => isOverwritten);
  return { ...write, request: { ...request, content: withFields(request.content, lost) } };
}
